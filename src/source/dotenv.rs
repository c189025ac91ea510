//! The two `.env` files. They are never committed, so they come from the disk whatever the source.

use std::path::Path;

use super::Problem;
use crate::env::{Env, Precedence};
use crate::files::{self, text};

pub(super) const MAX_BYTES: u64 = 1 << 20;

/// Adds `~/.gitagent/.env` and then the agent's to `env`, and returns those that cannot be read.
pub fn add_dotenv(env: &mut Env, agent_dir: Option<&Path>, precedence: Precedence) -> Vec<Problem> {
    let (mut texts, mut problems) = (Vec::new(), Vec::new());
    let dirs = [Some(env.home().join(".gitagent")), agent_dir.map(Into::into)];
    for path in dirs.iter().flatten().map(|dir| dir.join(".env")) {
        match files::read(&path, MAX_BYTES) {
            Ok(bytes) => texts.extend(bytes.map(|bytes| text::decode(&bytes).text)),
            // A Python project may have a virtual environment named `.env`.
            Err(_) if path.is_dir() => {}
            Err(error) => problems.push(Problem::unreadable(&path.to_string_lossy(), &error)),
        }
    }
    env.add_dotenv(&texts, precedence);
    problems
}
