//! Carries out a plan. Each file is replaced whole, by a rename, and never through a symlink.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use git2::{FileMode, ObjectType, Oid, Repository};

use super::objects::Entry;
use super::plan::{Change, Plan, deleted, is_free};
use super::tree::Difference;
use super::{SnapshotId, Store, command, disk, edit, failed, folders, private};
use crate::files;
use crate::files::os::{self, OpenOptionsExt};
use crate::protocol::{ErrorContext, ErrorKind, Result};

/// A fixed name is safe under the store's lock, and lets the next rewind clean up after a killed
/// one.
const STAGED: &str = ".gitagent-rewind";

impl Store {
    /// Applies the plan, unless one of its files has changed since it was made. The plan is
    /// recorded as an edit and passed to `note` before any file is touched, so that even a partial
    /// rewind can be undone.
    pub fn apply(&self, plan: &Plan, note: impl FnOnce(&SnapshotId) -> Result<()>) -> Result<()> {
        let untouched = "Nothing was rewound";
        let repository = self.lock().context(untouched)?;
        for path in plan.history.files.keys().filter(|it| disk::obstacle(&self.dir, it).is_none()) {
            // Remove any temporary file that a killed rewind left.
            fs::remove_file(self.dir.join(path).with_file_name(STAGED)).ok();
        }
        if plan.changes.is_empty() {
            return Ok(());
        }
        let record = self.record(&repository, plan).context(untouched)?;
        note(&record).context(untouched)?;
        restore(&repository, self, plan)
            .and_then(|()| Ok(command::notify_running_commands(&self.git_dir, &record)?))
            .map_err(|cause| {
                format!("The rewind is not complete: {cause}. Run it again, or undo it.").into()
            })
    }

    fn record(&self, repository: &Repository, plan: &Plan) -> Result<SnapshotId> {
        let deleted = deleted(&plan.changes);
        let mut differences = Vec::new();
        for change @ Change { path, from, to, .. } in &plan.changes {
            if !is_free(&self.dir, change, &deleted) || !holds(&self.dir, path, *from) {
                let cause = format!("{path} has just changed. Try again.");
                return Err(ErrorKind::Conflict.error(cause));
            }
            differences.push(Difference { path: path.clone(), before: *from, after: *to });
        }
        private::note_files(self, deleted.into_iter())?;
        edit::write(self, repository, &differences)
    }
}

fn restore(repository: &Repository, store: &Store, plan: &Plan) -> Result<()> {
    let Store { dir, state, .. } = store;
    let deleted = deleted(&plan.changes);
    let private = private::read(repository.path())?;
    // Move to the trash instead of deleting. A file that looks new may be the only copy of one that
    // was moved from an ignored folder.
    let trash = state.trash();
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
        if disk::obstacle(dir, folder).is_none() {
            fs::remove_dir(dir.join(folder)).ok();
        }
    }
    Ok(())
}

fn holds(dir: &Path, path: &str, expected: Option<Entry>) -> bool {
    let hashed = |(bytes, mode): (Vec<u8>, _)| {
        Some(Entry { id: Oid::hash_object(ObjectType::Blob, &bytes).ok()?, mode })
    };
    disk::read(dir, path).is_ok_and(|found| found.and_then(hashed) == expected)
}

fn write(place: &Path, bytes: &[u8], mode: FileMode, is_private: bool) -> io::Result<()> {
    let folder = place.parent().unwrap_or(place);
    fs::create_dir_all(folder)?;
    let old = place.symlink_metadata().ok();
    if old.as_ref().is_some_and(|old| old.is_dir()) {
        remove_empty(place)?;
    }
    let mut staging = tempfile::Builder::new();
    staging.prefix(STAGED).rand_bytes(0);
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

/// Removes a folder that contains only empty folders, and fails otherwise.
fn remove_empty(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
