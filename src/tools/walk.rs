//! What `grep` and `glob` share: the files below a path, and a bounded list of results.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobSet};

use super::Context;
use super::folder_listings::{Entry, FolderListings};
use crate::files;
use crate::protocol::{Result, bail};

const DEFAULT_RESULTS: usize = 200;
const MAX_BYTES: usize = 50_000;
const MAX_GLOB_BYTES: usize = 100_000;
const MAX_TIME: Duration = Duration::from_secs(30);

/// Lines of results, up to a count, a size and a time.
pub(super) struct Listing {
    text: String,
    results: usize,
    limit: usize,
    pub deadline: Instant,
    pub notes: Vec<String>,
}

impl Listing {
    pub fn new(limit: Option<f64>) -> Self {
        let limit = limit.map(|it| it as usize).filter(|it| *it > 0).unwrap_or(DEFAULT_RESULTS);
        let deadline = Instant::now() + MAX_TIME;
        Self { text: String::new(), results: 0, limit, deadline, notes: Vec::new() }
    }

    pub fn check_time(&mut self) -> ControlFlow<()> {
        if Instant::now() < self.deadline {
            return ControlFlow::Continue(());
        }
        let seconds = MAX_TIME.as_secs();
        self.notes.push(format!("[Stopped after {seconds} s. Give a narrower path.]"));
        ControlFlow::Break(())
    }

    pub fn add(&mut self, line: &str, is_result: bool) -> ControlFlow<()> {
        let advice = if self.text.len() + line.len() > MAX_BYTES {
            "Narrow the search"
        } else if is_result && self.results == self.limit {
            "Narrow the search, or raise limit"
        } else {
            self.results += usize::from(is_result);
            self.text.extend([line, "\n"]);
            return ControlFlow::Continue(());
        };
        self.notes.push(format!("[Showing the first {} results. {advice}.]", self.results));
        ControlFlow::Break(())
    }

    pub fn render(&self, if_empty: &str) -> String {
        let text = self.text.strip_suffix('\n').unwrap_or(if_empty);
        match self.notes.as_slice() {
            [] => text.to_owned(),
            notes => format!("{text}\n\n{}", notes.join("\n")),
        }
    }
}

pub(super) struct Walk<'a> {
    /// A folder, or one file.
    pub path: Option<&'a str>,
    pub glob: Option<&'a str>,
    pub folders: &'a FolderListings,
    pub context: &'a Context,
}

