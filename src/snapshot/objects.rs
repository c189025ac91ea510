//! Stores objects and repairs damaged ones. Git assumes that an object's file is valid if it
//! exists, so it would never rewrite one that a power cut emptied.

use std::fs;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use git2::{FileMode, ObjectType, Oid, Repository, TreeEntry};

use crate::files;
use crate::git::Shadow;
use crate::protocol::Result;

/// A marker file whose modification time is that of the last check for damage.
const CHECKED: &str = "checked";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub id: Oid,
    pub mode: FileMode,
}

impl Entry {
    /// `None` for a folder.
    pub fn of(entry: &TreeEntry) -> Option<Self> {
        let modes = [FileMode::Blob, FileMode::BlobExecutable, FileMode::Link];
        let mode = modes.into_iter().find(|mode| i32::from(*mode) == entry.filemode())?;
        Some(Self { id: entry.id(), mode })
    }
}

/// Stores a file's bytes, in place of a damaged copy if there is one.
pub fn store(repository: &Repository, bytes: &[u8], mode: FileMode) -> Result<Entry> {
    let id = Oid::hash_object(ObjectType::Blob, bytes)?;
    remove_if_damaged(repository, id)?;
    Ok(Entry { id: repository.blob(bytes)?, mode })
}

/// Writes a tree by `write`, in place of a damaged copy if there is one.
pub fn store_tree(
    repository: &Repository,
    write: impl Fn() -> Result<Oid, git2::Error>,
) -> Result<Oid> {
    let id = write()?;
    Ok(if remove_if_damaged(repository, id)? { write()? } else { id })
}

/// Removes the damaged objects among those written since the last search. The next snapshot then
/// stores again all that the folder still has.
pub fn repair(repository: &Repository, shadow: &Shadow) -> Result<()> {
    let git_dir = repository.path();
    let checked = git_dir.join(CHECKED).metadata().and_then(|it| it.modified()).ok();
    let checked = checked.filter(|time| *time <= SystemTime::now());
    let mut is_damaged = false;
    for (id, about) in loose_objects(git_dir)? {
        if about.len() == 0 || checked <= about.modified().ok() {
            is_damaged |= remove_if_damaged(repository, id)?;
        }
    }
    if is_damaged {
        shadow.forget_index()?;
    }
    Ok(files::replace_unsynced(&git_dir.join(CHECKED), b"")?)
}

/// Lists the loose objects. Packs need no check, since git verifies them itself.
fn loose_objects(git_dir: &Path) -> io::Result<Vec<(Oid, fs::Metadata)>> {
    let mut found = Vec::new();
    for folder in fs::read_dir(git_dir.join("objects"))?.flatten() {
        let Some(start) = folder.file_name().into_string().ok().filter(|it| it.len() == 2) else {
            continue;
        };
        found.extend(fs::read_dir(folder.path())?.flatten().filter_map(|file| {
            let id = Oid::from_str(&format!("{start}{}", file.file_name().to_str()?)).ok()?;
            Some((id, file.metadata().ok()?))
        }));
    }
    Ok(found)
}

fn remove_if_damaged(repository: &Repository, id: Oid) -> Result<bool> {
    let name = id.to_string();
    let file = repository.path().join("objects").join(&name[..2]).join(&name[2..]);
    // A file that cannot be read just now, as when descriptors run out, is not damaged.
    let is_sound = |error: git2::Error| error.class() == git2::ErrorClass::Os;
    if !file.exists() || repository.odb()?.read(id).map_or_else(is_sound, |_| true) {
        return Ok(false);
    }
    fs::remove_file(file)?;
    Ok(true)
}
