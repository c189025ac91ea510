//! Why a reply with no calls is not an answer, and what the model and the user are told about it.

use serde_json::Value;

use super::written_call;
use crate::files::text;
use crate::protocol::{self, Reply, StopReason};

pub(super) enum Defect {
    /// It stopped at the output limit.
    Cut,
    Empty,
    /// It ends in a call of this tool, which the server left as text.
    WrittenCall(String),
    /// It misses `outputFormat` in this way.
    Unfit(String),
}

/// The value of `output`, if the reply is a whole answer. `owes_call` says that the model
/// was just asked to make a call again, so that one in a code fence is no example.
pub(super) fn check(
    reply: &Reply,
    output: Option<protocol::Result<Value>>,
    tools: &[&str],
    owes_call: bool,
) -> Result<Option<Value>, Defect> {
    let text = reply.text();
    if reply.stop == StopReason::Length {
        return Err(Defect::Cut);
    }
    if text.trim().is_empty() {
        return Err(Defect::Empty);
    }
    let parsed = output.transpose();
    let text = if owes_call { written_call::without_fences(&text) } else { text };
    // A schema may well ask for JSON that looks like a call.
    if !matches!(parsed, Ok(Some(_)))
        && let Some(tool) = written_call::find(&text, tools)
    {
        return Err(Defect::WrittenCall(tool.into()));
    }
    parsed.map_err(|miss| Defect::Unfit(miss.message))
}

impl Defect {
    /// How many replies in a row may fail before this defect ends the run.
    pub fn max_attempts(&self) -> u32 {
        match self {
            // Each cut reply costs the whole output limit.
            Self::Cut => 2,
            _ => 3,
        }
    }

    /// For the user.
    pub fn describe(&self) -> String {
        match self {
            Self::Cut => "The reply was cut at the model's output limit".into(),
            Self::Empty => "The model's reply was empty".into(),
            Self::WrittenCall(tool) => format!(
                "The model wrote a call of {tool} as text. The server did not parse it as a tool call, so it was not run"
            ),
            Self::Unfit(miss) => format!("The answer did not fit the output schema: {miss}"),
        }
    }

    /// The error that ends the run. `has_called` says whether the prompt has led to any call.
    pub fn error(&self, attempts: u32, has_called: bool) -> String {
        let tries = text::count(attempts as usize, "attempt");
        let next_step = match self {
            Self::Unfit(miss) => {
                return format!("The answer did not fit the output schema in {tries}: {miss}");
            }
            Self::Cut => "Raise max_tokens, or ask for less at a time.",
            Self::Empty => "Reword the request, or use another model.",
            Self::WrittenCall(_) => {
                "Check the server's chat template and tool parser, or use another model."
            }
        };
        let work = if has_called { " What its earlier calls changed is kept." } else { "" };
        format!("{}, and no whole answer came in {tries}.{work} {next_step}", self.describe())
    }

    /// For the model.
    pub fn reminder(&self) -> String {
        match self {
            Self::Cut => "Your reply was cut at the output limit, so it was not delivered. Give the whole answer again, more briefly.".into(),
            Self::Empty => "Your reply was empty. If work remains, make the next call, using only the tools that you were given. Otherwise give your answer in words.".into(),
            Self::WrittenCall(tool) => format!(
                "Your call of {tool} arrived as plain text, so it did not run. Send it again, alone, in the exact format that your instructions give. If that has tags, start with the opening tag, as in:\n<tool_call>\n{{\"name\": \"{tool}\", \"arguments\": {{…}}}}\n</tool_call>"
            ),
            Self::Unfit(miss) => format!(
                "That answer does not fit the schema: {miss}\nAnswer again, with the JSON alone."
            ),
        }
    }
}
