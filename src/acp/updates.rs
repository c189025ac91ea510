//! Turns the engine's events into an editor's session updates.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agent_client_protocol::JsonRpcRequest;
use agent_client_protocol::v1::schema::{
    ClientCapabilities, ContentBlock, ContentChunk, Cost, ImageContent, MessageId, Notice,
    NoticeSeverity, SessionId, SessionNotification, SessionUpdate, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, UsageUpdate,
};
use parking_lot::Mutex;

use super::{Connection, calls};
use crate::files::text;
use crate::protocol::{
    ABORTED, CallId, Costs, DeltaKind, Message, Object, Prompt, Result, Subtype,
};
use crate::session::{ContextUse, Event};

/// How much of a running command's output is shown.
const LIVE_CHARS: usize = 8_000;

pub(super) struct Updates {
    connection: Connection,
    /// Nothing is sent until the session has opened and has one.
    pub id: Option<SessionId>,
    pub cwd: PathBuf,
    pub turn_start: SystemTime,
    shows_notices: bool,
    /// The chunks of one message share an id.
    message: Option<MessageId>,
    /// Text of the current reply has been sent.
    has_streamed: bool,
    running: HashMap<CallId, RunningCall>,
    /// Some servers use the same ids in every reply, and an editor would overwrite the earlier call.
    call_ids: HashSet<ToolCallId>,
    context: Option<ContextUse>,
}

struct RunningCall {
    id: ToolCallId,
    name: String,
    output: String,
}

/// Asks the editor something about this session. Dropping the future withdraws the request.
pub(super) async fn request<R: JsonRpcRequest>(
    updates: &Mutex<Updates>,
    make: impl FnOnce(SessionId) -> R,
) -> Result<R::Response> {
    let sent = {
        let updates = updates.lock();
        let id =
            updates.id.clone().ok_or("the editor cannot be asked until the session has opened")?;
        updates.connection.send_request(make(id))
    };
    sent.block_task().await.map_err(|error| error.message.into())
}

impl Updates {
    pub fn new(connection: Connection, client: &ClientCapabilities, cwd: &Path) -> Self {
        let shows_notices = client.session.as_ref().is_some_and(|it| it.notices.is_some());
        let (id, message, has_streamed, running, call_ids, context) = Default::default();
        Self {
            connection,
            id,
            cwd: cwd.into(),
            turn_start: SystemTime::now(),
            shows_notices,
            message,
            has_streamed,
            running,
            call_ids,
            context,
        }
    }

