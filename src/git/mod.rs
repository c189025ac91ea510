//! All use of git. Reads use libgit2. Writes use the `git` program, so that the user's filters and
//! signing apply. Everything blocks, except for network operations.

pub mod branch;
mod changes;
mod commit;
pub mod config;
mod error;
mod export;
pub mod fetch;
mod head;
mod ignore;
mod index;
mod merge_driver;
mod program;
mod reliance;
mod repository;
mod revision;
mod shadow;
mod state_guard;
mod sweep;
mod versions;

pub use changes::{Logged, changes, commits_since, committed_text};
pub use commit::{Committed, Provenance, commit, commit_texts};
pub use error::GitError;
pub use head::{current_branch, head};
pub use ignore::keep_out;
pub use index::is_left_out;
pub use merge_driver::{merge_by_lines, upgrade_merge_rules};
pub use program::Network;
pub use reliance::{Reliance, reliance};
pub use repository::{init, is_in_repository};
pub use revision::Revision;
pub use shadow::{Shadow, Survey, WorkTree};
pub use state_guard::protect_state;
pub use sweep::commit_all;

use program::Git;
