//! Replaces a folder atomically: the new one is built beside it, and then the two are swapped.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::files::{lock_folder, os, remove_abandoned};

const PREFIX: &str = ".staging-";

/// A temporary folder beside the target. Dropping it deletes anything that was not published.
pub(super) struct Staging {
    target: PathBuf,
    scratch: TempDir,
    /// Tells other processes that the scratch folder is in use.
    _lock: File,
}

impl Staging {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let parent = target.parent().unwrap_or(target);
        fs::create_dir_all(parent)?;
        let _parent_lock = lock_folder(parent)?;
        remove_abandoned(parent, PREFIX, |_| true);
        let scratch = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        fs::write(scratch.path().join(".gitignore"), "*\n")?;
        Ok(Self { target: target.to_owned(), _lock: lock_folder(scratch.path())?, scratch })
    }

    /// Where to make the new folder.
    pub fn path(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    pub fn publish(&self) -> io::Result<()> {
        let _parent_lock = lock_folder(self.target.parent().unwrap_or(&self.target))?;
        let new = self.path();
        if self.target.symlink_metadata().is_err() {
            return os::rename(new, &self.target);
        }
        if os::exchange(&new, &self.target) {
            return Ok(());
        }
        // Windows and network file systems cannot exchange.
        let old = self.scratch.path().join("old");
        os::rename(&self.target, &old)?;
        os::rename(new, &self.target).or_else(|error| os::rename(old, &self.target).and(Err(error)))
    }
}

/// Deletes a folder, or the link to one, so that no part of it stays in its place.
pub(super) fn discard(target: &Path) -> io::Result<()> {
    let staging = Staging::beside(target)?;
    os::rename(target, staging.path())
}
