//! A place that parts come from: the agent itself, a parent, a dependency, a plugin or a project.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use serde_json::Value;

use super::findings::Findings;
use crate::files::yaml::frontmatter::Markdown;
use crate::files::{self, yaml};
use crate::source::path::join;
use crate::source::{Problem, Source};

pub(super) const MAX_TEXT_BYTES: u64 = 4 << 20;
const MAX_PROMPT_BYTES: usize = 32 << 20;
/// Finding a problem's line reads its file again, so only this many get a line.
const MAX_LOCATED_PROBLEMS: usize = 500;

#[derive(derive_more::Debug)]
#[debug("{origin} at {dir:?}")]
pub struct Root {
    pub source: Source,
    /// Where its files really are, which scripts and the `read` tool need.
    pub dir: PathBuf,
    /// `dir` as users and the model see it: from the workspace, if it is inside.
    shown: PathBuf,
    /// `agent`, `extends`, `dependency <name>`, `plugin <name>`, `workspace` or `user`.
    pub origin: String,
    prompt_bytes: AtomicUsize,
    problems: AtomicUsize,
    /// A cached listing of its folder, during [`Self::with_cached_listing`].
    listing: Mutex<Option<Vec<String>>>,
}

/// One folder of a root that holds parts of one kind.
#[derive(Debug, Clone)]
pub struct PartFolder {
    pub root: Arc<Root>,
    /// Empty for the root itself.
    pub folder: String,
}

impl Root {
    pub fn own(source: Source, dir: &Path, base: &Path) -> Arc<Self> {
        Self::new(source, dir.into(), base, "agent".into())
    }

    /// An agent's own folder, with paths shown from there.
    pub fn at(dir: &Path) -> Arc<Self> {
        Self::own(Source::Folder(dir.into()), dir, dir)
    }

    pub fn other(dir: PathBuf, base: &Path, origin: String) -> Arc<Self> {
        Self::new(Source::Folder(dir.clone()), dir, base, origin)
    }

    fn new(source: Source, dir: PathBuf, base: &Path, origin: String) -> Arc<Self> {
        let shown = dir.strip_prefix(base).unwrap_or(&dir).to_owned();
        let (prompt_bytes, problems, listing) = Default::default();
        Arc::new(Self { source, dir, shown, origin, prompt_bytes, problems, listing })
    }

    /// Caches the folder's listing while `load` runs. Most optional files are absent, and each miss
    /// would otherwise list the folder again.
    pub fn with_cached_listing<T>(&self, load: impl FnOnce() -> T) -> T {
        *self.listing.lock() = self.source.list("").ok();
        let loaded = load();
        *self.listing.lock() = None;
        loaded
    }

    fn is_known_absent(&self, path: &str) -> bool {
        let first = path.split('/').next().unwrap_or(path);
        // The file system may match other names by rules of its own, such as Unicode normalisation.
        let is_plain = first.is_ascii() && !matches!(first, "" | "." | "..");
        let is_absent =
            |names: &Vec<String>| !names.iter().any(|name| name.eq_ignore_ascii_case(first));
        is_plain && self.listing.lock().as_ref().is_some_and(is_absent)
    }

    pub fn is_own(&self) -> bool {
        self.origin == "agent"
    }

    /// Whether this folder is not the workspace.
    pub fn is_elsewhere(&self) -> bool {
        !self.shown.as_os_str().is_empty()
    }

    pub fn show(&self, path: &str) -> String {
        files::os::slashed(&self.shown.join(path)).trim_end_matches('/').to_owned()
    }

