//! The JSON that a script reads on stdin and a plugin's handler receives. It has the fields of both
//! Gitagent 2.0 and OpenGAP.

use serde_json::{Value, json};

use super::HookEvent;
use crate::protocol::{SessionId, now};

/// What hooks are told about the session.
#[derive(Clone)]
pub struct HookSessionInfo {
    pub session_id: SessionId,
    pub agent_name: String,
    pub model: String,
    pub turn: u64,
    pub permission_mode: &'static str,
    pub is_resumed: bool,
}

impl HookSessionInfo {
    /// How the session started, in Claude Code's words.
    pub(super) fn source(&self) -> &'static str {
        if self.is_resumed { "resume" } else { "startup" }
    }
}

pub(super) fn payload(event: HookEvent<'_>, session_info: &HookSessionInfo) -> Value {
    let HookSessionInfo { session_id, agent_name, model, turn, .. } = session_info;
    let (fields, mut data) = match event {
        HookEvent::SessionStart => (json!({ "agent": agent_name }), json!({})),
        HookEvent::PreQuery { prompt } => {
            (json!({ "prompt": prompt }), json!({ "prompt": prompt }))
        }
        HookEvent::PreToolUse { args, .. } => {
            (json!({ "args": args }), json!({ "arguments": args }))
        }
        HookEvent::PostToolUse { args, result, .. } => (
            json!({ "args": args, "result": result }),
            json!({ "arguments": args, "result": result }),
        ),
        HookEvent::PostToolFailure { error, .. } | HookEvent::Error { error } => {
            let code = if event.tool().is_some() { "tool_error" } else { "run_error" };
            (json!({ "error": error }), json!({ "error": { "message": error, "code": code } }))
        }
        HookEvent::FileChanged { path, .. } => {
            (json!({ "file_path": path }), json!({ "file_path": path }))
        }
        HookEvent::PreResponse { response } | HookEvent::PostResponse { response } => {
            (json!({}), json!({ "response": response }))
        }
        HookEvent::SessionEnd => (json!({}), json!({})),
    };
    let mut payload = json!({ "event": event.kind(), "session_id": session_id });
    if let Some(tool) = event.tool() {
        for name in [&mut payload["tool"], &mut data["tool_name"]] {
            *name = tool.into();
        }
        payload["tool_name"] = tool.into();
    }
    for (key, value) in fields.as_object().into_iter().flatten() {
        payload[key] = value.clone();
    }
    payload["timestamp"] = now().into();
    payload["data"] = data;
    payload["session"] =
        json!({ "id": session_id, "agent": agent_name, "model_version": model, "turn": turn });
    payload
}
