//! Single files of the folder as they are now. No path is followed through a symlink.

use std::fs;
use std::io;
use std::path::Path;

use git2::FileMode;

use super::{MAX_FILE_BYTES, folders};
use crate::files::{self, os};

/// The first ancestor of `path` that is a file or a symlink instead of a folder.
pub fn obstacle<'p>(dir: &Path, path: &'p str) -> Option<&'p str> {
    let found = folders(path).map_while(|it| Some((it, dir.join(it).symlink_metadata().ok()?)));
    found.into_iter().find(|(_, about)| !about.is_dir()).map(|(folder, _)| folder)
}

/// A file's bytes or a symlink's target. `None` if there is nothing at `path`, or a folder.
pub fn read(dir: &Path, path: &str) -> io::Result<Option<(Vec<u8>, FileMode)>> {
    let place = dir.join(path);
    let about = files::if_present(place.symlink_metadata())?;
    let Some(about) = about.filter(|it| !it.is_dir() && obstacle(dir, path).is_none()) else {
        return Ok(None);
    };
    if about.is_symlink() {
        return Ok(Some((os::to_git(&fs::read_link(place)?), FileMode::Link)));
    }
    let is_executable = os::mode(&about) & 0o100 != 0;
    let mode = if is_executable { FileMode::BlobExecutable } else { FileMode::Blob };
    Ok(files::read(&place, MAX_FILE_BYTES)?.map(|bytes| (bytes, mode)))
}
