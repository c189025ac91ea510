//! Records a change whose files are known beforehand. A record is one flat tree, with the entries
//! `before:<path>` and `after:<path>`. An entry is missing where the file does not exist.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use git2::{FileMode, Repository};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::objects::Entry;
use super::tree::{self, Difference};
use super::{
    Locked, MAX_FILE_BYTES, SnapshotId, Store, command, disk, is_excluded, objects, private, prune,
};
use crate::files::{self, os};
use crate::protocol::{ErrorContext, Result};

/// What git refuses in the name of a tree's entry on some platform, and the escape itself.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'\\').add(b'%').add(b':').add(b'.').add(b' ');

/// An edit that is recorded but not yet made. It holds the store's lock until dropped, so it falls
/// entirely inside or outside each command that other sessions run.
pub struct Edit<'s> {
    store: &'s Store,
    /// `None` if no file that can be stored changes.
    pub record: Option<SnapshotId>,
    pub paths: Vec<String>,
    /// The files that are not in the record, each with the cause.
    pub left_out: Vec<(String, String)>,
    /// Set if the store itself could not be written.
    pub failure: Option<String>,
    bytes: u64,
    locked: Option<Locked>,
}

impl Store {
    /// Call this before writing `bytes` to `place`, or with `None` before removing it recursively.
    /// As in the file system, a write follows a symlink and a removal does not.
    pub fn begin_edit(&self, place: &Path, bytes: Option<&[u8]>) -> Edit<'_> {
        let mut edit = Edit {
            store: self,
            record: None,
            paths: Vec::new(),
            left_out: Vec::new(),
            failure: None,
            bytes: 0,
            locked: None,
        };
        let places = if bytes.is_some() { vec![written_file(place)] } else { removed_files(place) };
        for place in places {
            match self.storable_path(&place) {
                Ok(path) => edit.paths.push(path),
                Err(cause) => {
                    let shown = os::slashed(place.strip_prefix(&self.dir).unwrap_or(&place));
                    edit.left_out.push((shown, cause.into()));
                }
            }
        }
        if !edit.paths.is_empty()
            && let Err(cause) = edit.save(bytes)
        {
            let paths = edit.paths.drain(..);
            edit.left_out.extend(paths.map(|path| (path, "it could not be recorded".into())));
            edit.failure = Some(cause.message);
        }
        edit
    }

    fn storable_path(&self, place: &Path) -> Result<String, &'static str> {
        let inside = place.strip_prefix(&self.dir).map_err(|_| "it is outside the folder")?;
        inside.to_str().ok_or("its name is not UTF-8")?;
        let path = os::slashed(inside);
        if is_excluded(&path) { Err("snapshots never hold such files") } else { Ok(path) }
    }
}

impl Edit<'_> {
    fn save(&mut self, bytes: Option<&[u8]>) -> Result<()> {
        let dir = &self.store.dir;
        let repository = self.store.lock()?;
        let size = bytes.map_or(0, <[u8]>::len) as u64;
        let mut differences = Vec::new();
        for path in &self.paths {
            let old = files::check_size(size, MAX_FILE_BYTES).and_then(|()| disk::read(dir, path));
            let old = match old {
                Ok(old) => old,
                Err(error) => {
                    self.left_out.push((path.clone(), error.to_string()));
                    continue;
                }
            };
            let mode = old.as_ref().map_or(FileMode::Blob, |(_, mode)| *mode);
            let old = old.as_ref().map(|(bytes, _)| bytes.as_slice());
            if old != bytes {
                self.bytes += size + old.map_or(0, <[u8]>::len) as u64;
                let store = |bytes| objects::store(&repository, bytes, mode);
                let (before, after) = (old.map(store).transpose()?, bytes.map(store).transpose()?);
                differences.push(Difference { path: path.clone(), before, after });
            }
        }
        if !differences.is_empty() {
            private::note_files(self.store, differences.iter().map(|it| it.path.as_str()))?;
            self.record = Some(write(self.store, &repository, &differences)?);
        }
        self.paths = differences.into_iter().map(|it| it.path).collect();
        self.locked = Some(repository);
        Ok(())
    }

    /// Call this once the edit is made. The error is a warning.
    pub fn finish(self) -> Result<()> {
        let Some(record) = &self.record else { return Ok(()) };
        command::notify_running_commands(&self.store.git_dir, record)
            .context("Other sessions could not be told of a change to a file")?;
        prune::when_due(self.store, self.bytes)
    }
}

fn written_file(place: &Path) -> PathBuf {
    files::real_path(files::follow_links(place).as_deref().unwrap_or(place))
}

fn removed_files(place: &Path) -> Vec<PathBuf> {
    let (Some(folder), Some(name)) = (place.parent(), place.file_name()) else { return Vec::new() };
    let (mut pending, mut found) = (vec![files::real_path(folder).join(name)], Vec::new());
    while let Some(place) = pending.pop() {
        match fs::read_dir(&place).ok().filter(|_| !place.is_symlink()) {
            Some(entries) if !place.ends_with(".git") => {
                pending.extend(entries.flatten().map(|entry| entry.path()));
            }
            _ => found.push(place),
        }
    }
    found
}

/// Stores the record of an edit. The objects in `differences` must already be stored.
pub fn write(
    store: &Store,
    repository: &Repository,
    differences: &[Difference],
) -> Result<SnapshotId> {
    let mut builder = repository.treebuilder(None)?;
    for Difference { path, before, after } in differences {
        for (side, entry) in [("before", before), ("after", after)] {
            if let Some(Entry { id, mode }) = entry {
                let name = format!("{side}:{}", utf8_percent_encode(path, ESCAPED));
                builder.insert(name, *id, (*mode).into())?;
            }
        }
    }
    tree::keep(store, objects::store_tree(repository, || builder.write())?)
}

pub fn read(repository: &Repository, record: &SnapshotId) -> Result<Vec<Difference>> {
    let mut sides: BTreeMap<String, [Option<Entry>; 2]> = BTreeMap::new();
    for entry in &tree::find(repository, record)? {
        let name = percent_decode(entry.name_bytes()).decode_utf8_lossy();
        if let Some((side, path)) = name.split_once(':').filter(|(_, path)| !is_excluded(path)) {
            sides.entry(path.to_owned()).or_default()[usize::from(side == "after")] =
                Entry::of(&entry);
        }
    }
    let difference = |(path, [before, after]): (_, [_; 2])| Difference { path, before, after };
    Ok(sides.into_iter().map(difference).collect())
}
