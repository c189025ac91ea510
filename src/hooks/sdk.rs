//! The `hooks` option of `query()`.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::json;
use tokio::sync::watch;

use super::Verdict;
use super::script::TIMEOUT;
use crate::host::{Host, Request};
use crate::protocol::{ErrorContext, HookEvent, HookKind, Result, SessionId};

pub struct SdkHooks {
    host: Arc<dyn Host>,
    /// The events that have a handler. Others are not sent to the host.
    names: Vec<String>,
    session_id: SessionId,
    agent_name: String,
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
        })
    }

    fn request(&self, event: HookEvent<'_>) -> Option<Request> {
        let (name, mut context) = match event {
            HookEvent::SessionStart => ("onSessionStart", json!({ "event": "SessionStart" })),
            HookEvent::PreQuery { .. } => ("preQuery", json!({ "event": "PreQuery" })),
            HookEvent::PreToolUse { tool, args } => {
                ("preToolUse", json!({ "event": "PreToolUse", "toolName": tool, "args": args }))
            }
            HookEvent::PostToolFailure { tool, error, .. } => (
                "postToolFailure",
                json!({ "event": "PostToolFailure", "toolName": tool, "error": error }),
            ),
            HookEvent::FileChanged { path, .. } => {
                ("fileChanged", json!({ "event": "FileChanged", "path": path }))
            }
            HookEvent::PostResponse { .. } => ("postResponse", json!({ "event": "PostResponse" })),
            HookEvent::Error { error } => {
                ("onError", json!({ "event": "OnError", "error": error }))
            }
            HookEvent::PostToolUse { .. }
            | HookEvent::PreResponse { .. }
            | HookEvent::SessionEnd => return None,
        };
        context["sessionId"] = json!(self.session_id);
        context["agentName"] = json!(self.agent_name);
        self.names.iter().any(|it| it == name).then_some(Request::Hook { name, context })
    }

    pub(super) async fn verdict_on(&self, event: HookEvent<'_>) -> Result<Verdict> {
        let Some(request) = self.request(event) else { return Ok(Verdict::ALLOW) };
        let result = self.host.ask(request).await?;
        Verdict::returned(&result).context("A hook's result was not understood")
    }

    /// For a file change, `change` is held until the handler has finished.
    pub(super) fn tell(&self, event: HookEvent<'_>, change: Option<watch::Receiver<()>>) {
        let Some(request) = self.request(event) else { return };
        if change.is_none() || event.kind() != HookKind::FileChanged {
            return self.host.tell(request);
        }
        let host = self.host.clone();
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
