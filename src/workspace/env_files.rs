//! Finds the `.env*` files and repositories under a folder. Results are cached between searches, so
//! an unchanged folder usually costs one `stat`.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::env::may_hold_secrets;
use crate::files::{Stamp, os};

/// Checking this many folders takes less time than handing the work to another thread.
const FEW_FOLDERS: usize = 32;

#[derive(Default)]
pub struct EnvFileFinder {
    /// The arguments of the last search.
    scope: (PathBuf, usize),
    listings: Vec<(PathBuf, Listing)>,
}

#[derive(Default)]
struct Listing {
    /// `None` if a stamp might not show a new file, so that the folder is listed every time.
    stamp: Option<Stamp>,
    folders: Vec<PathBuf>,
    env_files: Vec<PathBuf>,
    is_repository: bool,
}

pub struct Found {
    /// They may be links.
    pub env_files: Vec<PathBuf>,
    /// The folders that hold a `.git`.
    pub repositories: Vec<PathBuf>,
}

impl EnvFileFinder {
    /// Looks in `top` and then in the folders nearest to it, and follows no link to a folder.
    /// Ignore rules play no part: they usually name `.env`, and a tool can change them. It blocks.
    pub fn find(&mut self, top: &Path, max_folders: usize) -> Found {
        let scope = (top.to_owned(), max_folders);
        let has_same_folders = self.scope == scope
            && self.listings.iter_mut().all(|(folder, listing)| listing.update(folder));
        if !has_same_folders {
            let mut earlier: HashMap<_, _> = self.listings.drain(..).collect();
            let mut pending = VecDeque::from([top.to_owned()]);
            while self.listings.len() < max_folders
                && let Some(folder) = pending.pop_front()
            {
                let mut listing = earlier.remove(&folder).unwrap_or_default();
                listing.update(&folder);
                pending.extend(listing.folders.iter().cloned());
                self.listings.push((folder, listing));
            }
            self.scope = scope;
        }
        self.found()
    }

    /// What [`Self::find`] would give, if a glance shows that no folder has changed.
    pub fn find_at_a_glance(&self, top: &Path, max_folders: usize) -> Option<Found> {
        let is_known = (&*self.scope.0, self.scope.1) == (top, max_folders)
            && self.listings.len() <= FEW_FOLDERS
            && self.listings.iter().all(|(folder, it)| it.is_current(folder));
        is_known.then(|| self.found())
    }

    fn found(&self) -> Found {
        let repositories = self.listings.iter().filter(|(_, it)| it.is_repository);
        Found {
            env_files: self.listings.iter().flat_map(|(_, it)| &it.env_files).cloned().collect(),
            repositories: repositories.map(|(folder, _)| folder.clone()).collect(),
        }
    }
}

impl Listing {
    fn is_current(&self, folder: &Path) -> bool {
        self.stamp.is_some() && self.stamp == Stamp::at(folder)
    }

    /// Lists the folder again if it may have changed. Returns whether its subfolders are the same.
    fn update(&mut self, folder: &Path) -> bool {
        if self.is_current(folder) {
            return true;
        }
        // A folder that cannot be listed gets no stamp, so it is tried again next time.
        let old = std::mem::replace(self, list(folder).unwrap_or_default());
        old.folders == self.folders
    }
}

fn list(folder: &Path) -> io::Result<Listing> {
    // Any folder can be a mount, so each has its own answer.
    let stamp = os::stamp_shows_new_entries(folder).then(|| Stamp::at(folder)).flatten();
    let mut listing = Listing { stamp, ..Listing::default() };
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name();
        if name == ".git" {
            listing.is_repository = true;
        } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            listing.env_files.extend(may_hold_secrets(&name).then(|| entry.path()));
        } else if name != ".gitagent" && !is_package_folder(&name) {
            listing.folders.push(entry.path());
        }
    }
    Ok(listing)
}

/// Whether a folder of this name contains third-party packages.
pub fn is_package_folder(name: &OsStr) -> bool {
    matches!(name.to_str(), Some("node_modules" | ".venv" | "venv"))
}
