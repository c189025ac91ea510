//! Remembers which files only their owner could read. Git does not store that, and a deleted key
//! file must not be restored as world-readable.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::Store;
use crate::files::{self, os};

const FILE: &str = "private";
/// The files to look at again with the next snapshot.
const FRESH: &str = "fresh";
/// Git compares times in whole seconds, so it misses a chmod this soon after another change.
const CHMOD_BLIND_SPOT: Duration = Duration::from_secs(2);

/// The part of a file's permissions that is tracked.
pub struct Permissions {
    path: String,
    is_private: bool,
    is_fresh: bool,
}

impl Permissions {
    pub fn new(path: &str, about: &Metadata) -> Self {
        Self {
            path: path.to_owned(),
            is_private: os::mode(about) & 0o044 == 0,
            is_fresh: !os::changed_at(about).elapsed().is_ok_and(|age| age > CHMOD_BLIND_SPOT),
        }
    }

    /// `None` unless there is a plain file at `path`.
    pub fn look_up(dir: &Path, path: &str) -> Option<Self> {
        let about = dir.join(path).symlink_metadata().ok().filter(Metadata::is_file)?;
        Some(Self::new(path, &about))
    }
}

pub fn read(git_dir: &Path) -> io::Result<BTreeSet<String>> {
    let list = files::read(&git_dir.join(FILE), super::MAX_METADATA_BYTES)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&list).split_terminator('\0').map(str::to_owned).collect())
}

/// Records permissions during a snapshot. `seen` has the files in which git noticed a change.
pub fn note_snapshot(git_dir: &Path, dir: &Path, mut seen: Vec<Permissions>) -> io::Result<()> {
    let earlier = String::from_utf8_lossy(&super::read_metadata(&git_dir.join(FRESH))).into_owned();
    seen.extend(earlier.split_terminator('\0').filter_map(|path| Permissions::look_up(dir, path)));
    note(git_dir, &seen)?;
    let fresh = joined(&seen.into_iter().filter(|it| it.is_fresh).map(|it| it.path).collect());
    if fresh == earlier {
        return Ok(());
    }
    files::replace_unsynced(&git_dir.join(FRESH), fresh.as_bytes())
}

/// Records the permissions of files that are about to be changed.
pub fn note_files<'p>(store: &Store, paths: impl Iterator<Item = &'p str>) -> io::Result<()> {
    let seen: Vec<_> = paths.filter_map(|path| Permissions::look_up(&store.dir, path)).collect();
    note(&store.git_dir, &seen)
}

fn note(git_dir: &Path, seen: &[Permissions]) -> io::Result<()> {
    if seen.is_empty() {
        return Ok(());
    }
    let (mut private, mut has_changed) = (read(git_dir)?, false);
    for Permissions { path, is_private, .. } in seen {
        has_changed |=
            if *is_private { private.insert(path.clone()) } else { private.remove(path) };
    }
    if !has_changed {
        return Ok(());
    }
    files::replace(&git_dir.join(FILE), joined(&private).as_bytes())
}

/// A list of paths as it is stored.
pub fn joined(paths: &BTreeSet<String>) -> String {
    paths.iter().flat_map(|path| [path, "\0"]).collect()
}
