//! A snapshot as it is stored: a tree of `files`, and the list of what was `left-out`. Without the
//! list, a file that stopped being ignored would look new, and an undo would delete it.

use std::collections::{BTreeSet, HashSet};

use git2::{DiffFile, FileMode, Oid, Repository, Tree};

use super::{SnapshotId, folders, is_off_limits};
use crate::git::GitError;

pub const REFS: &str = "refs/snapshots";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: Oid,
    pub mode: FileMode,
}

/// `None` is an absent file.
pub struct Difference {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

pub struct Snapshot<'r> {
    files: Tree<'r>,
    left_out: HashSet<String>,
}

impl<'r> Snapshot<'r> {
    pub fn write(
        repository: &Repository,
        files: Oid,
        left_out: &BTreeSet<String>,
    ) -> Result<SnapshotId, GitError> {
        let list: String = left_out.iter().flat_map(|path| [path, "\0"]).collect();
        let mut tree = repository.treebuilder(None)?;
        tree.insert("files", files, FileMode::Tree.into())?;
        tree.insert("left-out", repository.blob(list.as_bytes())?, FileMode::Blob.into())?;
        Ok(SnapshotId(tree.write()?.to_string()))
    }

    pub fn read(repository: &'r Repository, id: &SnapshotId) -> Result<Self, GitError> {
        let Ok(tree) = repository.refname_to_id(&format!("{REFS}/{id}")) else {
            return Err(GitError::Failed(format!(
                "The snapshot {:.12} is not in .gitagent/snapshots: it was pruned, or taken on \
                 another machine. Snapshots are kept for {} days. Choose a later prompt.",
                id.0,
                super::prune::DAYS
            )));
        };
        let tree = repository.find_tree(tree)?;
        let part = |name: &str| tree.get_path(name.as_ref()).map(|entry| entry.id());
        let list = repository.find_blob(part("left-out")?)?;
        let list = String::from_utf8_lossy(list.content());
        Ok(Self {
            files: repository.find_tree(part("files")?)?,
            left_out: list.split_terminator('\0').map(str::to_owned).collect(),
        })
    }

    pub fn leaves_out(&self, path: &str) -> bool {
        folders(path).chain([path]).any(|part| self.left_out.contains(part))
    }

    pub fn entry(&self, path: &str) -> Option<Entry> {
        let entry = self.files.get_path(path.as_ref()).ok()?;
        let modes = [FileMode::Blob, FileMode::BlobExecutable, FileMode::Link];
        let mode = modes.into_iter().find(|mode| i32::from(*mode) == entry.filemode())?;
        Some(Entry { id: entry.id(), mode })
    }
}

/// What a span's start had stored and its end left out, so that its changes are unknown.
pub fn lost_sight_of(
    repository: &Repository,
    (before, after): &(SnapshotId, SnapshotId),
) -> Result<Vec<String>, GitError> {
    let (before, after) = (Snapshot::read(repository, before)?, Snapshot::read(repository, after)?);
    let was_stored = |path: &String| before.files.get_path(path.as_ref()).is_ok();
    Ok(after.left_out.into_iter().filter(was_stored).collect())
}

/// The files that changed inside a span, of those that both of its ends could see.
pub fn differences(
    repository: &Repository,
    (before, after): &(SnapshotId, SnapshotId),
) -> Result<Vec<Difference>, GitError> {
    let (before, after) = (Snapshot::read(repository, before)?, Snapshot::read(repository, after)?);
    let mut options = git2::DiffOptions::new();
    options.include_typechange(true);
    let diff = repository.diff_tree_to_tree(
        Some(&before.files),
        Some(&after.files),
        Some(&mut options),
    )?;
    let entry = |file: DiffFile| file.exists().then(|| Entry { id: file.id(), mode: file.mode() });
    let found = diff.deltas().filter_map(|delta| {
        let path = delta.new_file().path()?.to_str()?;
        let is_seen = !is_off_limits(path) && !before.leaves_out(path) && !after.leaves_out(path);
        is_seen.then(|| Difference {
            path: path.to_owned(),
            before: entry(delta.old_file()),
            after: entry(delta.new_file()),
        })
    });
    Ok(found.collect())
}
