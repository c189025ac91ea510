//! Keeps the store from filling the disk. A ref's modification time is when it was last taken.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Store;
use super::tree::REFS;
use crate::files::{self, StateDir};
use crate::git::GitError;

pub const DAYS: u32 = 30;
/// What each session has been warned of.
pub const WARNED: &str = "warned";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_SNAPSHOTS: usize = 2_000;
const MAX_STORE_BYTES: u64 = 4 << 30;
/// The newest span stays, however large it is.
const MIN_SNAPSHOTS: usize = 2;
const CHECK_AFTER_BYTES: u64 = 512 << 20;

/// Prunes once a day, and whenever much has been added.
pub fn when_due(store: &Store, added: u64) -> Result<(), GitError> {
    let Store { dir, git_dir, shadow } = store;
    let earlier = serde_json::from_slice(&super::read_note(&git_dir.join("added"))).ok();
    let added = added.saturating_add(earlier.unwrap_or(0));
    let stamp = git_dir.join("pruned");
    if added < CHECK_AFTER_BYTES && age(&stamp).is_ok_and(|age| age < DAY) {
        return Ok(shadow.put("added", added.to_string().as_bytes())?);
    }
    files::replace_unsynced(&stamp, b"")?;
    shadow.put("added", b"0")?;

    StateDir::ensure(dir)?.empty_old_trash();
    expire(&git_dir.join(WARNED), MAX_SNAPSHOTS)?;
    let (mut kept, mut removed) = expire(&git_dir.join(REFS), MAX_SNAPSHOTS)?;
    loop {
        if removed > 0 {
            shadow.collect_garbage()?;
        }
        if kept <= MIN_SNAPSHOTS || size(&git_dir.join("objects"))? <= MAX_STORE_BYTES {
            return Ok(());
        }
        (kept, removed) = expire(&git_dir.join(REFS), (kept / 2).max(MIN_SNAPSHOTS))?;
    }
}

/// Removes the files that are too old or past the newest `most`. Counts those kept and removed.
fn expire(folder: &Path, most: usize) -> io::Result<(usize, usize)> {
    let mut found: Vec<(Duration, PathBuf)> = Vec::new();
    if folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            found.push((age(&path)?, path));
        }
    }
    found.sort();
    let kept = found.iter().take(most).take_while(|(age, _)| *age < DAY * DAYS).count();
    found[kept..].iter().try_for_each(|(_, path)| fs::remove_file(path))?;
    Ok((kept, found.len() - kept))
}

fn age(path: &Path) -> io::Result<Duration> {
    Ok(path.symlink_metadata()?.modified()?.elapsed().unwrap_or_default())
}

fn size(folder: &Path) -> io::Result<u64> {
    let sizes = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        let found = entry.metadata()?;
        if found.is_dir() { size(&entry.path()) } else { Ok(found.len()) }
    });
    sizes.sum()
}
