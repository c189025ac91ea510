//! Finds the `.env*` files and repositories under a folder. Results are cached between searches, so
//! an unchanged folder usually costs one `stat`.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::env::may_hold_secrets;
use crate::files::{Stamp, os};

/// Checking this many folders takes less time than handing the work to another thread.
const FEW_FOLDERS: usize = 32;
/// How long one search lists folders again whose stamps may not show a new file. Listing them all
/// could take seconds for each call, since such file systems are slow.
const MAX_RECHECK_TIME: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct EnvFileFinder {
    /// The arguments of the last search.
    scope: (PathBuf, usize),
    listings: Vec<(PathBuf, Listing)>,
}

#[derive(Default)]
struct Listing {
    stamp: Option<Stamp>,
    /// Any folder can be a mount, so each has its own answer.
    stamp_shows_new_entries: bool,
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
        let (scope, mut time_left) = ((top.to_owned(), max_folders), MAX_RECHECK_TIME);
        let has_same_folders = self.scope == scope
            && self
                .listings
                .iter_mut()
                .all(|(folder, listing)| listing.update(folder, &mut time_left));
        if !has_same_folders {
            let mut earlier: HashMap<_, _> = self.listings.drain(..).collect();
            let mut pending = VecDeque::from([top.to_owned()]);
            while self.listings.len() < max_folders
                && let Some(folder) = pending.pop_front()
            {
                let mut listing = earlier.remove(&folder).unwrap_or_default();
                listing.update(&folder, &mut time_left);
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
            && self
                .listings
                .iter()
                .all(|(folder, it)| it.stamp_shows_new_entries && it.is_current(Stamp::at(folder)));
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
    fn is_current(&self, stamp: Option<Stamp>) -> bool {
        stamp.is_some() && self.stamp == stamp
    }

    /// Lists the folder again if it may have changed. Returns whether its subfolders are the same.
    fn update(&mut self, folder: &Path, time_left: &mut Duration) -> bool {
        let stamp = Stamp::at(folder);
        let is_recheck = self.is_current(stamp);
        if is_recheck && (self.stamp_shows_new_entries || time_left.is_zero()) {
            return true;
        }
        let start = Instant::now();
        // A folder that cannot be listed gets no stamp, so it is tried again next time.
        let old = std::mem::replace(self, list(folder, stamp).unwrap_or_default());
        if is_recheck {
            *time_left = time_left.saturating_sub(start.elapsed());
        }
        old.folders == self.folders
    }
}

fn list(folder: &Path, stamp: Option<Stamp>) -> io::Result<Listing> {
    let stamp_shows_new_entries = os::stamp_shows_new_entries(folder);
    let mut listing = Listing { stamp, stamp_shows_new_entries, ..Listing::default() };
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
