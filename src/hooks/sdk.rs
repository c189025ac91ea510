//! The `hooks` option of `query()`.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Hook, HookEvent, Verdict};
use crate::host::{Host, Request};
use crate::protocol::Object;

pub struct SdkHooks {
    pub host: Arc<dyn Host>,
    /// The keys that have a handler. Other events never cross to the host.
    pub names: Vec<String>,
    pub session_id: String,
    pub agent_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object such as { action: \"allow\" }")]
struct HookResult {
    action: Option<Action>,
    reason: Option<String>,
    args: Option<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Allow,
    Block,
    Modify,
}

impl SdkHooks {
    fn request(&self, event: HookEvent<'_>) -> Option<Request> {
        let (name, label) = match event {
            HookEvent::SessionStart => ("onSessionStart", "SessionStart"),
            HookEvent::PreQuery { .. } => ("preQuery", "PreQuery"),
            HookEvent::PreToolUse { .. } => ("preToolUse", "PreToolUse"),
            HookEvent::PostToolFailure { .. } => ("postToolFailure", "PostToolFailure"),
            HookEvent::FileChanged { .. } => ("fileChanged", "FileChanged"),
            HookEvent::PostResponse => ("postResponse", "PostResponse"),
            HookEvent::Error { .. } => ("onError", "OnError"),
        };
        if !self.names.iter().any(|handled| handled == name) {
            return None;
        }
        let details = match event {
            HookEvent::PreToolUse { tool, args } => json!({ "toolName": tool, "args": args }),
            HookEvent::PostToolFailure { tool, error } => {
                json!({ "toolName": tool, "error": error })
            }
            HookEvent::FileChanged { path, .. } => json!({ "path": path }),
            HookEvent::Error { error } => json!({ "error": error }),
            _ => Value::Null,
        };
        let mut context =
            json!({ "sessionId": self.session_id, "agentName": self.agent_name, "event": label });
        if let (Value::Object(context), Value::Object(details)) = (&mut context, details) {
            context.extend(details);
        }
        Some(Request::Hook { name, context })
    }
}

#[async_trait]
impl Hook for SdkHooks {
    async fn judge(&self, event: HookEvent<'_>) -> Result<Verdict, String> {
        let Some(request) = self.request(event) else { return Ok(Verdict::Allow) };
        let result: Option<HookResult> = serde_json::from_value(self.host.ask(request).await?)
            .map_err(|error| format!("A hook's result was not understood: {error}"))?;
        let HookResult { action, reason, args } = result.unwrap_or_default();
        Ok(match (action, args) {
            (Some(Action::Block), _) => Verdict::Block(reason),
            (Some(Action::Modify), Some(args)) => Verdict::Modify(args),
            _ => Verdict::Allow,
        })
    }

    fn tell(&self, event: HookEvent<'_>) {
        if let Some(request) = self.request(event) {
            self.host.tell(request);
        }
    }
}
