//! One user of an agent that serves many. All that is theirs is in one folder, so that nothing of it
//! is in another user's prompt or history, and deleting that folder leaves nothing.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};

use super::home::{AgentHome, User};
use crate::files::os::{self, advisory};
use crate::files::{self, StateDir, text};
use crate::git;
use crate::protocol::{ErrorContext, ErrorKind, Hint, Result, bail};

const FOLDER: &str = "users/v1";

/// Any text is an id, and this is safe as a file's name.
pub fn user_key(id: &str) -> String {
    text::hex(&digest(&SHA256, id.as_bytes()).as_ref()[..16])
}

impl AgentHome {
    /// `folder` replaces the usual one in the agent's state.
    pub(super) fn for_user(&self, id: &str, folder: Option<&Path>, shares_memory: bool) -> Self {
        let key = user_key(id);
        let folder = folder.map_or_else(|| User::folder_in(self, &key), Path::to_owned);
        let (learning, state) = (User::learning_in(&folder), User::state_in(&folder));
        let user = Some(Arc::new(User { key, folder, shared: self.clone(), shares_memory }));
        Self { learning, state, user, ..self.clone() }
    }
}

impl User {
    fn folder_in(shared: &AgentHome, key: &str) -> PathBuf {
        shared.state.join(FOLDER).join(key)
    }

    pub fn state_in(folder: &Path) -> StateDir {
        StateDir::at(folder.join("state"))
    }

    /// The repository of the user's memory and skills.
    pub fn learning_in(folder: &Path) -> PathBuf {
        Self::state_in(folder).join("learned")
    }

    pub fn files_in(folder: &Path) -> PathBuf {
        folder.join("files")
    }

    /// Creates the folder. The lock keeps it from being deleted while a session runs.
    pub fn enter(&self) -> Result<File> {
        let enter = || {
            if self.folder.starts_with(self.shared.state.path()) {
                self.shared.state.ensure()?;
            }
            files::create_private_folder(&self.folder)?;
            let state = Self::state_in(&self.folder);
            let lock = os::folder_lock(state.ensure()?.path())?;
            advisory::try_lock_shared(&lock).map_err(io::Error::from)?;
            io::Result::Ok(lock)
        };
        let failed = format!("The user's folder {} cannot be used", self.folder.display());
        let lock = enter().context(&failed).kind(ErrorKind::Storage);
        let lock = lock.map_err(|error| error.with_hint(Hint::NameStateDir))?;
        // Without a repository of their own, the files would count as part of the agent's.
        let files = Self::files_in(&self.folder);
        if !files.join(".git/HEAD").exists() {
            let _only_one = files::lock(&self.folder.join("lock"))?;
            git::init_plain(&files).context(&failed).kind(ErrorKind::Storage)?;
        }
        Ok(lock)
    }

    /// Deletes the user's folder in the agent's state, if there is one.
    pub fn erase(&self) -> Result<()> {
        let folder = Self::folder_in(&self.shared, &self.key);
        let failed =
            |error| ErrorKind::Storage.error(files::describe(&error, &folder.to_string_lossy()));
        let state = Self::state_in(&folder);
        let lock = files::if_present(os::folder_lock(state.path())).map_err(failed)?;
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(advisory::try_lock) {
            bail!(
                Conflict,
                "A session of this user is running, so nothing was deleted. End it first."
            );
        }
        files::if_present(fs::remove_dir_all(&folder)).map(drop).map_err(failed)
    }
}
