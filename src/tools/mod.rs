//! The tools that a model can call, one per file. A tool only does its own work: the session applies
//! hooks, permissions and snapshots to every call in the same way.

mod agent_files;
mod ask_user;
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
mod walk;
mod web_fetch;
mod write;

pub use agent_files::ReadWithAgentFiles;
pub use ask_user::AskUser;
pub use capture_photo::CapturePhoto;
pub use cli::{Cli, JobInfo, JobTool, Jobs};
pub use context::{Context, OnProgress};
pub use declared::Declared;
pub use edit::Edit;
pub use glob::Glob;
pub use grep::Grep;
pub use hosted::{Hosted, HostedDefinition};
pub use learning::{SkillLearner, SkillSearch, TaskTracker, Tasks};
pub use memory::MemoryTool;
pub use output::Output;
pub use plan::Plan;
pub use read::Read;
pub use schema::Schema;
pub use secrets::check_secrets;
pub use spec::{arguments, invalid_arguments, parameters, spec, spec_of};
pub use tool::Tool;
pub use toolbox::{RegisteredTool, Toolbox};
pub use web_fetch::WebFetch;
pub use write::Write;

pub use crate::protocol::Access;
