//! Copies and locks whole folders.

use std::fs::File;
use std::io;
use std::path::Path;

use super::os;

/// Waits for an exclusive lock on a folder. Dropping the file releases it.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let lock = os::folder_lock(folder)?;
    lock.lock()?;
    Ok(lock)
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
