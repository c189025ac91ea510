//! The `metadata` of `system` messages.

use serde::Serialize;

use super::{CallId, ErrorKind, Object, SessionId};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Details {
    /// Of `session_start` and `session_end`.
    Session {
        session_id: SessionId,
        #[serde(skip_serializing_if = "Option::is_none")]
        sandbox: Option<SandboxInfo>,
        /// The commit that the agent was loaded from.
        #[serde(skip_serializing_if = "Option::is_none")]
        commit: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        repo: Option<CloneInfo>,
        /// Only at the end.
        #[serde(flatten)]
        result: Option<RunResult>,
    },
    /// Of an `error` that a model caused.
    Model {
        model: String,
        provider: String,
        api: String,
    },
    Retry {
        model: String,
        attempt: u32,
        delay_ms: u64,
    },
    Fallback {
        from: String,
        to: String,
    },
    Compacted {
        tokens_before: u64,
        tokens_after: u64,
    },
    Compliance(ComplianceRule),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "provider", rename_all = "lowercase")]
pub enum SandboxInfo {
    E2b { branch: String },
    Local { network: bool },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CloneInfo {
    pub url: String,
    pub branch: String,
    pub dir: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ComplianceRule {
    pub rule: &'static str,
    pub message: &'static str,
    pub severity: &'static str,
    #[serde(skip)]
    pub fix: &'static str,
}

/// How a session went.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    /// The answer to the last prompt; `""` if it got none.
    pub result: String,
    /// The last prompt failed, was blocked or was stopped, or the session failed after it.
    pub is_error: bool,
    /// The model's replies in this run.
    pub turns: u32,
    pub cost_usd: f64,
    /// Set if `costUsd` is only the part that is known.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub cost_unknown: bool,
    /// The kind of the error that ended the last prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub error_kind: Option<ErrorKind>,
    /// The deferred calls. `query({ resume, approvals })` answers them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub pending: Vec<PendingCall>,
}

/// A call that waits for approval.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PendingCall {
    pub tool_call_id: CallId,
    pub tool_name: String,
    #[cfg_attr(test, ts(type = "Record<string, any>"))]
    pub args: Object,
}
