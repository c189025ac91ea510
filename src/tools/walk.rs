//! What `grep` and `glob` share: the files below a path, and a bounded list of results.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder};

use super::Context;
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
    pub context: &'a Context,
}

impl Walk<'_> {
    /// Visits everything but folders, sorted by name. Links below the start are not followed.
    pub fn run(
        &self,
        listing: &mut Listing,
        mut visit: impl FnMut(&DirEntry, &str, &mut Listing) -> ControlFlow<()>,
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

        files::check_rules(&root).map_err(|error| files::describe(&error, given))?;
        let probe = self.walker(&root, true, &Arc::default());
        let is_in_time =
            |_: &_| !self.context.cancel.is_cancelled() && Instant::now() < listing.deadline;
        // If git ignores every file in the named folder, as in `.venv`, search it anyway.
        let obeys_rules = probe.take_while(is_in_time).flatten().any(|entry| is_content(&entry));
        let unlisted = Arc::new(AtomicUsize::new(0));

        for entry in self.walker(&root, obeys_rules, &unlisted) {
            self.context.check_cancelled()?;
            if listing.check_time().is_break() {
                break;
            }
            let Ok(entry) = entry else {
                unlisted.fetch_add(entry.is_err_and(|error| error.is_io()).into(), Relaxed);
                continue;
            };
            let is_root = entry.depth() == 0;
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            // The call itself was judged by its path.
            let is_hidden = || !is_root && (self.context.is_hidden)(entry.path());
            if is_folder || (is_root && about.is_dir()) || is_hidden() {
                continue;
            }
            let from = |base| entry.path().strip_prefix(base).unwrap_or(entry.path());
            let name = from(&workspace.dir);
            if filter.as_ref().is_none_or(|filter| filter.matches([from(&root), name]))
                && visit(&entry, &crate::files::os::slashed(name), listing).is_break()
            {
                break;
            }
        }
        if let unlisted @ 1.. = unlisted.load(Relaxed) {
            listing.notes.push(format!("[Folders that could not be read: {unlisted}]"));
        }
        Ok(())
    }

    /// `unlisted` counts the folders that are left out because their rules cannot be read.
    fn walker(&self, root: &Path, obeys_rules: bool, unlisted: &Arc<AtomicUsize>) -> ignore::Walk {
        let workspace = &self.context.workspace;
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(obeys_rules).hidden(false).sort_by_file_name(Ord::cmp);
        // Its own search for the user's global rules would read the process's environment.
        walk.git_global(false).current_dir(&workspace.dir);
        if obeys_rules {
            let config = workspace.env.get("XDG_CONFIG_HOME").unwrap_or("~/.config");
            // Most users have no such file.
            walk.add_ignore(workspace.env.resolve(&workspace.dir, config).join("git/ignore"));
        }
        // In a repository, rules from above its top do not count.
        walk.require_git(root.ancestors().any(|folder| folder.join(".git").exists()));
        let (shared, skipped) = (workspace.clone(), unlisted.clone());
        walk.filter_entry(move |entry| {
            let is_open = !matches!(entry.file_name().to_str(), Some(".git" | ".gitagent"))
                && shared.check_read(entry.path()).is_ok();
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            if is_open && is_folder && !files::has_bounded_rules(entry.path()) {
                skipped.fetch_add(1, Relaxed);
                return false;
            }
            is_open
        });
        walk.build()
    }
}

/// A file, other than one that is there only so that git keeps its folder.
fn is_content(entry: &DirEntry) -> bool {
    entry.depth() > 0
        && entry.file_type().is_some_and(|kind| !kind.is_dir())
        && !matches!(entry.file_name().to_str(), Some(".gitignore" | ".gitkeep" | ".keep"))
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
