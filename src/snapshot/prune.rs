//! Keeps the store from filling the disk. A ref's modification time is when it was last needed.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::store::{REFS, RETENTION_DAYS, RUNNING, Store};
use crate::files::{self, StateDir};
use crate::protocol::{ErrorContext, Result};

/// In the store: the warnings that each session has already been given.
pub const WARNED: &str = "warned";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// This includes the records of edits.
const MAX_SNAPSHOTS: usize = 20_000;
const MAX_STORE_BYTES: u64 = 4 << 30;
/// The snapshots before and after the last command are always kept, whatever their size.
const MIN_SNAPSHOTS: usize = 2;
const CHECK_AFTER_BYTES: u64 = 512 << 20;
/// Less is left to the daily check, since updating the count would cost as much as storing it.
const MIN_COUNTED_BYTES: u64 = 16 << 10;

/// Prunes once a day, and whenever much has been added. The error is a warning.
pub fn when_due(store: &Store, added: u64) -> Result<()> {
    let pruned = is_due(store, added).and_then(|is_due| if is_due { prune(store) } else { Ok(()) });
    pruned.context("Old snapshots could not be pruned")
}

fn is_due(Store { git_dir, shadow, .. }: &Store, added: u64) -> Result<bool> {
    let earlier = serde_json::from_slice(&super::read_metadata(&git_dir.join("added"))).ok();
    let counted = if added < MIN_COUNTED_BYTES { 0 } else { added };
    let added = counted.saturating_add(earlier.unwrap_or(0));
    let stamp = git_dir.join("pruned");
    // A stamp in the future comes from a wrong clock, and must not put pruning off.
    let age = modified(&stamp).ok().and_then(|time| time.elapsed().ok());
    if added < CHECK_AFTER_BYTES && age.is_some_and(|age| age < DAY) {
        shadow.put("added", added.to_string().as_bytes())?;
        return Ok(false);
    }
    files::replace_unsynced(&stamp, b"")?;
    shadow.put("added", b"0")?;
    Ok(true)
}

fn prune(Store { state, git_dir, shadow, .. }: &Store) -> Result<()> {
    let mut refs = newest_first(&git_dir.join(REFS))?;
    let used = StateDir::age_reference_time(refs.iter().map(|(time, _)| *time));
    let oldest_kept = used.and_then(|used| used.checked_sub(DAY * RETENTION_DAYS));
    state.empty_old_trash(used);
    delete_idle_stores(git_dir, oldest_kept)?;
    for name in [WARNED, RUNNING] {
        expire(&mut newest_first(&git_dir.join(name))?, MAX_SNAPSHOTS, oldest_kept)?;
    }
    let mut most = MAX_SNAPSHOTS;
    loop {
        if expire(&mut refs, most, oldest_kept)? > 0 {
            // Git fails on a ref that a power cut has emptied, so rewrite each from its name.
            for (time, path) in &refs {
                let id = files::name_of(path);
                if git2::Oid::from_str(&id).is_ok_and(|it| it.to_string() == id) {
                    shadow.put(&format!("{REFS}/{id}"), format!("{id}\n").as_bytes())?;
                    fs::File::options().write(true).open(path)?.set_modified(*time)?;
                }
            }
            shadow.collect_garbage()?;
        }
        if refs.len() <= MIN_SNAPSHOTS || size(&git_dir.join("objects"))? <= MAX_STORE_BYTES {
            return Ok(());
        }
        most = (refs.len() / 2).max(MIN_SNAPSHOTS);
    }
}

/// Deletes other stores that have long been unused. A store prunes itself only when used, so that
/// of a deleted project never would.
fn delete_idle_stores(own: &Path, oldest_kept: Option<SystemTime>) -> io::Result<()> {
    for (_, store) in newest_first(own.parent().unwrap_or(own))? {
        // Each use of a store rewrites this file.
        if store != own && modified(&store.join("added")).is_ok_and(|it| Some(it) < oldest_kept) {
            let lock = files::open_lock(&store.with_extension("lock"))?;
            if lock.try_lock().is_ok() {
                fs::remove_dir_all(&store)?;
            }
        }
    }
    Ok(())
}

fn newest_first(folder: &Path) -> io::Result<Vec<(SystemTime, PathBuf)>> {
    let mut found = Vec::new();
    if folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            found.push((modified(&path)?, path));
        }
    }
    found.sort_by_key(|(time, _)| Reverse(*time));
    Ok(found)
}

/// Removes what is too old or past the newest `most`, and counts it.
fn expire(
    found: &mut Vec<(SystemTime, PathBuf)>,
    most: usize,
    oldest_kept: Option<SystemTime>,
) -> io::Result<usize> {
    let kept = found.iter().take(most).take_while(|(time, _)| Some(*time) >= oldest_kept).count();
    let expired = found.split_off(kept);
    for (_, path) in &expired {
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
    }
    Ok(expired.len())
}

fn modified(path: &Path) -> io::Result<SystemTime> {
    path.symlink_metadata()?.modified()
}

fn size(folder: &Path) -> io::Result<u64> {
    let sizes = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        let found = entry.metadata()?;
        if found.is_dir() { size(&entry.path()) } else { Ok(found.len()) }
    });
    sizes.sum()
}
