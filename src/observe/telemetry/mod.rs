//! OpenTelemetry traces and metrics. They hold names, counts and times, never a prompt, a reply, or
//! a tool's arguments or output. No failure here reaches a run.
//!
//! A [`Telemetry`] serves any number of sessions, and each has a [`Trace`]. Nothing is global, and
//! every setting comes from an [`Env`], also those that the SDK would read from the process.

mod collector;
mod open_spans;
mod options;
mod parent;
mod pipeline;
mod resource;
mod settings;
mod span_buffer;
mod trace;

use std::sync::Arc;

pub use open_spans::Entry;
pub use options::Options;
pub use parent::Parent;
pub use pipeline::Pending;
pub use settings::is_wanted_by_cli;
pub use span_buffer::FinishedSpan;
pub use trace::{ToolSpan, Trace};

use crate::env::Env;
use crate::http::Http;
use open_spans::OpenSpans;
use pipeline::Pipeline;
use settings::Settings;

use crate::protocol::Result;

/// Clones share one set of exporters.
#[derive(Clone)]
pub struct Telemetry {
    open_spans: Arc<OpenSpans>,
    pipeline: Arc<Pipeline>,
}

impl Telemetry {
    /// Exports run on the current tokio runtime.
    pub fn start(options: &Options, entry: Entry, env: &Env, http: &Http) -> Result<Self> {
        let pipeline = Pipeline::start(Settings::resolve(options, env)?, env, http)?;
        let open_spans = OpenSpans::new(entry, pipeline.tracer(), &pipeline.meter());
        Ok(Self { open_spans: Arc::new(open_spans), pipeline: Arc::new(pipeline) })
    }

    pub fn is_on(&self) -> bool {
        self.open_spans.is_open()
    }

    /// Call this periodically, and after [`Self::shut_down`].
    pub fn take_pending(&self) -> Pending {
        self.pipeline.take_pending()
    }

    /// Exports what has ended so far. Like [`Self::shut_down`], it gives up within two seconds.
    pub async fn flush(&self) {
        self.pipeline.flush().await;
    }

    /// Stops recording, ends the open spans and starts the last export. The future waits for that
    /// export, as does that of a second call.
    pub fn shut_down(&self) -> impl Future<Output = ()> + Send + use<> {
        self.open_spans.close();
        self.pipeline.close().cancelled_owned()
    }
}
