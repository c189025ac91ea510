//! `cli`: runs a shell command.

mod jobs;
mod output;
mod terminal;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

pub use jobs::{JobInfo, Jobs, job};
pub(super) use output::{OutputKind, format_output};

use super::{Access, Context, Output, Tool};
use crate::files::yaml::lenient;
use crate::process::{Ending, LiveOutput};
use crate::protocol::{Object, Result, ToolSpec, bail};

/// How much is kept from each end of the output.
const KEPT_BYTES: usize = 8 << 20;
const PROGRESS_BYTES: usize = 64 << 10;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

pub struct Cli {
    spec: ToolSpec,
    default_timeout: Duration,
    /// Absent where commands cannot run in the background.
    jobs: Option<Arc<Jobs>>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    timeout: Option<f64>,
    /// For a server: return at once
    background: Option<bool>,
}

impl Cli {
    pub fn new(default_timeout: Duration, shell: &str, jobs: Option<Arc<Jobs>>) -> Self {
        let timeout = format!("Seconds; default {}", default_timeout.as_secs_f64());
        let mut schema = super::parameters::<Args>();
        schema["properties"]["timeout"]["description"] = timeout.into();
        if jobs.is_none() {
            schema["properties"].as_object_mut().map(|all| all.shift_remove("background"));
        }
        let description = format!(
            "Run a command with {shell} in the working folder: git, tests, moving files and so on."
        );
        Self { spec: super::spec("cli", &description, schema), default_timeout, jobs }
    }
}

#[async_trait]
impl Tool for Cli {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self, _: &Object) -> Access {
        Access::Changes
    }

    fn is_shell(&self) -> bool {
        true
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let Args { command, timeout, background } = super::arguments(&self.spec.name, args)?;
        let timeout = lenient::time_limit(timeout);
        if let Some(jobs) = self.jobs.as_ref().filter(|_| background == Some(true)) {
            return jobs.start(command, timeout, context).await.map(Output::from);
        }
        let (timeout, live) =
            (timeout.unwrap_or(self.default_timeout), LiveOutput::new(PROGRESS_BYTES));
        let mut running =
            pin!(context.workspace.shell(&command, timeout, KEPT_BYTES, live.clone()));
        let finished = loop {
            match tokio::time::timeout(PROGRESS_INTERVAL, &mut running).await {
                Ok(finished) => break finished?,
                Err(_) => report_new_lines(&live, context),
            }
        };
        let output = format_output(finished.stdout, OutputKind::Terminal, context).await?;
        let or_none = if output.is_empty() { "(no output)" } else { &output };
        match finished.ending {
            Ending::Exited(0) => Ok(or_none.to_owned().into()),
            Ending::Exited(code) => Err(format!("{or_none}\n\nExit code: {code}").into()),
            Ending::Signalled(signal) => Err(format!("{or_none}\n\nKilled by {signal}").into()),
            Ending::TimedOut => {
                bail!("Command timed out after {} seconds\n{output}", timeout.as_secs_f64())
            }
        }
    }
}

fn report_new_lines(live: &LiveOutput, context: &Context) {
    let (secrets, new) = (&context.workspace.secrets, live.take(false));
    let output = secrets.mask(&String::from_utf8_lossy(&new.bytes)).into_owned();
    let shown = secrets.mask(&terminal::render(&output)).into_owned();
    // Where output was dropped, the cut may have gone through a secret.
    let last_line = shown.trim_end().lines().next_back().filter(|_| new.truncated);
    context.progress(last_line.unwrap_or(&shown));
}
