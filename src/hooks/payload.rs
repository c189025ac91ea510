//! The JSON that a script reads on stdin and a plugin's handler receives. It has the fields of both
//! Gitagent 2.0 and OpenGAP.

use serde_json::{Value, json};

use crate::protocol::{HookEvent, PermissionMode, SessionId, now};

/// What hooks are told about the session.
pub struct HookSessionInfo {
    pub session_id: SessionId,
    pub agent_name: String,
    pub model: String,
    pub turn: u64,
    /// The user can change the mode at any time.
    pub permission_mode: Box<dyn Fn() -> PermissionMode + Send>,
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
    let mut payload = json!({ "event": event.kind().name(), "session_id": session_id });
    // 2.0's fields are at the top, and OpenGAP's in `data`.
    let mut data = json!({});
    if let Some(tool) = event.tool() {
        payload["tool"] = tool.into();
        (payload["tool_name"], data["tool_name"]) = (tool.into(), tool.into());
    }
    if let HookEvent::PreToolUse { args, .. } | HookEvent::PostToolUse { args, .. } = event {
        (payload["args"], data["arguments"]) = (json!(args), json!(args));
    }
    let mut set_both =
        |key: &str, text: &str| (payload[key], data[key]) = (text.into(), text.into());
    match event {
        HookEvent::SessionStart => payload["agent"] = json!(agent_name),
        HookEvent::PreQuery { prompt } => set_both("prompt", prompt),
        HookEvent::PostToolUse { result, .. } => set_both("result", result),
        HookEvent::FileChanged { path, .. } => set_both("file_path", path),
        HookEvent::PostToolFailure { error, .. } | HookEvent::Error { error } => {
            let code = if event.tool().is_some() { "tool_error" } else { "run_error" };
            payload["error"] = error.into();
            data["error"] = json!({ "message": error, "code": code });
        }
        HookEvent::PreResponse { response } | HookEvent::PostResponse { response } => {
            data["response"] = response.into();
        }
        HookEvent::PreToolUse { .. } | HookEvent::SessionEnd => {}
    }
    payload["timestamp"] = now().into();
    payload["data"] = data;
    payload["session"] =
        json!({ "id": session_id, "agent": agent_name, "model_version": model, "turn": turn });
    payload
}
