//! OpenTelemetry traces and metrics. They hold names, counts and times, never a prompt, a reply, or
//! a tool's arguments or output. No failure here reaches a run.
//!
//! A [`Telemetry`] serves any number of sessions, and each has a [`Trace`]. Nothing is global, and
//! every setting comes from an `Env`, also those that the SDK would read from the process.

mod collector;
mod open_spans;
mod options;
mod parent;
mod pipeline;
mod resource;
mod settings;
mod span_buffer;
mod trace;

pub use options::Options;
pub use parent::Parent;
pub use pipeline::{Pending, Telemetry};
pub use settings::is_wanted_by_cli;
pub use trace::Trace;
