//! What a client sees of a run: the SDK's `GCMessage`, and each line of `--json`.

use serde::Serialize;
use serde_json::Value;

use super::{
    CallId, CallResult, Details, Error, ErrorKind, FileChange, Object, Prompt, Reply, StopReason,
    Usage,
};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "GCMessage"))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Message {
    /// A piece of a reply. A `retry` or `fallback` message voids those since the last `assistant`.
    Delta {
        delta_type: DeltaKind,
        /// The new piece only.
        content: String,
    },
    Assistant(AssistantMessage),
    ToolUse {
        tool_call_id: CallId,
        tool_name: String,
        /// As the model sent them, before any hook.
        #[cfg_attr(test, ts(type = "Record<string, any>"))]
        args: Object,
    },
    ToolResult {
        tool_call_id: CallId,
        tool_name: String,
        content: String,
        is_error: bool,
        /// What a `write` or an `edit` did.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, ts(optional))]
        change: Option<Box<FileChange>>,
    },
    User(Prompt),
    System {
        subtype: Subtype,
        content: String,
        /// `session_start`: `{ sessionId }`. `session_end`: that, and the fields of `RunResult`.
        /// A model's `error`: `{ model, provider, api }`.
        /// `retry`: `{ model, attempt, delayMs }`. `fallback`: `{ from, to }`.
        /// `compacted`: `{ tokensBefore, tokensAfter }`.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, ts(type = "Record<string, any>", optional))]
        metadata: Option<Box<Details>>,
        /// Set on every `error`.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, ts(optional))]
        error_kind: Option<ErrorKind>,
    },
}

impl Message {
    pub fn system(subtype: Subtype, content: impl Into<String>, details: Option<Details>) -> Self {
        let metadata = details.map(Box::new);
        Self::System { subtype, content: content.into(), metadata, error_kind: None }
    }

    /// The error of a message that tells why a prompt or a session failed.
    pub fn failure(&self) -> Option<Error> {
        match self {
            Self::System {
                subtype: Subtype::Error | Subtype::HookBlocked,
                content,
                error_kind,
                ..
            } => Some(error_kind.unwrap_or(ErrorKind::Blocked).error(content)),
            _ => None,
        }
    }

    /// The text of a message that tells of a problem which did not stop the run.
    pub fn notice(&self) -> Option<&str> {
        use Subtype::{ComplianceWarning, Fallback, Retry, Warning};
        match self {
            Self::System {
                subtype: Warning | ComplianceWarning | Retry | Fallback,
                content,
                ..
            } => Some(content),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct AssistantMessage {
    /// All of its text; `""` if there is none.
    pub content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub thinking: String,
    /// The id, without the provider.
    pub model: String,
    pub provider: String,
    pub stop_reason: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    /// Zeros when the reply failed.
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub usage: Usage,
    /// With `outputFormat`: the final answer, parsed and checked.
    #[cfg_attr(test, ts(type = "unknown", optional))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_output: Option<Value>,
}

impl From<CallResult> for Message {
    fn from(CallResult { call_id, name, content, is_error, change, .. }: CallResult) -> Self {
        Self::ToolResult { tool_call_id: call_id, tool_name: name, content, is_error, change }
    }
}

impl From<&Reply> for AssistantMessage {
    fn from(reply: &Reply) -> Self {
        Self {
            content: reply.text(),
            thinking: reply.thinking(),
            model: reply.origin.model.clone(),
            provider: reply.origin.provider.clone(),
            stop_reason: reply.stop,
            error_message: None,
            usage: reply.usage,
            structured_output: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum DeltaKind {
    Text,
    Thinking,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SystemSubtype"))]
#[serde(rename_all = "snake_case")]
pub enum Subtype {
    SessionStart,
    SessionEnd,
    HookBlocked,
    ComplianceWarning,
    Error,
    Warning,
    Retry,
    Fallback,
    Compacted,
}
