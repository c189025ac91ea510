//! `ask_user`: puts a question to the person at the terminal.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, BuiltIn, Context, Output};
use crate::host::Request;
use crate::protocol::Result;

#[derive(Deserialize, JsonSchema)]
struct Args {
    question: String,
}

pub fn ask_user() -> BuiltIn {
    let description = "Ask the user something that you cannot find out, and wait for the answer.";
    BuiltIn::new("ask_user", description, Access::Bookkeeping, ask)
}

async fn ask(Args { question }: Args, context: Context) -> Result<Output> {
    let answer: String = context.host.ask_for(Request::Question { text: question }).await?;
    Ok(if answer.is_empty() { "The user gave no answer.".into() } else { answer }.into())
}