impl Walk<'_> {
    /// Visits everything but folders, sorted by name. Links below the start are not followed.
    /// `visit` is also told whether `path` names the entry itself.
    pub fn run(
        &self,
        listing: &mut Listing,
        mut visit: impl FnMut(&Entry, bool, &mut Listing) -> ControlFlow<()>,
    ) -> Result<()> {
        let workspace = &self.context.workspace;
        let given = self.path.filter(|path| !path.trim().is_empty()).unwrap_or(".");
        workspace.check_read(given)?;
        let root = workspace.env.resolve(&workspace.dir, given);
        let about = root.metadata().map_err(|error| files::describe(&error, given))?;
        if about.is_dir() {
            root.read_dir().map_err(|error| files::describe(&error, given))?;
        }
        let filter = self.glob.map(str::trim).filter(|glob| !glob.is_empty());
        let filter = filter.map(|glob| Filter::new(glob, &root)).transpose()?;
        let is_wanted = |entry: &Entry| {
            let from_root = || entry.path.strip_prefix(&root).unwrap_or(&entry.path);
            filter.as_ref().is_none_or(|it| it.matches([from_root(), entry.name.as_ref()]))
        };
        if !about.is_dir() {
            let name = files::os::slashed(root.strip_prefix(&workspace.dir).unwrap_or(&root));
            let entry = Entry { path: root.clone(), name, kind: about.file_type() };
            // The call itself was judged by its path, so the rules need not be asked again.
            is_wanted(&entry).then(|| visit(&entry, true, listing));
            return Ok(());
        }

        files::check_rules(&root).map_err(|error| files::describe(&error, given))?;
        // If git ignores every file in the named folder, as in `.venv`, search it anyway.
        let mut obeys_rules = false;
        self.each_entry(&root, true, |entry| {
            obeys_rules = is_content(entry);
            let is_late = Instant::now() >= listing.deadline;
            if obeys_rules || is_late { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let unlisted = self.each_entry(&root, obeys_rules, |entry| {
            listing.check_time()?;
            if entry.kind.is_dir() || !is_wanted(entry) || (self.context.is_hidden)(&entry.path) {
                return ControlFlow::Continue(());
            }
            visit(entry, false, listing)
        })?;
        if unlisted > 0 {
            listing.notes.push(format!("[Folders that could not be read: {unlisted}]"));
        }
        Ok(())
    }

    /// Goes depth first through what tools may read. Returns how many folders could not be listed.
    fn each_entry(
        &self,
        root: &Path,
        obeys_rules: bool,
        mut visit: impl FnMut(&Entry) -> ControlFlow<()>,
    ) -> Result<usize> {
        let workspace = &self.context.workspace;
        let (mut lister, outer_rules) = self.folders.lister(root, obeys_rules, workspace);
        let Ok(top) = lister.list(root, outer_rules) else { return Ok(1) };
        let (mut open, mut unlisted) = (vec![(top, 0)], 0);
        while let Some((folder, next)) = open.last_mut() {
            let Some(entry) = folder.entries.get(*next) else {
                open.pop();
                continue;
            };
            *next += 1;
            self.context.check_cancelled()?;
            if workspace.check_read(&entry.path).is_err() {
                continue;
            }
            if visit(entry).is_break() {
                break;
            }
            if entry.kind.is_dir() {
                match lister.list(&entry.path, folder.rules) {
                    Ok(inner) => open.push((inner, 0)),
                    Err(_) => unlisted += 1,
                }
            }
        }
        Ok(unlisted)
    }
}

/// A file, other than one that is there only so that git keeps its folder.
fn is_content(entry: &Entry) -> bool {
    let name = entry.name.rsplit('/').next();
    !entry.kind.is_dir() && !matches!(name, Some(".gitignore" | ".gitkeep" | ".keep"))
}

/// As in ripgrep: a pattern with no slash matches at any depth, and `!` negates it.
struct Filter {
    matcher: GlobSet,
    is_negated: bool,
}

impl Filter {
    fn new(glob: &str, root: &Path) -> Result<Self> {
        if glob.len() > MAX_GLOB_BYTES {
            bail!("The glob is longer than the limit of {MAX_GLOB_BYTES} bytes.");
        }
        let [glob, root] = [glob.as_ref(), root].map(files::os::slashed);
        let (is_negated, glob) = glob.strip_prefix('!').map_or((false, &*glob), |it| (true, it));
        let is_outside =
            Path::new(glob).has_root() || glob.starts_with('~') || glob.starts_with("../");
        let pattern = match glob.strip_prefix("./").or(glob.strip_prefix(&format!("{root}/"))) {
            Some(rest) => rest.to_owned(),
            None if is_outside => {
                bail!("The glob {glob} leaves the folder. Give the folder as path.");
            }
            None if glob.contains('/') => glob.to_owned(),
            None => format!("**/{glob}"),
        };
        let built =
            GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
        let matcher = built.and_then(|built| GlobSet::new([built]));
        let matcher = matcher.map_err(|error| format!("Invalid glob {glob}: {}", error.kind()))?;
        Ok(Self { matcher, is_negated })
    }

    /// Models write a pattern relative to either `path` or the workspace, so both are tried.
    fn matches(&self, spellings: [&Path; 2]) -> bool {
        spellings.iter().any(|path| self.matcher.is_match(path)) != self.is_negated
    }
}
