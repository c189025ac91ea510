//! The server's two tools: `ask` and `search_memory`.

use std::pin::pin;

use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use super::{MAX_CALLS, Server, http};
use crate::protocol::{Details, Message, Object, Prompt, Result, SessionId, bail};
use crate::service::AgentInfo;
use crate::session::{self, Command, Options, Purpose};
use crate::tools::parameters;

const ASK: &str = "ask";
const SEARCH_MEMORY: &str = "search_memory";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    /// The question or the task. The agent sees nothing else of your conversation
    prompt: String,
    /// From an earlier answer, to go on with that conversation. Leave it out to start a new one
    session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SearchMemory {
    /// Words that the entries may hold
    query: String,
}

pub(super) fn list(agent: Option<&AgentInfo>) -> Vec<Tool> {
    let tool = |name, description: String, mut schema: serde_json::Value, is_read_only| {
        schema["type"] = "object".into();
        Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
            .with_annotations(ToolAnnotations::new().read_only(is_read_only))
    };
    let name = agent.map_or("the agent".into(), |it| format!("the agent {}", it.name));
    let about = agent.map_or("", |it| &it.description);
    let ask = format!(
        "Ask {name} something, or give it a task. It has its own memory, rules and tools, and may change files. {about}"
    );
    vec![
        tool(ASK, ask.trim_end().into(), parameters::<Ask>(), false),
        tool(
            SEARCH_MEMORY,
            format!("Search what {name} remembers."),
            parameters::<SearchMemory>(),
            true,
        ),
    ]
}

impl Server {
    /// Only an unknown tool is an error of the protocol. The calling model can act on the others.
    pub(super) async fn call(
        &self,
        name: &str,
        args: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult, ErrorData> {
        let called = match name {
            ASK => self.ask(args, context).await,
            SEARCH_MEMORY => self.search_memory(args, context).await,
            _ => return Err(ErrorData::invalid_params(format!("Unknown tool: {name}"), None)),
        };
        Ok(called
            .unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(error.message)])))
    }

    async fn ask(
        &self,
        args: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        let Ask { prompt, session } = parse(args)?;
        let resume = session.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
        let options = Options { resume, ..Options::clone(&self.options) };
        let command = Command::Prompt { prompt: Prompt::text(prompt), echo: false };
        let (mut session, mut warnings) = (None::<SessionId>, Vec::new());
        let answered = self.run(options, command, context, |message| {
            warnings.extend(message.notice().map(str::to_owned));
            // The answer may claim work that a rule or a hook did not let the agent do.
            if let Message::ToolResult { tool_name, content, is_error: true, .. } = message
                && content.starts_with(&format!("Tool \"{tool_name}\" "))
            {
                warnings.push(content.clone());
            }
            if let Message::System { metadata: Some(details), .. } = message
                && let Details::Session { session_id, .. } = &**details
            {
                session = Some(session_id.clone());
            }
        });
        let (mut result, answer) = match answered.await {
            Ok(answer) => (
                CallToolResult::success(vec![ContentBlock::text(&answer)]),
                json!({ "answer": answer }),
            ),
            Err(error) => (
                CallToolResult::error(vec![ContentBlock::text(&error.message)]),
                json!({ "error": error.message }),
            ),
        };
        // Some clients show their model only the text, and others only the structured content.
        let notes = warnings.iter().map(|warning| format!("Warning: {warning}"));
        let notes = notes.chain(session.iter().map(|id| format!("session: {id}")));
        result.content.extend(notes.map(ContentBlock::text));
        let structured = result.structured_content.insert(answer);
        structured["session"] = json!(session);
        if !warnings.is_empty() {
            structured["warnings"] = json!(warnings);
        }
        Ok(result)
    }

    /// A call of the agent's own `memory` tool, which its rules and hooks judge like any other.
    async fn search_memory(
        &self,
        args: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        let SearchMemory { query } = parse(args)?;
        let options = Options {
            purpose: Purpose::CallsOnly,
            persist_session: Some(false),
            ..Options::clone(&self.options)
        };
        let args =
            Object::from_iter([("action".into(), "search".into()), ("query".into(), query.into())]);
        let command = Command::Call { name: "memory".into(), args, id: None };
        let mut found = Err("The search gave no result".into());
        let searched = self.run(options, command, context, |message| {
            if let Message::ToolResult { content, is_error, .. } = message {
                found = if *is_error { Err(content.clone()) } else { Ok(content.clone()) };
            }
        });
        searched.await?;
        Ok(CallToolResult::success(vec![ContentBlock::text(found?)]))
    }

    /// Runs a session until it ends, or the caller cancels or leaves. Each call that the agent makes
    /// is reported as progress, which keeps a client's timeout from running out.
    async fn run(
        &self,
        options: Options,
        command: Command,
        context: &RequestContext<RoleServer>,
        mut on_message: impl FnMut(&Message) + Send,
    ) -> Result<String> {
        let Ok(_permit) = self.calls.try_acquire() else {
            bail!("The agent is busy with {MAX_CALLS} calls, which is the limit. Try again later.");
        };
        let (stop, (steps, mut to_report)) = (self.stop.child_token(), unbounded_channel());
        let mut running =
            pin!(session::run_once(options, self.services.clone(), command, &stop, |message| {
                message.notice().into_iter().for_each(&*self.warn);
                if let Message::ToolUse { tool_name, .. } = message {
                    steps.send(format!("Calling {tool_name}")).ok();
                }
                on_message(message);
            }));
        let (left, mut count) = (http::departure(context), 0.0);
        loop {
            tokio::select! {
                ended = &mut running => return ended,
                () = context.ct.cancelled(), if !stop.is_cancelled() => stop.cancel(),
                () = left.cancelled(), if !stop.is_cancelled() => stop.cancel(),
                Some(step) = to_report.recv() => {
                    let Some(token) = context.meta.get_progress_token() else { continue };
                    count += 1.0;
                    let progress = ProgressNotificationParam::new(token, count).with_message(step);
                    stop.run_until_cancelled(context.peer.notify_progress(progress)).await;
                }
            }
        }
    }
}

fn parse<T: DeserializeOwned>(args: Object) -> Result<T> {
    serde_json::from_value(args.into())
        .map_err(|error| format!("Invalid arguments: {error}").into())
}
