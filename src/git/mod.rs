//! All use of git. The user's repository is changed through the `git` program, so that their filters
//! and signing apply. Frequent reads, and repositories of our own, mostly use libgit2, which starts
//! no process. Everything blocks, except for what runs through [`Network`].

pub mod branch;
mod changes;
mod commit;
mod commit_settings;
pub mod config;
mod control_files;
mod error;
mod export;
pub mod fetch;
mod file_tree;
mod head;
mod history;
mod ignore;
mod index;
mod merge;
mod merge_driver;
mod program;
mod provenance;
mod replay;
mod repository;
mod revision;
mod shadow;
mod simple_commit;
mod state_guard;
mod status;
mod unchanged;
mod versions;

pub use changes::{LoggedCommit, changes, commits_since, committed_text};
pub use commit::{Committed, commit, commit_on_branch, commit_texts};
pub use control_files::{ControlFiles, control_files};
pub use error::is_about_untracked_files;
pub use file_tree::{FileKind, FileSource, FileTree, Listed, TreeFile};
pub use head::{current_branch, head};
pub use history::{
    CommittedFile, depth, describe, file_at, line_between, log, merged_side, uncommitted,
};
pub use ignore::exclude_from_commits;
pub use index::{is_outside_sparse_checkout, staged_text};
pub use merge::merge_texts;
pub use merge_driver::{merge_by_lines, upgrade_merge_rules};
pub use program::{Login, Network};
pub use provenance::Provenance;
pub use replay::{
    Authorship, FileVersions, commit_as, commit_as_new_repository, commits_after, tip,
};
pub use repository::{init, init_plain, is_in_repository};
pub use revision::Revision;
pub use shadow::{Shadow, Status, WorkTree};
pub use state_guard::protect_state;
pub use status::{short_status, tracked_files};

use program::Git;
