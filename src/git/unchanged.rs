//! Finds the files that the user's repository already stores, so that a first snapshot can copy
//! their compressed objects instead of compressing each file again.

use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use git2::{FileMode, Index, IndexEntry};

use crate::files::os;

/// Git compares times in whole seconds, and some file systems count in steps of two. So it could
/// miss a second change to a file that is newer than this.
const SETTLED_SECONDS: u64 = 2;

/// The entry that `index` has for `path`, if its object holds exactly the bytes of the file in
/// `top`. The file is read to find out, since filters and line-ending settings make the two differ.
pub(super) fn entry_of_unchanged(index: &Index, top: &Path, path: &str) -> Option<IndexEntry> {
    let entry = index.get_path(path.as_ref(), 0).filter(|it| it.path == path.as_bytes())?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    let changed = entry.ctime.seconds().max(entry.mtime.seconds());
    if u64::try_from(changed).ok()? + SETTLED_SECONDS > now {
        return None;
    }
    let file = top.join(path);
    let about = file.symlink_metadata().ok();
    let about = about.filter(|it| it.is_file() && it.len() == u64::from(entry.file_size))?;
    let mut bytes = Vec::with_capacity(about.len() as usize);
    os::open_without_waiting(&file).ok()?.take(about.len()).read_to_end(&mut bytes).ok()?;
    // Git's own SHA-1 also looks for collisions, which makes it several times slower. It did that
    // when it stored the object.
    let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    hash.update(format!("blob {}\0", bytes.len()).as_bytes());
    hash.update(&bytes);
    // The user's index may be set to ignore the mode, or to ignore changes to the file.
    let is_executable = os::mode(&about) & 0o100 != 0;
    let mode = if is_executable { FileMode::BlobExecutable } else { FileMode::Blob };
    (hash.finish().as_ref() == entry.id.as_bytes()).then(|| IndexEntry {
        mode: mode.into(),
        flags: 0,
        flags_extended: 0,
        ..entry
    })
}
