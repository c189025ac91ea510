//! Turns a server's error into a [`Failure`]: whether to retry, and what the user should do.

use super::api::Api;
use super::api_error::ApiError;
use super::catalog::{self, Flag};
use super::error_text;
use super::failure::{Failure, FailureKind};
use super::info::ModelInfo;
use super::provider::{ANTHROPIC_WORKSPACE, AZURE, OLLAMA};
use super::resolve::Model;

const BAD_KEY: [&str; 5] = [
    "api key not valid",
    "api key expired",
    "api_key_invalid",
    "invalid_api_key",
    "incorrect api key",
];
const NO_SUCH_MODEL: [&str; 10] = [
    "not found",
    "not_found",
    "does not exist",
    "not exist",
    "decommissioned",
    "end of its life",
    "no longer",
    "invalid model",
    "not a valid model",
    "identifier is invalid",
];

impl ApiError {
    pub fn into_failure(self, model: &Model) -> Failure {
        use FailureKind::{Auth, Overflow, Permanent, Transient};
        let code = self.code();
        let is_retryable = matches!(code, 408 | 409 | 424 | 429 | 500 | 502..)
            // Groq validates tool calls against their schema, and a retry may produce a valid one.
            || self.contains_any(&["tool_use_failed"]);
        let is_quota_exhausted = code == 402
            || self.is_daily_quota
            || error_text::says_quota_exhausted(&self.match_text);
        let (kind, next_step) = if is_quota_exhausted {
            (Permanent, "Check the account's credit and limits, or use another model.".into())
        } else if self.is_overflow() {
            (Overflow, "The conversation is too long for this model.".into())
        } else if self.contains_any(&["anthropic-workspace-id"]) {
            (Auth, format!("Set {ANTHROPIC_WORKSPACE} to the id of a workspace of this key."))
        } else if code == 401 || self.contains_any(&BAD_KEY) {
            (Auth, model.endpoint.advice())
        } else if self.should_retry.unwrap_or(is_retryable) {
            let retry_after = self.retry_after.or_else(|| error_text::delay(&self.match_text));
            let outage = "The server is down or overloaded. Try again later, or use another model.";
            (Transient { retry_after }, if code >= 500 { outage } else { "" }.into())
        } else if model.api == Api::Converse && self.contains_any(&["inference profile"]) {
            (Permanent, profile_advice(model))
        } else if matches!(code, 404 | 410)
            || (self.contains_any(&["model"]) && self.contains_any(&NO_SUCH_MODEL))
        {
            (Permanent, model_advice(model))
        } else if code == 403 {
            (Auth, model.endpoint.advice())
        } else {
            (Permanent, String::new())
        };
        let mut message = match self.status {
            Some(status) => format!("HTTP {status}"),
            None => "the server reported an error".into(),
        };
        if !self.message.is_empty() {
            message = format!("{message}: {}", self.message.trim_end_matches('.'));
        }
        Failure::new(kind, format!("{message}. {next_step}").trim_end())
    }
}

/// Bedrock serves newer models only through a profile. Which one is the user's choice, since it
/// decides where the data goes.
fn profile_advice(model: &Model) -> String {
    let ModelInfo { provider, id, .. } = &model.info;
    let is_profile = |row: &catalog::Row| {
        row.provider == provider && row.id.split_once('.').is_some_and(|(_, rest)| rest == id)
    };
    let mut profiles: Vec<_> = catalog::rows().filter(is_profile).map(|row| row.id).collect();
    profiles.sort_by_key(|id| !id.starts_with("global."));
    match &profiles[..] {
        [] => "Put a profile's prefix, such as `global.` or `us.`, before the model's id.".into(),
        [only] => format!("Use {provider}:{only}."),
        [first, others @ ..] => format!("Use {provider}:{first}, or one of {}.", others.join(", ")),
    }
}

fn model_advice(model: &Model) -> String {
    let is_current = model.row.is_some() && !model.has(Flag::Legacy);
    match model.replacement() {
        _ if model.info.provider == OLLAMA => {
            format!("If the model is missing, run `ollama pull {}`.", model.info.id)
        }
        _ if model.is_hosted_by(AZURE) => {
            "Check the deployment's name, or map it in AZURE_OPENAI_DEPLOYMENT_NAME_MAP.".into()
        }
        Some(replacement) if !model.is_custom || model.has(Flag::Legacy) => {
            let cause = if is_current { "closed to this account" } else { "retired or misspelt" };
            format!(
                "The model may be {cause}. A current one is {replacement}; `gitagent models` lists more."
            )
        }
        _ => "Check the model's id and the base URL, which often ends in /v1.".into(),
    }
}
