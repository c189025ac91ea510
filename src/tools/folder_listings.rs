//! Folders as `grep` and `glob` see them: sorted, and without what is ignored. A session keeps these
//! listings, and makes one anew only if the folder or a file of rules over it has changed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::{IncrementalIgnore, WalkBuilder};
use parking_lot::Mutex;

use super::cache_budget::{CacheBudget, Reservation};
use crate::files::{self, RULE_FILES, Stamp};
use crate::git;
use crate::workspace::Workspace;

const MAX_KEPT_BYTES: usize = 32 << 20;
/// What an entry or a folder costs besides its path.
const ENTRY_BYTES: usize = 128;
/// Rules from above a folder that holds one of these do not reach into it.
const REPOSITORY_MARKS: [&str; 2] = [".git", ".jj"];

pub struct FolderListings {
    kept: Mutex<(HashMap<OsString, Arc<Folder>>, Reservation)>,
    hasher: RandomState,
}

pub(super) struct Entry {
    pub path: PathBuf,
    /// As the model is shown it.
    pub name: String,
    pub kind: FileType,
}

pub(super) struct Folder {
    pub entries: Vec<Entry>,
    /// The rules by which its entries were judged.
    pub rules: RulesVersion,
    stamp: Option<Stamp>,
    has_rules: bool,
}

/// A hash of the stamps of the files of rules. `None` if one changed too recently to have a stamp.
pub(super) type RulesVersion = Option<u64>;

/// Lists folders for one walk.
pub(super) struct Lister<'a> {
    listings: &'a FolderListings,
    workspace: &'a Workspace,
    root: &'a Path,
    /// `None` if nothing is ignored. It reads a file of rules only when it is first needed, which is
    /// after that file's stamp was taken.
    matcher: Option<IncrementalIgnore>,
}

impl FolderListings {
    pub fn new(budget: &CacheBudget) -> Self {
        let kept = (HashMap::new(), budget.reservation(MAX_KEPT_BYTES));
        Self { kept: Mutex::new(kept), hasher: RandomState::new() }
    }

    /// Also gives the version of the rules from above `root`.
    pub(super) fn lister<'a>(
        &'a self,
        root: &'a Path,
        obeys_rules: bool,
        workspace: &'a Workspace,
    ) -> (Lister<'a>, RulesVersion) {
        let config = workspace.env.get("XDG_CONFIG_HOME").unwrap_or("~/.config");
        let global = workspace.env.resolve(&workspace.dir, config).join("git/ignore");
        // In a repository, rules from above its top do not count.
        let is_in_repository = git::config::repository_top(root).is_some();
        let start = self.with_file(self.hasher.hash_one((obeys_rules, is_in_repository)), &global);
        let real = files::real_path(root);
        let above = Vec::from_iter(real.ancestors().skip(1));
        let outer = above.iter().rev().fold(start, |outer, it| self.with_rules_of(outer, it));

        let matcher = obeys_rules.then(|| {
            let mut builder = WalkBuilder::new(root);
            // Its own search for the user's global rules would read the process's environment.
            builder.hidden(false).git_global(false).current_dir(&workspace.dir);
            // Most users have no such file.
            builder.add_ignore(global);
            builder.require_git(is_in_repository).build_matchers().pop()
        });
        (Lister { listings: self, workspace, root, matcher: matcher.flatten() }, outer)
    }

    /// A folder with no rules of its own leaves the version as it is.
    fn with_rules_of(&self, outer: RulesVersion, folder: &Path) -> RulesVersion {
        let mut version = outer?;
        for mark in REPOSITORY_MARKS.map(|name| folder.join(name)).iter().filter(|it| it.exists()) {
            let exclude = git::config::exclude_file(folder);
            version = self.with_file(self.hasher.hash_one((version, mark)), &exclude)?;
        }
        RULE_FILES.iter().try_fold(version, |version, it| self.with_file(version, &folder.join(it)))
    }

    fn with_file(&self, version: u64, file: &Path) -> RulesVersion {
        let Ok(about) = file.metadata() else { return Some(version) };
        Some(self.hasher.hash_one((version, file, Stamp::of(&about)?)))
    }

    fn keep(&self, path: &Path, folder: &Arc<Folder>) {
        let size = |folder: &Folder| {
            let paths = folder.entries.iter().map(|it| it.path.as_os_str().len() + it.name.len());
            paths.chain([path.as_os_str().len()]).map(|bytes| bytes + ENTRY_BYTES).sum()
        };
        let (folders, reserved) = &mut *self.kept.lock();
        if let Some(old) = folders.remove(path.as_os_str()) {
            reserved.shrink(size(&old));
        }
        if reserved.grow(size(folder)) {
            folders.insert(path.into(), folder.clone());
        }
    }
}

impl Lister<'_> {
    /// `outer` is the version of the rules of the folder above. A folder whose own rules cannot be
    /// read safely is an error.
    pub fn list(&mut self, path: &Path, outer: RulesVersion) -> io::Result<Arc<Folder>> {
        let listings = self.listings;
        let rules = |has_own| if has_own { listings.with_rules_of(outer, path) } else { outer };
        let stamp = Stamp::of(&path.metadata()?);
        let known = listings.kept.lock().0.get(path.as_os_str()).cloned();
        if let Some(known) = known.filter(|it| it.stamp == stamp && it.rules == rules(it.has_rules))
        {
            return Ok(known);
        }
        let named = |entry: fs::DirEntry| Some((entry.file_name(), entry.file_type().ok()?));
        let found = fs::read_dir(path)?.filter_map(|entry| entry.map(named).transpose());
        let mut found: Vec<_> = found.collect::<io::Result<_>>()?;
        found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let has_rules = found.iter().any(|(name, _)| {
            RULE_FILES.iter().chain(&REPOSITORY_MARKS).any(|it| name.eq_ignore_ascii_case(it))
        });
        let rules = rules(has_rules);
        if !files::has_bounded_rules(path) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let entries = self.unignored(path, found);
        let folder = Arc::new(Folder { entries, rules, stamp, has_rules });
        if stamp.is_some() && rules.is_some() && files::os::stamp_shows_new_entries(path) {
            listings.keep(path, &folder);
        }
        Ok(folder)
    }

    fn unignored(&mut self, folder: &Path, found: Vec<(OsString, FileType)>) -> Vec<Entry> {
        let [from_root, from_workspace] =
            [self.root, &self.workspace.dir].map(|it| folder.strip_prefix(it).unwrap_or(folder));
        let entries = found.into_iter().filter_map(|(name, kind)| {
            let is_ignored = matches!(name.to_str(), Some(".git" | ".gitagent"))
                || (self.matcher.as_mut())
                    .is_some_and(|it| it.matched(from_root.join(&name), kind.is_dir()).is_ignore());
            (!is_ignored).then(|| Entry {
                path: folder.join(&name),
                name: files::os::slashed(&from_workspace.join(&name)),
                kind,
            })
        });
        entries.collect()
    }
}
