//! Backs up files that `write` replaced without the model having read them. The copies go in the
//! user's home folder, which exists even without snapshots or a state folder, and which no sandbox
//! can change.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Workspace;
use crate::files::{self, text};
use crate::protocol::Result;

const FOLDER: &str = "~/.gitagent/replaced";
const MAX_NAME_CHARS: usize = 50;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// These stay whatever their age, so that a wrong clock cannot delete the latest copies.
const ALWAYS_KEPT: usize = 100;
const MAX_TOTAL_BYTES: u64 = 1 << 30;

impl Workspace {
    /// Stores `bytes`, the version of `path` with that hash, and says where. `other_folder` is used
    /// in place of the usual one.
    pub fn keep_copy(
        &self,
        path: &str,
        hash: &str,
        bytes: &[u8],
        other_folder: Option<PathBuf>,
    ) -> Result<PathBuf> {
        let folder = other_folder.unwrap_or_else(|| self.env.resolve(&self.dir, FOLDER));
        let name = text::tail(&files::name_of(path.as_ref()), MAX_NAME_CHARS)
            .replace(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '-'), "_");
        let copy = folder.join(format!("{}-{name}", text::head(hash, 16)));
        files::create_private_folder(&folder)
            .and_then(|()| files::replace(&copy, bytes))
            .map_err(|error| files::describe(&error, &folder.to_string_lossy()))?;
        delete_old(&folder, &copy);
        Ok(copy)
    }
}

fn delete_old(folder: &Path, latest: &Path) {
    let describe = |path: PathBuf| {
        let about = path.symlink_metadata().ok()?;
        Some((about.modified().ok()?, about.len(), path))
    };
    let mut copies: Vec<_> = files::entries(folder).filter_map(describe).collect();
    copies.sort_by_key(|(time, _, path)| (path != latest, Reverse(*time)));
    let mut total = 0;
    for (rank, (time, size, path)) in copies.into_iter().enumerate() {
        total += size;
        let is_old = rank >= ALWAYS_KEPT && time.elapsed().is_ok_and(|age| age > MAX_AGE);
        if is_old || total > MAX_TOTAL_BYTES {
            // A failure only wastes space, and is retried next time.
            fs::remove_file(path).ok();
        }
    }
}
