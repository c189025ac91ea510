//! The files that only their owner could read at the last snapshot that held them. Git keeps no such mode,
//! and a deleted key must not come back open to all.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use crate::files;

const FILE: &str = "private";

pub fn read(git_dir: &Path) -> io::Result<BTreeSet<String>> {
    let list = files::read(&git_dir.join(FILE), super::MAX_NOTE_BYTES)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&list).split_terminator('\0').map(str::to_owned).collect())
}

/// `stored` has each path with its permissions.
pub fn note(git_dir: &Path, stored: &[(String, u32)]) -> io::Result<()> {
    if stored.is_empty() {
        return Ok(());
    }
    let (mut private, mut has_changed) = (read(git_dir)?, false);
    for (path, mode) in stored {
        has_changed |=
            if mode & 0o044 == 0 { private.insert(path.clone()) } else { private.remove(path) };
    }
    if !has_changed {
        return Ok(());
    }
    let list: String = private.iter().flat_map(|path| [path, "\0"]).collect();
    files::replace_unsynced(&git_dir.join(FILE), list.as_bytes())
}
