//! Carries out a plan. Each file is replaced whole, by a rename, and never through a symlink.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use git2::{FileMode, Repository};

use super::plan::{Plan, deleted, is_free};
use super::take::MAX_FILE_BYTES;
use super::tree::Entry;
use super::{failed, folders, private};
use crate::files::os::{self, OpenOptionsExt};
use crate::files::{self, StateDir};
use crate::git::GitError;

pub fn apply(repository: &Repository, dir: &Path, plan: &Plan) -> Result<(), GitError> {
    let deleted = deleted(&plan.changes);
    for change in &plan.changes {
        let is_as_planned = is_free(dir, change, &deleted)
            && change.from.map_or(Ok(true), |it| holds(repository, &dir.join(&change.path), it))?;
        if !is_as_planned {
            let path = &change.path;
            let message = format!("{path} has just changed, so nothing was restored. Try again.");
            return Err(GitError::Failed(message));
        }
        if let Some(entry) = change.to {
            repository.odb()?.read_header(entry.id)?;
        }
    }
    let private = private::read(repository.path())?;
    // A file that looks new may be the only copy of one that was moved from an ignored place.
    let trash = StateDir::ensure(dir)?.trash();
    for path in &deleted {
        trash.take(&dir.join(path), path.as_ref()).map_err(|error| failed(&error, path))?;
    }
    for change in &plan.changes {
        let Some(entry) = change.to else { continue };
        let blob = repository.find_blob(entry.id)?;
        write(&dir.join(&change.path), blob.content(), entry.mode, private.contains(&change.path))
            .map_err(|error| failed(&error, &change.path))?;
    }
    for folder in deleted.iter().flat_map(|path| folders(path).rev()) {
        // A folder may have become a link by now. One that is not empty stays.
        if super::barrier(dir, folder).is_none() {
            fs::remove_dir(dir.join(folder)).ok();
        }
    }
    Ok(())
}

fn holds(repository: &Repository, place: &Path, entry: Entry) -> Result<bool, GitError> {
    let bytes = match (fs::read_link(place), entry.mode == FileMode::Link) {
        (Ok(target), true) => Some(os::to_git(&target)),
        (Err(_), false) => files::read(place, MAX_FILE_BYTES).ok().flatten(),
        _ => None,
    };
    Ok(bytes.as_deref() == Some(repository.find_blob(entry.id)?.content()))
}

fn write(place: &Path, bytes: &[u8], mode: FileMode, is_private: bool) -> io::Result<()> {
    let folder = place.parent().unwrap_or(place);
    fs::create_dir_all(folder)?;
    let old = place.symlink_metadata().ok();
    if old.as_ref().is_some_and(|old| old.is_dir()) {
        remove_empty(place)?;
    }
    let mut staging = tempfile::Builder::new();
    staging.prefix(".gitagent-");
    if mode == FileMode::Link {
        let staged = staging.make_in(folder, |path| os::symlink(os::from_git(bytes), path))?;
        return files::publish(staged, place);
    }
    let is_executable = mode == FileMode::BlobExecutable;
    let mut options = File::options();
    let bits = if is_executable { 0o777 } else { 0o666 };
    options.write(true).create_new(true).mode(if is_private { bits & 0o700 } else { bits });
    let mut staged = staging.make_in(folder, |path| options.open(path))?;
    if let Some(old) = old.filter(|old| old.is_file()) {
        os::keep_owner(staged.as_file(), &old);
        let bits = match os::mode(&old) & 0o777 {
            bits if (bits & 0o100 != 0) == is_executable => bits,
            bits if is_executable => bits | ((bits & 0o444) >> 2),
            bits => bits & !0o111,
        };
        os::set_mode(staged.as_file(), bits)?;
    }
    staged.write_all(bytes)?;
    files::publish(staged, place)
}

/// Fails unless the folder holds only folders.
fn remove_empty(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
