//! Lists, copies and locks whole folders.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::os::{self, DirBuilderExt};

/// A folder's entries. Empty if it is not a folder or cannot be listed.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Waits for an exclusive lock on a folder. Dropping the file releases it.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let lock = os::folder_lock(folder)?;
    lock.lock()?;
    Ok(lock)
}

/// Creates a folder, and any missing ones above it, for their owner alone.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Deletes the folders that killed processes left in `parent`: those that have this prefix, are
/// `old_enough` and are not locked. One that cannot be deleted is tried again next time.
pub fn remove_abandoned(parent: &Path, prefix: &str, old_enough: impl Fn(&Path) -> bool) {
    for folder in entries(parent) {
        if super::name_of(&folder).starts_with(prefix)
            && old_enough(&folder)
            && os::folder_lock(&folder).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            std::fs::remove_dir_all(folder).ok();
        }
    }
}

/// Copies a folder recursively. Symlinks stay symlinks, and the copied files are writable.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        let (kind, from, to) = (entry.file_type()?, entry.path(), to.join(entry.file_name()));
        if kind.is_dir() {
            copy_tree(&from, &to)?;
        } else if kind.is_symlink() {
            os::symlink(std::fs::read_link(from)?, to)?;
        } else if kind.is_file() {
            std::fs::copy(&from, &to)?;
            os::allow_writing(&to)?;
        }
    }
    Ok(())
}
