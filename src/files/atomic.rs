//! Writes that a crash cannot tear: fill a file beside the target, then rename it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::os;

/// Linux's own limit on a chain of links.
const MAX_LINKS: usize = 40;

/// Replaces a file, keeping its mode, its owner and any symlinks that lead to it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = follow_links(path)?;
    let staged = stage(&target, bytes)?;
    staged.as_file().sync_data()?;
    publish(staged, &target)
}

/// As [`replace`], but gives false, and writes nothing, if the file no longer holds `old`. The
/// wait for the disk comes before that check, so that another program has no time to slip in.
pub fn replace_unchanged(path: &Path, old: &[u8], bytes: &[u8]) -> io::Result<bool> {
    let target = follow_links(path)?;
    let staged = stage(&target, bytes)?;
    staged.as_file().sync_data()?;
    match super::read(&target, old.len() as u64) {
        Ok(Some(current)) if current == old => publish(staged, &target).map(|()| true),
        Err(error) if error.kind() != ErrorKind::FileTooLarge => Err(error),
        _ => Ok(false),
    }
}

/// As [`replace`], without waiting for the disk: for a file whose loss in a power cut is harmless.
pub fn replace_unsynced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    publish(stage(path, bytes)?, path)
}

/// As [`replace_unsynced`], for a file that a power cut may even leave empty. ext4 starts writing a
/// file out when it is renamed over another, but not when the two trade places.
pub fn replace_fleeting(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = stage(path, bytes)?;
    // Dropping `staged` then removes the old file.
    if os::exchange(staged.path(), path) { Ok(()) } else { publish(staged, path) }
}

/// Renames a staged file over `target`, even while that is open elsewhere.
pub fn publish<F>(mut staged: NamedTempFile<F>, target: &Path) -> io::Result<()> {
    os::rename(staged.path(), target)?;
    staged.disable_cleanup(true);
    Ok(())
}

/// Creates a file, and returns false if the name is taken.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    match stage(path, bytes)?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error),
    }
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name(target),
            Err(_) => return Ok(path),
        }
    }
    Err(os::Errno::ELOOP.into())
}

fn stage(target: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let old = match super::open(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other?.metadata()?),
    };
    let folder = target.parent().unwrap_or(target);
    let mut staged = tempfile::Builder::new()
        .prefix(".gitagent-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        // A rename would replace even a read-only file.
        File::options().write(true).open(target)?;
        os::keep_owner(staged.as_file(), &old);
        staged.as_file().set_permissions(old.permissions())?;
    }
    staged.as_file_mut().write_all(bytes)?;
    Ok(staged)
}
