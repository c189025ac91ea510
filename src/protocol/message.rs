//! What a client sees of a run: the SDK's `GCMessage`, and each line of `--json`.

use serde::Serialize;
use serde_json::Value;

use super::{Details, ErrorKind, FileChange, Object, Prompt, StopReason, Usage};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Message {
    Delta {
        delta_type: DeltaKind,
        content: String,
    },
    Assistant(AssistantMessage),
    ToolUse {
        tool_call_id: String,
        tool_name: String,
        args: Object,
    },
    ToolResult {
        tool_call_id: String,
        tool_name: String,
        content: String,
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        change: Option<Box<FileChange>>,
    },
    User(Prompt),
    System {
        subtype: Subtype,
        content: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Box<Details>>,
        /// Set on every `error`.
        #[serde(skip_serializing_if = "Option::is_none")]
        error_kind: Option<ErrorKind>,
    },
}

impl Message {
    pub fn system(subtype: Subtype, content: impl Into<String>, details: Option<Details>) -> Self {
        let metadata = details.map(Box::new);
        Self::System { subtype, content: content.into(), metadata, error_kind: None }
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
#[serde(rename_all = "camelCase")]
pub struct AssistantMessage {
    pub content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    pub model: String,
    pub provider: String,
    pub stop_reason: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_output: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeltaKind {
    Text,
    Thinking,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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
