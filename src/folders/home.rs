//! Where an agent's files, its learning and its state are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::{self, StateDir, os};
use crate::protocol::{Result, bail};
use crate::source::{Pinned, Source, Version};

/// Under the state folder.
const LEARNED: &str = "learned";

#[derive(Debug, Clone)]
pub struct AgentHome {
    /// The agent's folder.
    pub dir: PathBuf,
    /// Where memory and learned skills are saved and committed. That is `dir`, unless `dir` is
    /// read-only or a fetched copy. Then it is a repository of its own in the state.
    pub learning: PathBuf,
    pub state: StateDir,
    /// Set if the agent was given by URL.
    pub origin: Option<Pinned>,
    /// Set if the agent is loaded from a commit.
    pub version: Option<Version>,
    /// Set in a test, which runs a copy of the agent and commits nothing.
    pub copy: Option<AgentCopy>,
    /// Set if `learning` and `state` are those of one user.
    pub user: Option<Arc<User>>,
}

/// One user of an agent that serves many.
#[derive(Debug)]
pub struct User {
    /// Stands for the id wherever that would be stored.
    pub key: String,
    pub folder: PathBuf,
    /// The agent as it is without a user.
    pub shared: AgentHome,
    /// Whether this user can read the agent's own memory.
    pub shares_memory: bool,
}

/// A temporary copy of an agent's files, laid out as in its repository.
#[derive(Debug, Clone)]
pub struct AgentCopy {
    pub dir: PathBuf,
    /// The folder that stands for `real_top`, the top of the agent's repository.
    pub top: PathBuf,
    pub real_top: PathBuf,
    pub real_state: StateDir,
    /// Where its fetched parents, dependencies and plugins are.
    pub sources: StateDir,
}

impl AgentHome {
    pub fn at(dir: &Path) -> Self {
        let (learning, state) = (dir.to_owned(), StateDir::inside(dir));
        Self {
            dir: dir.to_owned(),
            learning,
            state,
            origin: None,
            version: None,
            copy: None,
            user: None,
        }
    }

    pub(super) fn fetched(origin: Pinned, state: StateDir) -> Self {
        let (dir, learning) = (origin.folder.clone(), state.join(LEARNED));
        Self { dir, learning, state, origin: Some(origin), version: None, copy: None, user: None }
    }

    pub(super) fn use_state(&mut self, state: StateDir) {
        // What was learned while the folder was read-only stays in use.
        let learned = state.join(LEARNED);
        if learned.is_dir() || (self.dir.is_dir() && !os::is_writable(&self.dir)) {
            self.learning = learned;
        }
        self.state = state;
    }

    /// For a user, the agent whose own memory they can read, if they may.
    pub fn shared(&self) -> Option<Self> {
        let user = self.user.as_ref().filter(|user| user.shares_memory)?;
        let mut shared = Self { version: self.version.clone(), ..user.shared.clone() };
        if !shared.learning.is_dir() {
            shared.learning.clone_from(&shared.dir);
        }
        Some(shared)
    }

    /// The state that is no user's.
    pub fn shared_state(&self) -> &StateDir {
        self.user.as_ref().map_or(&self.state, |user| &user.shared.state)
    }

    /// The commit that memory and skills come from. A user's own go on under any version.
    pub fn memory_version(&self) -> Option<&Version> {
        self.version.as_ref().filter(|_| self.user.is_none())
    }

    /// Where the running agent's files are, which is a copy if it comes from a commit.
    pub fn files_dir(&self) -> &Path {
        self.version.as_ref().map_or(self.running_dir(), |version| &version.dir)
    }

    /// The agent's folder, or in a test its copy.
    pub fn running_dir(&self) -> &Path {
        self.copy.as_ref().map_or(&self.dir, |copy| &copy.dir)
    }

    /// Where fetched parents, dependencies and plugins are kept.
    pub fn sources(&self) -> &StateDir {
        self.copy.as_ref().map_or(self.shared_state(), |copy| &copy.sources)
    }

    /// Where the memory's files are read from.
    pub fn memory_dir(&self) -> &Path {
        self.memory_version().map_or(&self.learning, |version| &version.dir)
    }

    pub fn learns_elsewhere(&self) -> bool {
        self.learning != self.dir
    }

    pub fn has_manifest(&self) -> bool {
        !matches!(Source::Folder(self.dir.clone()).find_yaml("agent"), Ok(None))
    }

    /// What the user knows the agent by, and trusts: its URL, or its folder's real path.
    pub fn name(&self) -> String {
        match &self.origin {
            Some(origin) => origin.public_source(),
            None => files::real_path(&self.dir).to_string_lossy().into_owned(),
        }
    }

    /// Its URL, or its folder as it was given.
    pub fn shown(&self) -> String {
        self.origin.as_ref().map_or_else(|| self.dir.display().to_string(), Pinned::public_source)
    }

    /// For a tool that changes the agent itself. `what` starts the refusal.
    pub fn check_learning(&self, what: &str) -> Result<()> {
        let Some(version) = self.memory_version() else { return Ok(()) };
        let commit = version.short();
        bail!(
            "{what} cannot be saved: this session runs the agent as of commit {commit}, and a \
             commit cannot change."
        )
    }
}