    pub fn send(&self, update: SessionUpdate) {
        if let Some(id) = &self.id {
            // If the editor has left, the session is about to be closed.
            self.connection.send_notification(SessionNotification::new(id.clone(), update)).ok();
        }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Message(message) => self.show_message(message),
            Event::Idle(_) => self.message = None,
            Event::Context(context) => self.context = Some(*context),
            Event::CallProgress { call_id, lines, .. } => {
                let Some(call) = self.running.get_mut(call_id) else { return };
                call.output =
                    text::tail(&format!("{}{}\n", call.output, lines.trim_end()), LIVE_CHARS)
                        .into();
                let fields = ToolCallUpdateFields::new().content(vec![calls::output(&call.output)]);
                self.update_call(call_id, ToolCallStatus::InProgress, fields);
            }
            _ => {}
        }
    }

    /// Shows a stored conversation.
    pub fn replay(&mut self, messages: Vec<Message>) {
        for message in &messages {
            if let Message::Assistant(reply) = message {
                self.chunk(DeltaKind::Thinking, &reply.thinking);
                self.chunk(DeltaKind::Text, &reply.content);
            }
            self.show_message(message);
        }
        // The process was killed in these, and they would spin for ever.
        for call_id in self.running.keys() {
            let fields = ToolCallUpdateFields::new()
                .content(vec![calls::output("This call has no result.")]);
            self.update_call(call_id, ToolCallStatus::Failed, fields);
        }
        self.running.clear();
    }

    /// A cost that is not known is left out, so that it does not show as nothing.
    pub fn report_usage(&self, costs: &Costs) {
        let Some(ContextUse { tokens, window }) = self.context else { return };
        let cost = (!costs.cost_unknown && costs.total_cost_usd > 0.0)
            .then(|| Cost::new(costs.total_cost_usd, "USD"));
        self.send(SessionUpdate::UsageUpdate(UsageUpdate::new(tokens, window).cost(cost)));
    }

    /// Words of Gitagent's own, as a message apart from the model's.
    pub fn say(&mut self, words: &str) {
        let gap = if self.has_streamed { "\n\n" } else { "" };
        self.end_message();
        self.chunk(DeltaKind::Text, &format!("{gap}> {}\n\n", text::one_line(words)));
        self.end_message();
    }

    /// The id by which the editor knows a call that is running. A sub-agent's may have the same id
    /// as the call that started it.
    pub fn call_id(&self, call_id: &CallId, name: &str) -> Option<ToolCallId> {
        self.running.get(call_id).filter(|call| call.name == name).map(|call| call.id.clone())
    }

    /// Shows a call, and gives the editor's id for it.
    pub fn start_call(&mut self, call_id: &CallId, name: &str, args: &Object) -> ToolCallId {
        let mut id = ToolCallId::new(call_id.to_string());
        if !self.call_ids.insert(id.clone()) {
            id = ToolCallId::new(uuid::Uuid::new_v4().to_string());
        }
        self.send(SessionUpdate::ToolCall(calls::describe(id.clone(), name, args, &self.cwd)));
        id
    }

    fn update_call(&self, call_id: &CallId, status: ToolCallStatus, fields: ToolCallUpdateFields) {
        if let Some(call) = self.running.get(call_id) {
            self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
                call.id.clone(),
                fields.status(status),
            )));
        }
    }

    fn show_message(&mut self, message: &Message) {
        match message {
            Message::Delta { delta_type, content } => self.chunk(*delta_type, content),
            Message::Assistant(_) => self.message = None,
            Message::User(prompt) => self.show_prompt(prompt),
            Message::ToolUse { tool_call_id, tool_name, args } => {
                self.end_message();
                let id = self.start_call(tool_call_id, tool_name, args);
                self.running.insert(
                    tool_call_id.clone(),
                    RunningCall { id, name: tool_name.clone(), output: String::new() },
                );
            }
            Message::ToolResult { tool_call_id, content, is_error, change, .. } => {
                let status =
                    if *is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
                let fields = match change {
                    Some(change) => calls::changed(change, &self.cwd),
                    None => {
                        // An aborted call's result lacks what it had printed.
                        let call = self.running.get(tool_call_id).filter(|_| content == ABORTED);
                        let output = format!("{}{content}", call.map_or("", |it| &it.output));
                        ToolCallUpdateFields::new().content(vec![calls::output(&output)])
                    }
                };
                self.update_call(tool_call_id, status, fields);
                self.running.remove(tool_call_id);
            }
            // The protocol cannot take text back, so the user is told which text does not count.
            Message::System { subtype: Subtype::Retry | Subtype::Fallback, content, .. }
                if self.message.is_some() =>
            {
                self.say(&format!("The reply above broke off, and starts again. {content}"));
            }
            Message::System { subtype: Subtype::Compacted, content, .. } => {
                self.notify(NoticeSeverity::Info, content)
            }
            message => {
                message.notice().into_iter().for_each(|it| self.notify(NoticeSeverity::Warning, it))
            }
        }
    }

    fn show_prompt(&mut self, prompt: &Prompt) {
        self.end_message();
        let images = prompt.images.iter().filter(|it| !it.is_pdf());
        let images =
            images.map(|it| ContentBlock::Image(ImageContent::new(&it.data, &it.mime_type)));
        for block in [prompt.content.as_str().into()].into_iter().chain(images) {
            let chunk = self.chunk_of(block);
            self.send(SessionUpdate::UserMessageChunk(chunk));
        }
        self.end_message();
    }

    fn notify(&mut self, severity: NoticeSeverity, words: &str) {
        match self.shows_notices {
            true => self.send(SessionUpdate::Notice(Notice::new(severity, words))),
            false => self.say(words),
        }
    }

    fn chunk(&mut self, kind: DeltaKind, text: &str) {
        if text.is_empty() {
            return;
        }
        let chunk = self.chunk_of(text.into());
        self.has_streamed |= kind == DeltaKind::Text;
        self.send(match kind {
            DeltaKind::Text => SessionUpdate::AgentMessageChunk(chunk),
            DeltaKind::Thinking => SessionUpdate::AgentThoughtChunk(chunk),
        });
    }

    fn chunk_of(&mut self, block: ContentBlock) -> ContentChunk {
        let id =
            self.message.get_or_insert_with(|| MessageId::new(uuid::Uuid::new_v4().to_string()));
        ContentChunk::new(block).message_id(id.clone())
    }

    fn end_message(&mut self) {
        (self.message, self.has_streamed) = (None, false);
    }
}
