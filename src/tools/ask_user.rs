//! `ask_user`: puts a question to the person at the terminal.

use std::sync::LazyLock;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, Context, Output, Tool};
use crate::host::Request;
use crate::protocol::{Object, Result, ToolSpec};

pub struct AskUser;

#[derive(Deserialize, JsonSchema)]
struct Args {
    question: String,
}

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let description = "Ask the user something that you cannot find out, and wait for the answer.";
    super::spec_of::<Args>("ask_user", description)
});

#[async_trait]
impl Tool for AskUser {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, _: &Object) -> Access {
        Access::Bookkeeping
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let Args { question } = super::arguments(&SPEC, args)?;
        let answer: String = context.host.ask_for(Request::Question { text: question }).await?;
        Ok(if answer.is_empty() { "The user gave no answer.".into() } else { answer }.into())
    }
}
