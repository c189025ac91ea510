//! `outputFormat`: a final answer that is JSON of a given schema. The schema goes in the prompt
//! and the answer is checked here, which works on every API and beside tools.

use serde_json::Value;

use super::options::OutputFormat;
use crate::host::{Host, Request};
use crate::protocol::{ErrorContext, Result};
use crate::tools::Schema;

pub(super) struct Structured {
    schema: Schema,
    is_checked_by_host: bool,
    pub instruction: String,
}

impl Structured {
    pub fn new(
        OutputFormat::JsonSchema { schema }: &OutputFormat,
        is_checked_by_host: bool,
    ) -> Result<Self> {
        let instruction = format!(
            "Your final answer must be JSON that fits this schema, with no other text:\n{schema}"
        );
        let schema = Schema::new(schema).context("outputFormat.schema is not valid")?;
        Ok(Self { schema, is_checked_by_host, instruction })
    }

    pub async fn read(&self, answer: &str, host: &dyn Host) -> Result<Value> {
        let value =
            parse_json_answer(answer).map_err(|error| format!("it is not JSON ({error})"))?;
        self.schema.check(&value)?;
        if self.is_checked_by_host {
            host.ask(Request::CheckOutput { value: value.clone() }).await?;
        }
        Ok(value)
    }
}

/// Models put JSON in a code block however they are asked.
pub fn parse_json_answer(answer: &str) -> serde_json::Result<Value> {
    serde_json::from_str(answer)
        .or_else(|error| fenced(answer).map_or(Err(error), serde_json::from_str))
}

fn fenced(answer: &str) -> Option<&str> {
    let (_, opened) = answer.split_once("```")?;
    let (block, _) = opened.rsplit_once("```")?;
    Some(block.trim_start_matches("json").trim_start_matches("JSON"))
}
