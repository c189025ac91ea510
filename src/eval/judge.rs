//! Asks a model whether some work meets a requirement.

use serde::Deserialize;
use serde_json::json;

use super::runner::Runner;
use super::version::Version;
use crate::files::text;
use crate::protocol::{ErrorContext, Result};

const MAX_WORK_CHARS: usize = 100_000;

#[derive(Deserialize)]
pub(super) struct Opinion {
    pub reason: String,
    pub pass: bool,
}

pub(super) async fn judge(
    runner: &Runner,
    judge: &Version,
    work: &str,
    requirement: &str,
) -> Result<Opinion> {
    // Masking comes first, since a cut could split a secret.
    let work = runner.mask(work);
    // The work must not be able to close its own tag.
    let work = text::abridge(&work, MAX_WORK_CHARS).replace("</work", "<\\/work");
    let question = format!("<work>\n{work}\n</work>\n\nThe requirement: {requirement}");
    let properties = json!({ "reason": { "type": "string" }, "pass": { "type": "boolean" } });
    let schema =
        json!({ "type": "object", "properties": properties, "required": ["reason", "pass"] });
    runner
        .ask(judge, include_str!("judge.md"), question, schema)
        .await
        .context("the judge gave no verdict")
}
