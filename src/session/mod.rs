//! The one engine. A client starts a session, sends it [`Command`]s and receives [`Event`]s; the SDK
//! and the command line are two such clients. Every session ends with one `Event::Closed`.

mod answer;
mod approval;
mod call;
mod changes;
mod compact;
mod context;
mod controls;
mod delegate;
mod environment;
mod events;
mod handle;
mod inspect;
mod journal_writer;
mod lifecycle;
mod models;
mod open;
mod opener;
mod options;
mod output;
mod panic;
mod prepare;
mod record;
mod repo;
mod resume;
mod rewind;
mod run_once;
mod running;
mod servers;
mod services;
mod set_up;
mod settings;
mod start;
mod subfolder_notes;
mod system_prompt;
mod tool_setup;
mod trust;

pub use handle::{Answer, Command, ContextUse, Event, Handle, Loaded, Outcome, Sink};
pub use models::{ModelClient, ModelProvider, OnProgress};
pub use options::{Options, OutputFormat, Purpose};
pub use output::parse_json_answer;
pub use panic::describe_panic;
pub use repo::{LocalStep, local_step};
pub use rewind::{
    Action, KeepReason, KeptFile, PlannedFile, RewindPlan, Rewinder, Rewound, Target,
};
pub use services::Services;
pub use set_up::{Ready, set_up};
pub use start::{run_once, start};
