//! Why an attempt failed, named by its remedy, from whatever shape of error a server sends.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::catalog::{self, Flag};
use super::info::ModelInfo;
use super::provider::{ANTHROPIC_WORKSPACE, AZURE, OLLAMA};
use super::resolve::Model;
use super::wire::Api;
use super::wording;
use crate::http;
use crate::protocol::Usage;

/// The most bytes of a server's own words that a message quotes.
const QUOTE_BYTES: usize = 600;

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

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// For the user: the status, the provider's words and the next step.
    pub message: String,
    /// What was billed, if the server said.
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The same request can succeed later.
    Transient { retry_after: Option<Duration> },
    /// No connection could be made.
    Unreachable,
    /// The conversation is too long for the model.
    Overflow,
    /// The client has changed the window that it asks for, so the request can be sent again at once.
    Resized,
    /// This model will not serve this request.
    Permanent,
}

impl Failure {
    fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), usage: Usage::default() }
    }

    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient { retry_after: None }, message)
    }

    pub(super) fn permanent(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, message)
    }

    pub(super) fn gave_up(reason: &str) -> Self {
        Self::transient(format!("the server gave up on the reply ({}).", quote(reason)))
    }

    pub(super) fn window_full() -> Self {
        Self::new(FailureKind::Overflow, "the context window filled up during the reply.")
    }

    pub(super) fn filtered(reason: &str) -> Self {
        Self::permanent(format!(
            "the provider withheld the reply ({}). Reword the request, or use another model.",
            quote(reason)
        ))
    }
}

impl From<http::Error> for Failure {
    fn from(error: http::Error) -> Self {
        match error {
            http::Error::Connect { .. } => Self::new(
                FailureKind::Unreachable,
                format!("{error}. Check the address, the network and that the server is running."),
            ),
            http::Error::Broken { .. } => Self::transient(format!("{error}.")),
            http::Error::Settings(_) | http::Error::Tls { .. } => {
                Self::permanent(format!("{error}."))
            }
        }
    }
}

/// An error that a server sent, as a status with a body or inside a stream.
#[derive(Default)]
pub struct Refusal {
    pub status: Option<u16>,
    /// The server's own message.
    pub words: String,
    /// The message with the error's type, code and parameter, one on each line, in lower case.
    pub clues: String,
    retry_after: Option<Duration>,
    should_retry: Option<bool>,
    is_daily_quota: bool,
}

