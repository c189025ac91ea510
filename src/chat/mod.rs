//! What the voice package keeps of a chat, for each git branch: its history, a summary of it, and
//! the context that both models are given.

mod context;
mod history;
mod name;
mod summary;

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use context::{Context, FOR_AGENT, FOR_VOICE, context};
pub use history::{append, append_to, delete, load};
pub use summary::summarize;

use crate::env::Env;
use crate::files::StateDir;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chat {
    pub agent_dir: PathBuf,
    pub branch: String,
    /// Default: the agent's `.gitagent/`.
    #[serde(skip)]
    pub state: Option<StateDir>,
}

/// Where a chat is kept.
struct Paths {
    agent_dir: PathBuf,
    history: PathBuf,
    summary: PathBuf,
}

impl Chat {
    fn state(&self, env: &Env) -> StateDir {
        self.state.clone().unwrap_or_else(|| StateDir::inside(&env.folder(Some(&self.agent_dir))))
    }

    fn paths(&self, env: &Env) -> Paths {
        let state = self.state(env);
        let name = name::of(&state, &self.branch);
        Paths {
            agent_dir: env.folder(Some(&self.agent_dir)),
            history: state.join(format!("chat-history/{name}.jsonl")),
            summary: state.join(format!("chat-summary-{name}.md")),
        }
    }
}

fn failure(path: &Path, verb: &str, error: &std::io::Error) -> String {
    format!("{} cannot be {verb}: {error}", path.display())
}
