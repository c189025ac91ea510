//! Exports a commit's files to `.gitagent/versions/<tree id>/`, so that scripts and tools can run
//! them. An export is atomic, has no symlink that leaves it, and is recreated if it was modified.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::{ObjectType, Oid, Repository};

use crate::files::os::{self, OpenOptionsExt};
use crate::files::{self, StateDir};
use crate::protocol::{Result, bail};

const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 100;
const MAX_BYTES: u64 = 1 << 30;
/// How many of the most recently used exports are kept. Any that is in use is also kept.
const KEPT: usize = 5;
const LEFT_OUT: [&str; 5] = [".", "..", ".git", ".gitagent", ".env"];
const LINK_MODE: i32 = 0o120_000;
/// The modification time given to every exported file, so that a later change can be detected.
const STAMP: Duration = Duration::from_secs(1_000_000_000);

#[derive(Default)]
struct Listing {
    /// Parents come before their children.
    folders: Vec<PathBuf>,
    /// Each file's path, blob and mode.
    files: Vec<(PathBuf, Oid, i32)>,
    links: Vec<(PathBuf, Oid)>,
}

/// Returns the export's folder, and a locked file that keeps it from being pruned while open.
pub(super) fn export(
    repository: &Repository,
    tree: Oid,
    state: &StateDir,
) -> Result<(PathBuf, File)> {
    let mut listing = Listing::default();
    listing.add(repository, tree, Path::new(""))?;
    let cache = state.join("versions");
    fs::create_dir_all(&cache)?;
    let _lock = files::lock(&cache.join("lock"))?;
    let folder = cache.join(tree.to_string());
    let lease = files::open_lock(&folder.with_extension("lease"))?;
    lease.lock_shared()?;
    lease.set_modified(SystemTime::now())?;
    if !listing.is_intact(&folder) {
        let draft = cache.join("draft");
        remove(&draft)?;
        let written = listing.write(repository, &draft).and_then(|()| {
            remove(&folder)?;
            Ok(os::rename(&draft, &folder)?)
        });
        remove(&draft)?;
        written?;
    }
    // A failure only wastes space, and is retried next time.
    prune(&cache).ok();
    Ok((folder, lease))
}

impl Listing {
    fn add(&mut self, repository: &Repository, tree: Oid, folder: &Path) -> Result<()> {
        for entry in &repository.find_tree(tree)? {
            let count = self.folders.len() + self.files.len() + self.links.len();
            if count >= MAX_ENTRIES || folder.iter().count() > MAX_DEPTH {
                let limit = format!("{MAX_ENTRIES} files, or of {MAX_DEPTH} folders deep");
                bail!("it is past the limit of {limit}");
            }
            let name = os::from_git(entry.name_bytes()).into_os_string();
            if Path::new(&name).file_name() != Some(name.as_os_str())
                || LEFT_OUT.iter().any(|other| name.eq_ignore_ascii_case(other))
            {
                continue;
            }
            let (path, id, mode) = (folder.join(name), entry.id(), entry.filemode());
            match entry.kind() {
                Some(ObjectType::Tree) => {
                    self.folders.push(path.clone());
                    self.add(repository, id, &path)?;
                }
                Some(ObjectType::Blob) if mode == LINK_MODE => self.links.push((path, id)),
                Some(ObjectType::Blob) => self.files.push((path, id, mode)),
                // A submodule, whose files are in another repository.
                _ => {}
            }
        }
        Ok(())
    }

    fn is_intact(&self, root: &Path) -> bool {
        let is_stamped = |path| {
            let changed = root.join(path).symlink_metadata().and_then(|file| file.modified());
            changed.is_ok_and(|time| time == SystemTime::UNIX_EPOCH + STAMP)
        };
        root.symlink_metadata().is_ok_and(|it| it.is_dir())
            && self.files.iter().all(|(path, ..)| is_stamped(path))
    }

    /// Symlinks are created last, so that nothing is written through one.
    fn write(&self, repository: &Repository, root: &Path) -> Result<()> {
        let objects = repository.odb()?;
        let mut size = 0;
        for id in self.files.iter().map(|file| file.1).chain(self.links.iter().map(|link| link.1)) {
            size += objects.read_header(id)?.0 as u64;
            files::check_size(size, MAX_BYTES)?;
        }
        fs::create_dir(root)?;
        for folder in &self.folders {
            unless_taken(fs::create_dir(root.join(folder)))?;
        }
        for (path, id, mode) in &self.files {
            let blob = repository.find_blob(*id)?;
            let mode = if mode & 0o100 == 0 { 0o444 } else { 0o555 };
            let file =
                File::options().write(true).create_new(true).mode(mode).open(root.join(path));
            unless_taken(file.and_then(|mut file| {
                file.write_all(blob.content())?;
                file.set_modified(SystemTime::UNIX_EPOCH + STAMP)
            }))?;
        }
        for (path, id) in &self.links {
            let target = repository.find_blob(*id)?;
            unless_taken(os::symlink(os::from_git(target.content()), root.join(path)))?;
        }
        // Remove the symlinks that leave the export. One link can lead through another, so check
        // all before removing any. Checking in the draft folder also catches links that leave and
        // re-enter by the export's final name.
        let real_root = root.canonicalize()?;
        let mut strays: Vec<_> = self.links.iter().map(|(path, _)| root.join(path)).collect();
        strays.retain(|link| !link.canonicalize().is_ok_and(|end| end.starts_with(&real_root)));
        Ok(strays.iter().try_for_each(fs::remove_file)?)
    }
}

/// Ignores "already exists": on a case-insensitive file system, the first of two such names wins.
fn unless_taken(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

fn remove(folder: &Path) -> io::Result<()> {
    files::if_present(fs::remove_dir_all(folder)).map(drop)
}

fn prune(cache: &Path) -> io::Result<()> {
    let mut leases = Vec::new();
    for entry in fs::read_dir(cache)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "lease") {
            leases.push((Reverse(path.metadata()?.modified()?), path));
        }
    }
    leases.sort();
    for (_, lease) in leases.iter().skip(KEPT) {
        if files::open(lease)?.try_lock().is_ok() {
            remove(&lease.with_extension(""))?;
            fs::remove_file(lease)?;
        }
    }
    Ok(())
}
