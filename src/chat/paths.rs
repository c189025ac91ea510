//! Where a branch's chat is stored.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::name;
use crate::env::Env;
use crate::files::StateDir;
use crate::protocol::{Error, ErrorKind};

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chat {
    pub agent_dir: PathBuf,
    pub branch: String,
    /// Default: the agent's `.gitagent/`.
    #[serde(skip)]
    pub state: Option<StateDir>,
}

/// The files of one chat.
pub(super) struct Paths {
    pub(super) agent_dir: PathBuf,
    pub(super) history: PathBuf,
    pub(super) summary: PathBuf,
}

impl Chat {
    pub(super) fn state(&self, env: &Env) -> StateDir {
        self.state.clone().unwrap_or_else(|| StateDir::inside(&env.folder(Some(&self.agent_dir))))
    }

    pub(super) fn paths(&self, env: &Env) -> Paths {
        let state = self.state(env);
        let name = name::of(&state, &self.branch);
        Paths {
            agent_dir: env.folder(Some(&self.agent_dir)),
            history: state.join(format!("chat-history/{name}.jsonl")),
            summary: state.join(format!("chat-summary-{name}.md")),
        }
    }
}

pub(super) fn failure(path: &Path, verb: &str, error: std::io::Error) -> Error {
    ErrorKind::Storage.error(format!("{} cannot be {verb}: {error}", path.display()))
}
