//! `cli`: runs a shell command.

mod output;
mod terminal;

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use output::{OutputKind, format_output};

use super::{Access, Context, Output, Tool};
use crate::files::yaml::lenient;
use crate::process::Ending;
use crate::protocol::{Object, ToolSpec};

/// How much is kept from each end of the output.
const KEPT_BYTES: usize = 8 << 20;

pub struct Cli {
    spec: ToolSpec,
    default_timeout: Duration,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    timeout: Option<f64>,
}

impl Cli {
    pub fn new(default_timeout: Duration, shell: &str) -> Self {
        let timeout = format!("Seconds; default {}", default_timeout.as_secs_f64());
        let mut schema = super::parameters::<Args>();
        schema["properties"]["timeout"]["description"] = timeout.into();
        let description = format!(
            "Run a shell command ({shell} -c) in the working folder, with no input. Git opens no \
             editor. A process left in the background lives until the session ends."
        );
        Self { spec: super::spec("cli", &description, schema), default_timeout }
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

    async fn call(&self, args: Object, context: &Context) -> Result<Output, String> {
        let Args { command, timeout } = super::arguments(&self.spec, args)?;
        let timeout = lenient::time_limit(timeout).unwrap_or(self.default_timeout);
        let finished = context.workspace.shell(&command, timeout, KEPT_BYTES).await?;
        let output = format_output(finished.stdout, OutputKind::Terminal, context).await?;
        let or_none = if output.is_empty() { "(no output)" } else { &output };
        match finished.ending {
            Ending::Exited(0) => Ok(or_none.to_owned().into()),
            Ending::Exited(code) => Err(format!("{or_none}\n\nExit code: {code}")),
            Ending::Signalled(signal) => Err(format!("{or_none}\n\nKilled by {signal}")),
            Ending::TimedOut => {
                Err(format!("Command timed out after {} seconds\n{output}", timeout.as_secs_f64()))
            }
        }
    }
}
