//! The `hooks` option of `query()`.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::script::TIMEOUT;
use super::{HookEvent, Verdict};
use crate::host::{Host, Request};
use crate::protocol::{Result, SessionId};

pub struct SdkHooks {
    host: Arc<dyn Host>,
    /// The events that have a handler. Others are not sent to the host.
    names: Vec<String>,
    session_id: SessionId,
    agent_name: String,
    /// Each file change whose handler is still running holds a receiver.
    pub(super) changing: watch::Sender<()>,
}

impl SdkHooks {
    /// `None` if there is no handler.
    pub fn new(
        host: &Arc<dyn Host>,
        names: &[String],
        session_id: &SessionId,
        agent_name: &str,
    ) -> Option<Self> {
        (!names.is_empty()).then(|| Self {
            host: host.clone(),
            names: names.into(),
            session_id: session_id.clone(),
            agent_name: agent_name.into(),
            changing: watch::Sender::new(()),
        })
    }

    fn request(&self, event: HookEvent<'_>) -> Option<Request> {
        let (name, label) = match event {
            HookEvent::SessionStart => ("onSessionStart", "SessionStart"),
            HookEvent::PreQuery { .. } => ("preQuery", "PreQuery"),
            HookEvent::PreToolUse { .. } => ("preToolUse", "PreToolUse"),
            HookEvent::PostToolFailure { .. } => ("postToolFailure", "PostToolFailure"),
            HookEvent::FileChanged { .. } => ("fileChanged", "FileChanged"),
            HookEvent::PostResponse { .. } => ("postResponse", "PostResponse"),
            HookEvent::Error { .. } => ("onError", "OnError"),
            HookEvent::PostToolUse { .. }
            | HookEvent::PreResponse { .. }
            | HookEvent::SessionEnd => return None,
        };
        if !self.names.iter().any(|handled| handled == name) {
            return None;
        }
        let details = match event {
            HookEvent::PreToolUse { tool, args } => json!({ "toolName": tool, "args": args }),
            HookEvent::PostToolFailure { tool, error, .. } => {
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

    pub(super) async fn verdict_on(&self, event: HookEvent<'_>) -> Result<Verdict> {
        let Some(request) = self.request(event) else { return Ok(Verdict::ALLOW) };
        Verdict::returned(&self.host.ask(request).await?)
            .map_err(|cause| format!("A hook's result was not understood: {cause}").into())
    }

    pub(super) fn tell(&self, event: HookEvent<'_>) {
        if let Some(request) = self.request(event) {
            self.host.tell(request);
        }
    }

    pub(super) fn tell_of_change(&self, event: HookEvent<'_>) {
        if !matches!(event, HookEvent::FileChanged { .. }) {
            return self.tell(event);
        }
        let Some(request) = self.request(event) else { return };
        let (host, change) = (self.host.clone(), self.changing.subscribe());
        let mut handled = Box::pin(async move {
            // This handler has no verdict, so its failure is ignored.
            tokio::time::timeout(TIMEOUT, host.ask(request)).await.ok();
            drop(change);
        });
        // Poll once now to send the request, so that it stays in order with the other messages.
        if handled.as_mut().now_or_never().is_none() {
            tokio::spawn(handled);
        }
    }
}
