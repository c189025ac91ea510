//! The folders and the environment that an agent is loaded with.

use std::path::Path;

use crate::env::Env;
use crate::folders::AgentHome;

#[derive(Clone, Copy)]
pub struct LoadContext<'a> {
    /// The folder of its files: that of `home`, a commit's copy or a sub-agent's.
    pub dir: &'a Path,
    pub home: &'a AgentHome,
    /// Paths are shown relative to this folder.
    pub workspace: &'a Path,
    pub env: &'a Env,
    /// Picks a file of `config/`.
    pub environment: Option<&'a str>,
}

impl<'a> LoadContext<'a> {
    /// For inspecting the agent: paths are shown relative to its own folder.
    pub fn of(home: &'a AgentHome, env: &'a Env) -> Self {
        Self { dir: home.files_dir(), home, workspace: &home.dir, env, environment: None }
    }

    pub(super) fn is_sub_agent(&self) -> bool {
        self.dir != self.home.files_dir()
    }
}
