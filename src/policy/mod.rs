//! Whether a call may run, must ask, or is refused; and which folders are trusted.

mod action;
mod answers;
mod commands;
mod decision;
mod dotenv;
mod grants;
mod protected;
mod rules;
mod shell;
mod trust;

pub use action::is_read_only_command;
pub use decision::{Approver, Attempt, Decision, PermissionSummary, Policy};
pub use dotenv::FolderEnv;
pub use trust::{Trust, TrustStore, UNTRUSTED_DIR};

pub use crate::protocol::PermissionMode;
