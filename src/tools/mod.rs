//! The tools that a model can call, one per file. A tool only does its own work: the session applies
//! hooks, permissions and snapshots to every call in the same way.

mod agent_files;
mod ask_user;
mod built_in;
mod capture_photo;
mod cli;
mod context;
mod convert;
mod declared;
mod diff;
mod edit;
mod encoding;
mod glob;
mod grep;
mod hash;
mod hosted;
mod learning;
mod memory;
mod nearest;
mod output;
mod plan;
mod read;
mod schema;
mod secrets;
mod spec;
mod tool;
mod toolbox;
mod unsaved;
mod walk;
mod web_fetch;
mod write;

pub use ask_user::ask_user;
pub use built_in::BuiltIn;
pub use capture_photo::capture_photo;
pub use cli::{Cli, JobInfo, Jobs, job};
pub use context::{Context, OnProgress};
pub use declared::Declared;
pub use diff::hunks;
pub use edit::edit;
pub use glob::glob;
pub use grep::grep;
pub use hosted::{Hosted, HostedDefinition};
pub use learning::{Task, Tasks, skill_learner, skill_search, task_tracker};
pub use memory::memory;
pub use output::Output;
pub use plan::Plan;
pub use read::read;
pub use schema::Schema;
pub use secrets::check_secrets;
pub use spec::{arguments, invalid_arguments, parameters, spec, spec_of};
pub use tool::Tool;
pub use toolbox::{RegisteredTool, Toolbox};
pub use web_fetch::WebFetch;
pub use write::write;

pub use crate::protocol::Access;
