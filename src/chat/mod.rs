//! What the voice package keeps of a chat, for each git branch: its history, a summary of it, and
//! the context that both models are given.

mod context;
mod history;
mod name;
mod summary;

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use context::{FOR_AGENT, FOR_VOICE, context};
pub use history::{append, delete, load};
pub use summary::summarize;

use crate::env::Env;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chat {
    agent_dir: PathBuf,
    branch: String,
}

/// Where a chat is kept.
struct Paths {
    agent_dir: PathBuf,
    history: PathBuf,
    summary: PathBuf,
}

impl Chat {
    fn paths(&self, env: &Env) -> Paths {
        let agent_dir = env.folder(Some(&self.agent_dir));
        let name = name::of(&agent_dir, &self.branch);
        Paths {
            history: agent_dir.join(format!(".gitagent/chat-history/{name}.jsonl")),
            summary: agent_dir.join(format!(".gitagent/chat-summary-{name}.md")),
            agent_dir,
        }
    }
}

fn failure(path: &Path, verb: &str, error: &std::io::Error) -> String {
    format!("{} cannot be {verb}: {error}", path.display())
}
