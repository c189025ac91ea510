//! The snapshot store of one folder: its location, layout and lock.

use std::fs::{self, File};
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use git2::Repository;

use super::{SnapshotId, failed};
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::git::{Shadow, WorkTree};
use crate::protocol::Result;

/// In the state folder. The number is the format's version.
const FOLDER: &str = "snapshots/v1";
/// In the store: one ref for each snapshot or edit record that is kept.
pub const REFS: &str = "refs/snapshots";
/// In the store: one folder for each command that is running.
pub const RUNNING: &str = "running";
pub const RETENTION_DAYS: u32 = 30;

/// Create one for each prompt or rewind. It finds the enclosing repository and checks for damage
/// only on its first snapshot.
pub struct Store {
    pub(super) dir: PathBuf,
    pub(super) state: StateDir,
    pub(super) git_dir: PathBuf,
    pub(super) shadow: Shadow,
    pub(super) work_tree: OnceLock<WorkTree>,
}

/// The store's repository, with its exclusive lock.
pub(super) struct Locked {
    repository: Repository,
    _lock: File,
}

impl Deref for Locked {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.repository
    }
}

impl Store {
    /// The store for the folder `dir`. Each folder has its own, under `name`; the agent's own folder
    /// needs none. Nothing is read or written yet.
    pub fn open(dir: &Path, state: &StateDir, name: Option<&str>, env: &Env) -> Self {
        let suffix = name.map(|name| format!("-{name}")).unwrap_or_default();
        let git_dir = files::real_path(state.path()).join(format!("{FOLDER}{suffix}"));
        let shadow = Shadow::new(git_dir.clone(), env);
        let (dir, state) = (files::real_path(dir), state.clone());
        Self { dir, state, git_dir, shadow, work_tree: OnceLock::new() }
    }

    /// The real path of the folder whose files it records.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Deletes the store, once its folder has been removed for good.
    pub fn delete(self) -> io::Result<()> {
        files::if_present(fs::remove_file(self.git_dir.with_extension("lock")))?;
        files::if_present(fs::remove_dir_all(&self.git_dir)).map(drop)
    }

    /// A shell command that prints a file as a snapshot has it.
    pub fn command_to_show(&self, id: &SnapshotId) -> String {
        let git_dir = self.git_dir.strip_prefix(&self.dir).unwrap_or(&self.git_dir);
        format!("git --git-dir={} show {:.12}:files/<path>", git_dir.display(), id)
    }

    pub(super) fn lock(&self) -> Result<Locked> {
        let prepare = || -> io::Result<_> {
            self.state.ensure_folder("snapshots")?;
            let lock = files::lock(&self.git_dir.with_extension("lock"))?;
            self.shadow.prepare().map(|()| lock)
        };
        let _lock = prepare().map_err(|error| failed(&error, &self.state.show("snapshots")))?;
        Ok(Locked { repository: self.shadow.open()?, _lock })
    }
}