impl Refusal {
    pub fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
        let mut refusal = Self::of_text(&String::from_utf8_lossy(body));
        let in_ms = header("retry-after-ms").and_then(|ms| seconds(ms.parse::<f64>().ok()? / 1e3));
        refusal.status = Some(status);
        refusal.retry_after =
            in_ms.or_else(|| retry_after(header("retry-after")?)).or(refusal.retry_after);
        refusal.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        refusal
    }

    pub fn of_text(text: &str) -> Self {
        let Ok(body) = serde_json::from_str::<Value>(text) else {
            let words = quote(text);
            return Self { clues: words.to_lowercase(), words, ..Self::default() };
        };
        // Google wraps its error in a list.
        let body = body.get(0).unwrap_or(&body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let message = ["message", "Message", "detail"].iter().find_map(|key| error.get(key));
        let mut words = plain(message.unwrap_or(error));
        // OpenRouter's own message only says that the provider behind it failed.
        if let Some(raw) = error.pointer("/metadata/raw") {
            words = format!("{words}: {}", plain(raw));
        }
        let labels = ["type", "code", "status", "param"].map(|key| error[key].as_str());
        let detail_code = error["details"]["error_code"].as_str();
        let labels: Vec<_> = labels.into_iter().flatten().chain(detail_code).collect();
        let details = error["details"].as_array().map_or(&[][..], Vec::as_slice);
        let violations = details.iter().filter_map(|it| it["violations"].as_array()).flatten();
        let status = ["code", "status_code", "status"].iter().find_map(|key| {
            plain(error.get(key)?).parse().ok().filter(|status| (400..600).contains(status))
        });
        Self {
            status,
            clues: format!("{words}\n{}", labels.join("\n")).to_lowercase(),
            words: quote(&words),
            retry_after: details.iter().find_map(|detail| {
                seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?)
            }),
            should_retry: None,
            is_daily_quota: violations
                .filter_map(|violation| violation["quotaId"].as_str())
                .any(|quota| quota.contains("PerDay")),
        }
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.clues.contains(phrase))
    }

    /// Whether one of these is a whole word of the error.
    pub fn names(&self, names: &[&str]) -> bool {
        let mut words = self.clues.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.any(|word| names.contains(&word))
    }

    /// The status, or the one that an error inside a stream stands for.
    pub fn code(&self) -> u16 {
        match self.status {
            Some(status) => status,
            None if self.says(&["rate_limit", "rate limit", "throttling"]) => 429,
            None if self.says(&["authentication_error"]) => 401,
            None if self.says(&["permission_error", "accessdenied"]) => 403,
            None if self.says(&["not_found_error"]) => 404,
            None if self.says(&["invalid_request", "invalid_prompt", "validationexception"]) => 400,
            None => 500,
        }
    }

    pub fn is_bad_request(&self) -> bool {
        matches!(self.code(), 400 | 422)
    }

    /// Whether the server may serve the model under another API's path.
    pub fn is_wrong_api(&self) -> bool {
        match self.status {
            Some(404 | 405 | 501) => true,
            Some(400) => self.says(&["/responses", "/chat/completions", "responses api"]),
            _ => false,
        }
    }

    /// The place in the request's list of the tool that it is about.
    pub fn tool_number(&self) -> Option<usize> {
        // Gemini's `tools[0]` holds all the declarations.
        let leads = ["declarations[", "tools[", "tools.", "tools/", "\"tools\","];
        leads.iter().find_map(|lead| self.number_after(lead)?.try_into().ok())
    }

    pub fn is_overflow(&self) -> bool {
        match self.code() {
            413 => true,
            401 | 402 => false,
            // A rate limit can speak of tokens and length too, and most pass with time.
            code if code == 429 || self.says(&["rate limit", "rate_limit", "throttling"]) => {
                self.exceeds_whole_allowance()
            }
            _ => wording::says_too_large(&self.clues),
        }
    }

    /// Whether the request alone is larger than a rate limit, so that no wait lets it pass.
    fn exceeds_whole_allowance(&self) -> bool {
        match (self.number_after("limit"), self.number_after("requested")) {
            // A limit of 0 closes the model to the account, whatever the size.
            (Some(limit), Some(requested)) => {
                limit > 0 && requested > limit && self.says(&["token", "tpm"])
            }
            _ => self.says(&["request too large"]),
        }
    }

    /// Whether it is an overflow of the request's bytes, as opposed to its tokens.
    pub fn is_too_many_bytes(&self) -> bool {
        let is_about_bytes = self.code() == 413
            || self.names(&["request_too_large", "bytes", "body", "payload", "mb"]);
        is_about_bytes && !self.names(&["token", "tokens"]) && self.is_overflow()
    }

    pub fn number_after(&self, lead: &str) -> Option<u64> {
        wording::number_after(&self.clues, lead)
    }

    pub fn into_failure(self, model: &Model) -> Failure {
        use FailureKind::{Overflow, Permanent, Transient};
        let code = self.code();
        let is_passing = matches!(code, 408 | 409 | 424 | 429 | 500 | 502..)
            // Groq checks a call against its schema, and the next sample may pass.
            || self.says(&["tool_use_failed"]);
        let is_spent = code == 402 || self.is_daily_quota || wording::says_spent(&self.clues);
        let (kind, next_step) = if is_spent {
            (Permanent, "Check the account's credit and limits, or use another model.".into())
        } else if self.is_overflow() {
            (Overflow, "The conversation is too long for this model.".into())
        } else if self.says(&["anthropic-workspace-id"]) {
            (Permanent, format!("Set {ANTHROPIC_WORKSPACE} to the id of a workspace of this key."))
        } else if code == 401 || self.says(&BAD_KEY) {
            (Permanent, model.access.advice())
        } else if self.should_retry.unwrap_or(is_passing) {
            let retry_after = self.retry_after.or_else(|| wording::delay(&self.clues));
            (Transient { retry_after }, String::new())
        } else if model.api == Api::Converse && self.says(&["inference profile"]) {
            (Permanent, profile_advice(model))
        } else if matches!(code, 404 | 410) || (self.says(&["model"]) && self.says(&NO_SUCH_MODEL))
        {
            (Permanent, model_advice(model))
        } else if code == 403 {
            (Permanent, model.access.advice())
        } else {
            (Permanent, String::new())
        };
        let mut message = match self.status {
            Some(status) => format!("HTTP {status}"),
            None => "the server reported an error".into(),
        };
        if !self.words.is_empty() {
            message = format!("{message}: {}", self.words.trim_end_matches('.'));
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
    match model.successor() {
        _ if model.info.provider == OLLAMA => {
            format!("If the model is missing, run `ollama pull {}`.", model.info.id)
        }
        _ if model.is_at(AZURE) => {
            "Check the deployment's name, or map it in AZURE_OPENAI_DEPLOYMENT_NAME_MAP.".into()
        }
        Some(successor) if !model.is_custom || model.has(Flag::Legacy) => {
            let cause = if is_current { "closed to this account" } else { "retired or misspelt" };
            format!(
                "The model may be {cause}. A current one is {successor}; `gitagent models` lists more."
            )
        }
        _ => "Check the model's id and the base URL, which often ends in /v1.".into(),
    }
}

/// A server's text as one short line. Of a web page, only the title.
pub fn quote(text: &str) -> String {
    let text = text.trim();
    let text = if is_web_page(text) {
        let title = text.split_once("<title>").and_then(|(_, rest)| rest.split('<').next());
        title.unwrap_or("a web page")
    } else {
        text
    };
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let mut line = String::new();
    // Whole words only: a secret that was cut in two would escape masking.
    for word in words.filter(|word| !word.is_empty()) {
        if line.len() + word.len() > QUOTE_BYTES {
            return line + "…";
        }
        line = line + word + " ";
    }
    line.trim_end().into()
}

/// A plain message can start with `<` too, as DashScope's do with `<400>`.
pub fn is_web_page(text: &str) -> bool {
    let tags = ["<!doctype html", "<html", "<head", "<title", "<body"];
    text.trim_start().starts_with('<') && {
        let text = text.to_ascii_lowercase();
        tags.iter().any(|tag| text.contains(tag))
    }
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}

fn retry_after(value: &str) -> Option<Duration> {
    if let Ok(count) = value.parse() {
        return seconds(count);
    }
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
}
