//! The only place that knows git. libgit2 reads. The `git` program writes, so that filters and
//! signing work as the user set them. All but the network blocks.

pub mod branch;
mod changes;
mod commit;
pub mod config;
mod export;
pub mod fetch;
mod head;
mod ignore;
mod index;
mod merge_driver;
mod program;
mod reliance;
mod revision;
mod shadow;
mod state_guard;
mod status;
mod sweep;
mod versions;

use std::io;
use std::path::Path;

pub use changes::{Logged, changes, commits_since, committed_text};
pub use commit::{Committed, Provenance, commit, commit_texts};
pub use head::{current_branch, head};
pub use ignore::keep_out;
pub use index::is_left_out;
pub use merge_driver::{merge_by_lines, upgrade_merge_rules};
pub use program::Network;
pub use reliance::{Reliance, reliance};
pub use revision::Revision;
pub use shadow::{Shadow, Survey, WorkTree};
pub use state_guard::protect_state;
pub use status::{branch_name, short_status};
pub use sweep::commit_all;

use crate::env::Env;
use program::Git;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git could not be started ({0}); install it and put it on PATH")]
    NotInstalled(io::Error),
    #[error("{0}")]
    Failed(String),
    #[error("{}", .0.message())]
    Read(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl GitError {
    /// A name that was looked up names nothing.
    pub fn is_not_found(&self) -> bool {
        use git2::ErrorCode::{InvalidSpec, NotFound};
        matches!(self, Self::Read(error) if matches!(error.code(), NotFound | InvalidSpec))
    }
}

pub fn is_in_repository(dir: &Path) -> bool {
    !git2::Repository::discover(dir).is_err_and(|error| error.code() == git2::ErrorCode::NotFound)
}

pub fn init(dir: &Path, env: &Env) -> Result<(), GitError> {
    Git::new(dir, env).run(["init", "--quiet"]).map(drop)
}
