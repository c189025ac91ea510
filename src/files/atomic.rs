//! Atomic writes: write a temporary file beside the target, then rename it. A file that can be
//! written but not replaced, such as a bind mount, is written in place.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{follow_links, os};

const STAGED_PREFIX: &str = ".gitagent-";
const STAGED_RANDOM_CHARS: usize = 6;

/// Replaces a file, keeping its mode, owner, extended attributes and any symlinks that lead to it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_if(path, bytes, |_| Ok(true)).map(drop)
}

/// Like [`replace`], but writes nothing and returns false if the file no longer contains `old`.
/// `None` stands for no file.
pub fn replace_unchanged(path: &Path, old: Option<&[u8]>, bytes: &[u8]) -> io::Result<bool> {
    replace_if(path, bytes, |target| is_unchanged(target, old))
}

/// Whether the file can be read, and has exactly these bytes.
pub fn holds(path: &Path, bytes: &[u8]) -> bool {
    is_unchanged(path, Some(bytes)).unwrap_or(false)
}

fn is_unchanged(path: &Path, old: Option<&[u8]>) -> io::Result<bool> {
    match super::read(path, old.map_or(0, <[u8]>::len) as u64) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => Ok(false),
        current => Ok(current?.as_deref() == old),
    }
}

/// Like [`replace`], but only if `is_wanted` returns true for the file, after following symlinks.
/// The data is synced before that check, which keeps the window for a race with another writer
/// small.
fn replace_if(
    path: &Path,
    bytes: &[u8],
    is_wanted: impl Fn(&Path) -> io::Result<bool>,
) -> io::Result<bool> {
    let target = follow_links(path)?;
    let renamed = stage(&target, bytes).and_then(|staged| {
        staged.as_file().sync_data()?;
        if is_wanted(&target)? { publish(staged, &target).map(|()| true) } else { Ok(false) }
    });
    match renamed {
        Err(error) if forbids_renaming(&error) && target.is_file() => match is_wanted(&target)? {
            true => overwrite(&target, bytes).map(|()| true),
            false => Ok(false),
        },
        other => other,
    }
}

/// Whether the file is a mount point, or its folder does not allow new files. A full disk does not
/// count, since writing in place could then leave half a file.
fn forbids_renaming(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), ResourceBusy | CrossesDevices | PermissionDenied | ReadOnlyFilesystem)
}

/// Writes in place. The bytes past the old end are written first, so that a full disk leaves the
/// old content intact.
fn overwrite(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(target)?;
    let old_length = file.seek(SeekFrom::End(0))?;
    let (start, growth) = bytes.split_at(old_length.min(bytes.len() as u64) as usize);
    if let Err(error) = file.write_all(growth) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}

/// Like [`replace`], but without syncing. For files that can safely be lost in a power cut.
pub fn replace_unsynced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    publish(stage(path, bytes)?, path)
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

/// Deletes the temporary files that killed writers left in a folder. A write that is under way
/// there fails, and leaves its target as it was.
pub fn remove_staged(folder: &Path) {
    let is_random = |text: &str| {
        text.len() == STAGED_RANDOM_CHARS && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    for path in super::entries(folder) {
        if super::name_of(&path).strip_prefix(STAGED_PREFIX).is_some_and(is_random) {
            // If this fails, it is retried next time.
            fs::remove_file(path).ok();
        }
    }
}

fn stage(target: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let old = match super::open(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other?.metadata()?),
    };
    let folder = target.parent().unwrap_or(target);
    let mut staged = tempfile::Builder::new()
        .prefix(STAGED_PREFIX)
        .rand_bytes(STAGED_RANDOM_CHARS)
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        // Opening for writing fails on a read-only file, which a rename alone would replace.
        let original = File::options().write(true).open(target)?;
        os::keep_owner(staged.as_file(), &old);
        os::keep_attributes(staged.as_file(), &original);
        staged.as_file().set_permissions(old.permissions())?;
    }
    staged.as_file_mut().write_all(bytes)?;
    Ok(staged)
}