    fn with_shown_path<T>(&self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| Problem { file: self.show(&problem.file), ..problem })
    }

    /// A problem on the first line of the file that holds `needle`.
    pub fn problem(&self, path: &str, needle: &str, cause: impl Into<String>) -> Problem {
        let is_sought =
            !needle.is_empty() && self.problems.fetch_add(1, Relaxed) < MAX_LOCATED_PROBLEMS;
        let text = is_sought.then(|| self.source.text(path, MAX_TEXT_BYTES).ok()?).flatten();
        let is_it = |line: &str| !line.trim_start().starts_with('#') && line.contains(needle);
        let line = text.and_then(|(_, decoded)| decoded.text.lines().position(is_it));
        Problem::new(&self.show(path), cause).at(line.map(|index| index + 1))
    }

    pub fn find(&self, path: &str) -> Result<Option<String>, Problem> {
        if self.is_known_absent(path) {
            return Ok(None);
        }
        self.with_shown_path(self.source.find(path))
    }

    pub fn find_yaml(&self, stem: &str) -> Result<Option<String>, Problem> {
        if stem.contains('/') && self.is_known_absent(stem) {
            return Ok(None);
        }
        self.with_shown_path(self.source.find_yaml(stem))
    }

    pub fn yaml(&self, path: &str) -> Result<Value, Problem> {
        self.with_shown_path(self.source.yaml_tree(path))
    }

    pub fn typed_yaml<T: serde::de::DeserializeOwned + Default>(
        &self,
        path: &str,
    ) -> Result<yaml::Document<T>, Problem> {
        self.with_shown_path(self.source.yaml(path))
    }

    /// The path and tree of `<stem>.yaml`, if there is such a file.
    pub fn yaml_at(&self, stem: &str) -> Result<Option<(String, Value)>, Problem> {
        self.find_yaml(stem)?.map(|path| Ok((path.clone(), self.yaml(&path)?))).transpose()
    }

    /// The frontmatter of the file at `path`.
    pub fn fields(&self, path: &str, markdown: &Markdown) -> Result<Value, Problem> {
        markdown.fields().map_err(|error| Problem::in_yaml(&self.show(path), error))
    }

    /// The path and text of a file, if there is one that can be read.
    pub fn text(&self, path: &str, findings: &mut Findings) -> Option<(String, String)> {
        if self.is_known_absent(path) {
            return None;
        }
        let (path, decoded) =
            findings.or_skip(self.with_shown_path(self.source.text(path, MAX_TEXT_BYTES)))??;
        if decoded.lossy {
            findings.warn(Problem::not_utf8(&self.show(&path)), "Save it as UTF-8.");
        }
        Some((path, decoded.text))
    }

    /// As [`Self::text`], for what goes into the prompt whole. An index can name one file many times.
    pub fn prompt_text(&self, path: &str, findings: &mut Findings) -> Option<String> {
        if self.prompt_bytes.load(Relaxed) >= MAX_PROMPT_BYTES {
            let limit = MAX_PROMPT_BYTES >> 20;
            let cause = format!(
                "is left out, since the prompt's files have reached the limit of {limit} MB"
            );
            findings.error(Problem::new(&self.show(path), cause), "Load fewer files at the start.");
            return None;
        }
        let (_, text) = self.text(path, findings)?;
        self.prompt_bytes.fetch_add(text.len(), Relaxed);
        Some(text.trim().to_owned())
    }

    /// A file that a manifest names, from the first of `bases` that has it. It may not leave the
    /// root. The error is worded to follow the file's name.
    pub fn locate(&self, bases: &[&str], written: &str) -> Result<String, &'static str> {
        let is_absolute = written.starts_with(['/', '\\', '~']);
        let inside = |base| files::contained(&format!("./{base}/{written}"));
        let candidates: Vec<_> = bases.iter().filter_map(inside).collect();
        if is_absolute || candidates.is_empty() {
            return Err("is outside its folder");
        }
        candidates.iter().find_map(|path| self.source.find(path).ok()?).ok_or("does not exist")
    }

    /// The folder of this name, in any letter case.
    pub fn part_folder(self: &Arc<Self>, folder: &str) -> Option<PartFolder> {
        let folder = self.find(folder).ok()??;
        Some(PartFolder { root: self.clone(), folder })
    }
}

impl PartFolder {
    pub fn join(&self, name: &str) -> String {
        join(&self.folder, name)
    }

    /// The names in it, without hidden ones such as `.DS_Store`.
    pub fn names(&self, findings: &mut Findings) -> Vec<String> {
        let listed = self.root.with_shown_path(self.root.source.list(&self.folder));
        let mut names = findings.or_skip(listed).unwrap_or_default();
        names.retain(|name| !name.starts_with('.'));
        names
    }
}

/// Sorts by name, and keeps only the first part with each name.
pub fn dedup_by_name<T>(parts: &mut Vec<T>, name: impl Fn(&T) -> &str) {
    parts.sort_by(|first, second| name(first).cmp(name(second)));
    parts.dedup_by(|later, earlier| name(later) == name(earlier));
}
