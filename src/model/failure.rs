//! Why a model request failed, classified by what the caller can do about it.

use std::time::Duration;

use crate::http;
use crate::protocol::Usage;

/// The longest replies that models write are about a tenth of this.
pub const MAX_REPLY_BYTES: usize = 16 << 20;
/// How many bytes of a server's text an error message may quote.
const QUOTE_BYTES: usize = 600;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// For the user: the status, the provider's message and the next step.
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
    /// The key or login was refused.
    Auth,
    /// This model will not serve this request.
    Permanent,
}

impl Failure {
    pub(super) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), usage: Usage::default() }
    }

    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient { retry_after: None }, message)
    }

    pub(super) fn permanent(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, message)
    }

    pub(super) fn aborted_by_server(reason: &str) -> Self {
        Self::transient(format!("the server gave up on the reply ({}).", quote(reason)))
    }

    pub(super) fn reply_too_long() -> Self {
        Self::permanent(format!(
            "the reply passed the limit of {} MiB without ending. Set max_tokens, or check the server.",
            MAX_REPLY_BYTES >> 20
        ))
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

/// Shortens a server's text to one line. For an HTML page, returns only the title.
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
