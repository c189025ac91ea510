//! Keeps the file tools of one user among that user's files, with or without a sandbox.

use std::path::{Component, Path, PathBuf};

use super::{Intent, Workspace};
use crate::env::may_hold_secrets;
use crate::files::StateDir;
use crate::protocol::{Result, bail};

impl Workspace {
    /// From now on tools change only the workspace, and besides it read only `readable`.
    pub fn fence(&mut self, readable: Vec<PathBuf>) {
        self.fence = Some(readable);
    }

    /// What a fenced workspace can read outside itself.
    pub fn shared_paths(&self) -> &[PathBuf] {
        self.fence.as_deref().unwrap_or_default()
    }

    /// `file` is a whole path on this machine.
    pub fn check_fence(&self, file: &Path, intent: Intent) -> Result<()> {
        let Some(readable) = &self.fence else { return Ok(()) };
        let real = resolve(file).unwrap_or_default();
        let inside = |folder: &Path| real.strip_prefix(folder.canonicalize().ok()?).ok();
        // Git on the host obeys the settings that it finds.
        let is_open = |path: &Path| {
            !path.iter().any(|it| it.eq_ignore_ascii_case(".git") || it == StateDir::NAME)
        };
        let is_shared = || {
            let mut folders = readable.iter().cloned().chain(self.existing_output_folder());
            folders.any(|folder| inside(&folder).is_some_and(is_open)) && !may_hold_secrets(&real)
        };
        if inside(&self.dir).is_some_and(is_open) || (intent == Intent::Read && is_shared()) {
            return Ok(());
        }
        bail!("only the files in the working folder are this user's")
    }
}

/// `None` if a link or a `..` on the way cannot be followed.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let is_plain = rest.components().all(|it| matches!(it, Component::Normal(_)));
    Some(existing.canonicalize().ok().filter(|_| is_plain)?.join(rest))
}
