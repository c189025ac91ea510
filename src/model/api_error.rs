//! Parses the many shapes of error that servers send, and answers questions about them.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::error_text;
use super::failure::quote;

const RATE_LIMIT: &[&str] = &["rate_limit", "rate limit", "throttling"];
const STATUS_NAMES: [(u16, &[&str]); 5] = [
    (429, RATE_LIMIT),
    (401, &["authentication_error"]),
    (403, &["permission_error", "accessdenied"]),
    (404, &["not_found_error"]),
    (400, &["invalid_request", "invalid_prompt", "validationexception"]),
];

/// An error from the server: an HTTP error response, or an error event in a stream.
#[derive(Default)]
pub struct ApiError {
    pub status: Option<u16>,
    /// The server's own message.
    pub message: String,
    /// The message, type, code and parameter, in lower case and one per line. Used for matching.
    pub match_text: String,
    pub retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
    pub is_daily_quota: bool,
}

impl ApiError {
    pub fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
        let mut error = Self::from_text(&String::from_utf8_lossy(body));
        let in_ms = header("retry-after-ms").and_then(|ms| seconds(ms.parse::<f64>().ok()? / 1e3));
        error.status = Some(status);
        error.retry_after =
            in_ms.or_else(|| retry_after(header("retry-after")?)).or(error.retry_after);
        error.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        error
    }

    pub fn from_text(text: &str) -> Self {
        let Ok(body) = serde_json::from_str::<Value>(text) else {
            let words = quote(text);
            return Self { match_text: words.to_lowercase(), message: words, ..Self::default() };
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
            match_text: format!("{words}\n{}", labels.join("\n")).to_lowercase(),
            message: quote(&words),
            retry_after: details.iter().find_map(|detail| {
                seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?)
            }),
            should_retry: None,
            is_daily_quota: violations
                .filter_map(|violation| violation["quotaId"].as_str())
                .any(|quota| quota.contains("PerDay")),
        }
    }

    pub fn contains_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.match_text.contains(phrase))
    }

    /// Whether one of these is a whole word of the error.
    pub fn has_word(&self, names: &[&str]) -> bool {
        let mut words = self.match_text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.any(|word| names.contains(&word))
    }

    /// The HTTP status. For an error event without one, the equivalent status.
    pub fn code(&self) -> u16 {
        let named = || STATUS_NAMES.iter().find(|(_, names)| self.contains_any(names));
        self.status.unwrap_or_else(|| named().map_or(500, |(status, _)| *status))
    }

    pub fn is_bad_request(&self) -> bool {
        matches!(self.code(), 400 | 422)
    }

    /// Whether the server may serve the model under another API's path.
    pub fn is_wrong_api(&self) -> bool {
        match self.status {
            Some(404 | 405 | 501) => true,
            Some(400) => self.contains_any(&["/responses", "/chat/completions", "responses api"]),
            _ => false,
        }
    }

    /// The index in the request of the tool that the error refers to.
    pub fn tool_index(&self) -> Option<usize> {
        // Gemini's `tools[0]` holds all the declarations.
        let leads = ["declarations[", "tools[", "tools.", "tools/", "\"tools\","];
        leads.iter().find_map(|lead| self.number_after(lead)?.try_into().ok())
    }

    pub fn is_overflow(&self) -> bool {
        match self.code() {
            413 => true,
            401 | 402 => false,
            // Rate limit errors also mention tokens and length, but waiting fixes most of them.
            code if code == 429 || self.contains_any(RATE_LIMIT) => {
                self.exceeds_entire_rate_limit()
            }
            _ => error_text::says_too_large(&self.match_text),
        }
    }

    /// Whether this one request exceeds the whole rate limit, so that waiting cannot help.
    fn exceeds_entire_rate_limit(&self) -> bool {
        match (self.number_after("limit"), self.number_after("requested")) {
            // A limit of 0 means that the account cannot use the model at all.
            (Some(limit), Some(requested)) => {
                limit > 0 && requested > limit && self.contains_any(&["token", "tpm"])
            }
            _ => self.contains_any(&["request too large"]),
        }
    }

    /// Whether it is an overflow of the request's bytes, as opposed to its tokens.
    pub fn is_too_many_bytes(&self) -> bool {
        let is_about_bytes = self.code() == 413
            || self.has_word(&["request_too_large", "bytes", "body", "payload", "mb"]);
        is_about_bytes && !self.has_word(&["token", "tokens"]) && self.is_overflow()
    }

    /// The first whole number that comes right after `lead`. It may have commas between its digits.
    pub fn number_after(&self, lead: &str) -> Option<u64> {
        self.match_text.match_indices(lead).find_map(|(at, _)| {
            let rest = self.match_text[at + lead.len()..].trim_start_matches([' ', ':', '~']);
            let number = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
            number.replace(',', "").parse().ok()
        })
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
