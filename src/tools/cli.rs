//! `cli`: runs a shell command.

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::{Access, Context, Output, Tool};
use crate::env::Secrets;
use crate::files::text;
use crate::files::yaml::lenient;
use crate::process::{Captured, Ending};
use crate::protocol::{Object, ToolSpec};

const MAX_CHARS: usize = 100_000;
const TRUNCATED: &str = "[output truncated, showing last ~100KB]\n";

pub struct Cli {
    spec: ToolSpec,
    default_timeout: Duration,
}

#[derive(Deserialize)]
struct Args {
    command: String,
    timeout: Option<f64>,
}

impl Cli {
    pub fn new(default_timeout: Duration) -> Self {
        let timeout = format!("Seconds; default {}", default_timeout.as_secs_f64());
        let schema = json!({
            "properties": {
                "command": { "type": "string" },
                "timeout": { "type": "number", "description": timeout },
            },
            "required": ["command"],
        });
        let description = "Run a shell command (sh -c) in the working folder, with no input. \
            A process left in the background lives until the session ends.";
        Self { spec: super::spec("cli", description, schema), default_timeout }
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

    async fn call(&self, args: Object, context: &Context) -> Result<Output, String> {
        let Args { command, timeout } = super::arguments(&self.spec, args)?;
        let timeout = lenient::time_limit(timeout).unwrap_or(self.default_timeout);
        let workspace = &context.workspace;
        let finished =
            workspace.shell(&command, timeout, bytes_to_keep(&workspace.secrets)).await?;
        let output = shown(&finished.stdout, &workspace.secrets);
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

/// Enough for [`shown`], however wide the characters are.
pub(super) fn bytes_to_keep(secrets: &Secrets) -> usize {
    (MAX_CHARS + 1 + secrets.longest()) * char::MAX.len_utf8()
}

/// The end of a command's output. Masking comes before the cut, which could halve a secret.
pub(super) fn shown(captured: &Captured, secrets: &Secrets) -> String {
    let output = String::from_utf8_lossy(&captured.bytes);
    let masked = secrets.mask(&output);
    // What was dropped while reading may have ended inside a character or a secret.
    let ragged =
        if captured.truncated { text::head(&masked, secrets.longest() + 3).len() } else { 0 };
    let tail = text::tail(&masked[ragged..], MAX_CHARS);
    if tail.len() < masked.len() { format!("{TRUNCATED}{tail}") } else { tail.to_owned() }
}
