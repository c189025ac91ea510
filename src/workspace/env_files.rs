//! Finds the `.env*` files and repositories under a folder. Results are cached between searches, so
//! an unchanged folder costs one `stat`.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::env::may_hold_secrets;
use crate::files::Stamp;

#[derive(Default)]
pub struct EnvFileFinder {
    /// By path, as a string, which hashes much faster than a `PathBuf`.
    listings: HashMap<OsString, Listing>,
}

#[derive(Default)]
struct Listing {
    stamp: Option<Stamp>,
    folders: Vec<PathBuf>,
    env_files: Vec<PathBuf>,
    is_repository: bool,
}

#[derive(Default)]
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
        let mut earlier = std::mem::take(&mut self.listings);
        let (mut found, mut pending) = (Found::default(), VecDeque::from([top.to_owned()]));
        while self.listings.len() < max_folders
            && let Some(folder) = pending.pop_front()
        {
            let stamp = folder.metadata().ok().and_then(|about| Stamp::of(&about));
            let unchanged = earlier
                .remove(folder.as_os_str())
                .filter(|it| stamp.is_some() && it.stamp == stamp);
            // A folder that cannot be listed gets no stamp, so it is tried again next time.
            let listing = unchanged.unwrap_or_else(|| list(&folder, stamp).unwrap_or_default());
            found.env_files.extend(listing.env_files.iter().cloned());
            found.repositories.extend(listing.is_repository.then(|| folder.clone()));
            pending.extend(listing.folders.iter().cloned());
            self.listings.insert(folder.into(), listing);
        }
        found
    }
}

fn list(folder: &Path, stamp: Option<Stamp>) -> io::Result<Listing> {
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
