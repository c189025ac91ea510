//! A snapshot as it is stored: a tree of `files`, and the list of what was `left-out`. Without the
//! list, a file that stopped being ignored would look new, and an undo would delete it.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::time::SystemTime;

use git2::{DiffFile, FileMode, Oid, Repository, Tree};

use super::objects::Entry;
use super::store::{REFS, RETENTION_DAYS};
use super::{SnapshotId, Store, folders, is_excluded, objects, private};
use crate::protocol::{ErrorContext, ErrorKind, Result};

/// `None` is an absent file.
pub struct Difference {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Default)]
pub struct Differences {
    /// The changed files, among those that neither snapshot left out.
    pub changed: Vec<Difference>,
    /// The paths that the first snapshot stored and the second left out. Their changes are unknown.
    pub unseen: Vec<String>,
}

pub struct Snapshot<'r> {
    files: Tree<'r>,
    left_out: HashSet<String>,
}

impl<'r> Snapshot<'r> {
    pub fn write(
        store: &Store,
        repository: &Repository,
        files: Oid,
        left_out: &BTreeSet<String>,
    ) -> Result<SnapshotId> {
        let list = private::joined(left_out);
        let mut tree = repository.treebuilder(None)?;
        tree.insert("files", files, FileMode::Tree.into())?;
        tree.insert("left-out", repository.blob(list.as_bytes())?, FileMode::Blob.into())?;
        keep(store, objects::store_tree(repository, || tree.write())?)
    }

    fn read(repository: &'r Repository, id: &SnapshotId) -> Result<Self> {
        let tree = find(repository, id)?;
        let part = |name: &str| tree.get_path(name.as_ref()).map(|entry| entry.id());
        let list = repository.find_blob(part("left-out")?)?;
        let list = String::from_utf8_lossy(list.content());
        Ok(Self {
            files: repository.find_tree(part("files")?)?,
            left_out: list.split_terminator('\0').map(str::to_owned).collect(),
        })
    }

    fn leaves_out(&self, path: &str) -> bool {
        folders(path).chain([path]).any(|part| self.left_out.contains(part))
    }
}

/// Gives a tree the ref that keeps it from being pruned, and notes when it was last needed.
pub fn keep(store: &Store, tree: Oid) -> Result<SnapshotId> {
    let name = format!("{REFS}/{tree}");
    let path = store.git_dir.join(&name);
    // Never move the time backwards, in case the clock is behind.
    let earlier = path.metadata().and_then(|it| it.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
    (store.shadow.put(&name, format!("{tree}\n").as_bytes()))
        .and_then(|()| File::options().write(true).open(path))
        .and_then(|file| file.set_modified(earlier.max(SystemTime::now())))
        .kind(ErrorKind::Storage)?;
    Ok(SnapshotId::from(tree.to_string()))
}

/// Only the ref's name is needed, so it does not matter if a power cut has emptied its file.
pub fn check_kept(repository: &Repository, id: &SnapshotId) -> Result<()> {
    if Oid::from_str(id).is_ok() && repository.path().join(REFS).join(&**id).exists() {
        return Ok(());
    }
    Err(ErrorKind::NotFound.error(format!(
        "The snapshot {id:.12} is not in the state folder: it was pruned, or taken on another \
         machine. Snapshots are kept for {RETENTION_DAYS} days. Choose a later prompt."
    )))
}

pub fn find<'r>(repository: &'r Repository, id: &SnapshotId) -> Result<Tree<'r>> {
    Ok(repository.find_tree(Oid::from_str(id)?)?)
}

pub fn differences(
    repository: &Repository,
    before: &SnapshotId,
    after: &SnapshotId,
) -> Result<Differences> {
    let (before, after) = (Snapshot::read(repository, before)?, Snapshot::read(repository, after)?);
    let mut options = git2::DiffOptions::new();
    options.include_typechange(true);
    let (old, new) = (Some(&before.files), Some(&after.files));
    let diff = repository.diff_tree_to_tree(old, new, Some(&mut options))?;
    let entry = |file: DiffFile| file.exists().then(|| Entry { id: file.id(), mode: file.mode() });
    let changed = diff.deltas().filter_map(|delta| {
        let path = delta.new_file().path()?.to_str()?;
        let is_seen = !is_excluded(path) && !before.leaves_out(path) && !after.leaves_out(path);
        is_seen.then(|| Difference {
            path: path.to_owned(),
            before: entry(delta.old_file()),
            after: entry(delta.new_file()),
        })
    });
    let was_stored = |path: &&String| {
        !before.left_out.contains(*path) && before.files.get_path(path.as_ref()).is_ok()
    };
    let unseen = after.left_out.iter().filter(was_stored).cloned().collect();
    Ok(Differences { changed: changed.collect(), unseen })
}
