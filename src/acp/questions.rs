//! Puts the engine's approvals and questions to the editor's user.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, PermissionOption, PermissionOptionKind as Kind,
    RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::calls;
use super::updates::{self, Updates};
use crate::files::text;
use crate::host::{Host, Request};
use crate::protocol::{CallId, FileChange, Object, Result};

const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const ANSWER: &str = "answer";

pub(super) struct Asker {
    pub host: Arc<dyn Host>,
    pub updates: Arc<Mutex<Updates>>,
}

#[async_trait]
impl Host for Asker {
    async fn ask(&self, request: Request) -> Result<Value> {
        match request {
            Request::Approve { call_id, tool, args, change, always } => {
                self.approve(&call_id, &tool, &args, change, always).await
            }
            Request::Question { text } => self.question(text).await,
            request => self.host.ask(request).await,
        }
    }

    fn tell(&self, request: Request) {
        self.host.tell(request);
    }
}

impl Asker {
    async fn approve(
        &self,
        call_id: &CallId,
        tool: &str,
        args: &Object,
        change: Option<FileChange>,
        always: Option<String>,
    ) -> Result<Value> {
        let always = always.map(|grant| {
            let name = format!("Always allow {} here", text::abridge(&text::one_line(&grant), 80));
            PermissionOption::new(ALWAYS, name, Kind::AllowAlways)
        });
        let once = PermissionOption::new(ALLOW, "Allow", Kind::AllowOnce);
        let reject = PermissionOption::new("reject", "Reject", Kind::RejectOnce);
        let options = [Some(once), always, Some(reject)].into_iter().flatten().collect();

        let (mut shown, call) = self.show_call(call_id, tool, args, change);
        let asked =
            updates::request(&self.updates, |id| RequestPermissionRequest::new(id, call, options));
        let chosen = match asked.await?.outcome {
            RequestPermissionOutcome::Selected(it) => it.option_id.to_string(),
            _ => String::new(),
        };
        if chosen != ALLOW && chosen != ALWAYS {
            return Ok(json!({ "behavior": "deny", "message": "the user said no" }));
        }
        shown.is_allowed = true;
        Ok(json!({ "behavior": "allow", "always": chosen == ALWAYS }))
    }

    /// The call as it would run, since a hook may have changed its arguments.
    fn show_call(
        &self,
        call_id: &CallId,
        tool: &str,
        args: &Object,
        change: Option<FileChange>,
    ) -> (Shown<'_>, ToolCallUpdate) {
        let mut updates = self.updates.lock();
        let known = updates.call_id(call_id, tool);
        let is_own = known.is_some();
        let id = known.unwrap_or_else(|| updates.start_call(call_id, tool, args));
        let call = calls::describe(id.clone(), tool, args, &updates.cwd);
        let fields = change.map(|it| calls::changed(&it, &updates.cwd)).unwrap_or_else(|| {
            let shown = (call.kind != ToolKind::Execute)
                .then(|| vec![calls::output(&format!("{:#}", json!(args)))]);
            ToolCallUpdateFields::new().content(shown).locations(call.locations)
        });
        // The editor is never sent a sub-agent's result, so this row stands for the approval alone.
        let title =
            if is_own { call.title } else { format!("Approval for a sub-agent: {}", call.title) };
        let fields = fields.title(title).kind(call.kind).raw_input(call.raw_input);
        let shown = Shown { updates: &self.updates, id: id.clone(), is_own, is_allowed: false };
        let update = ToolCallUpdate::new(id, fields);
        updates.send(SessionUpdate::ToolCallUpdate(update.clone()));
        (shown, update)
    }

    async fn question(&self, text: String) -> Result<Value> {
        let asked = updates::request(&self.updates, |id| {
            let form = ElicitationSchema::new().string(ANSWER, true);
            CreateElicitationRequest::new(
                ElicitationFormMode::new(ElicitationSessionScope::new(id), form),
                text,
            )
        });
        let ElicitationAction::Accept(accepted) = asked.await?.action else { return Ok("".into()) };
        Ok(match accepted.content.and_then(|mut it| it.remove(ANSWER)) {
            Some(ElicitationContentValue::String(answer)) => answer.into(),
            _ => "".into(),
        })
    }
}

/// A call that waits for approval. Dropping it tells the editor what became of that.
struct Shown<'a> {
    updates: &'a Mutex<Updates>,
    id: ToolCallId,
    /// Otherwise it is a sub-agent's, whose result the editor will not be sent.
    is_own: bool,
    is_allowed: bool,
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        let status = match (self.is_own, self.is_allowed) {
            (true, true) => ToolCallStatus::InProgress,
            (true, false) => return,
            (false, true) => ToolCallStatus::Completed,
            (false, false) => ToolCallStatus::Failed,
        };
        let update =
            ToolCallUpdate::new(self.id.clone(), ToolCallUpdateFields::new().status(status));
        self.updates.lock().send(SessionUpdate::ToolCallUpdate(update));
    }
}
