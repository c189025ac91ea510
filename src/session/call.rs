//! The one road of every tool call: schema, hooks, policy, snapshot, run, mask, truncate, journal, emit.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::outlet::Outlet;
use super::scribe::Scribe;
use super::{Outcome, Session, describe_panic};
use crate::files::text;
use crate::git::Provenance;
use crate::hooks::{HookEvent, Hooks, Refusal};
use crate::host::Request;
use crate::journal::Entry;
use crate::policy::{Attempt, Decision, Policy};
use crate::protocol::{ABORTED, Call, CallResult, Message, Object};
use crate::tools::{Access, Context, Output, Tool};

const MAX_SIDE_BY_SIDE: usize = 16;
/// A last bound, for tools that have none of their own.
const MAX_RESULT_CHARS: usize = 1_000_000;

/// The answer to `Request::Approve`.
#[derive(Deserialize)]
#[serde(
    tag = "behavior",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    expecting = "an object such as { behavior: \"allow\" }"
)]
enum Approval {
    Allow { updated_input: Option<Object> },
    Deny { message: Option<String> },
}

impl Session {
    /// A call that the client makes. The model never hears of it.
    pub(super) async fn call_directly(
        &mut self,
        name: String,
        args: Object,
        cancel: &CancellationToken,
    ) -> Outcome {
        self.announce();
        if let (Some(heritage), Some(agent)) =
            (&self.heritage, args.get("agent").and_then(|agent| agent.as_str()))
        {
            heritage.hear(agent);
        }
        let id = format!("direct_{}", uuid::Uuid::new_v4().simple());
        self.run_calls(&[Call { id, name, args, flaw: None, echo: None }], cancel).await;
        if cancel.is_cancelled() { Outcome::Interrupted } else { Outcome::Answered }
    }

    /// Gives every call exactly one result, also when cancelled. Neighbours that may overlap run
    /// side by side, and the rest in the order given.
    pub(super) async fn run_calls(&mut self, calls: &[Call], cancel: &CancellationToken) {
        let calls: Vec<_> = calls
            .iter()
            .map(|written| {
                let mut call = written.clone();
                let offered = self.toolbox.interpret(&mut call, |it| self.outlet.warn(&it));
                Checked { call, written_name: &written.name, tool: offered.map(|it| &*it.tool) }
            })
            .collect();
        for Checked { call, .. } in &calls {
            let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
            self.outlet.say(Message::ToolUse { tool_call_id, tool_name, args: call.args.clone() });
        }
        let road = Road {
            hooks: &self.hooks,
            policy: self.policy,
            outlet: &self.outlet,
            watcher: self.recorder.watcher(),
            context: Context {
                call_id: String::new(),
                workspace: self.workspace.clone(),
                host: self.host.clone(),
                provenance: Provenance {
                    session: self.id.clone(),
                    model: self.models.current().label(),
                    turn: self.turn,
                },
                generation: self.recorder.conversation().history().generation(),
                warn: Arc::new(self.outlet.warner()),
                cancel: cancel.clone(),
            },
        };
        let groups = calls.chunk_by(Checked::may_overlap);
        let groups: Vec<_> = groups.flat_map(|group| group.chunks(MAX_SIDE_BY_SIDE)).collect();
        for group in groups {
            let mut running: FuturesUnordered<_> =
                group.iter().map(|call| road.travel(call)).collect();
            while let Some(arrival) = running.next().await {
                self.recorder.record(Entry::Result(arrival.result.clone()));
                road.report(arrival);
            }
        }
    }
}

/// A call, with its name and arguments as the tool spells them.
struct Checked<'a> {
    call: Call,
    /// The model's own spelling. Some APIs match a result to its call by the name.
    written_name: &'a str,
    /// The error says why the call cannot run.
    tool: Result<&'a dyn Tool, String>,
}

impl Checked<'_> {
    fn access(&self) -> Option<Access> {
        self.tool.as_ref().ok().map(|tool| tool.access(&self.call.args))
    }

    fn may_overlap(&self, next: &Self) -> bool {
        matches!(self.access(), Some(Access::ReadOnly | Access::Concurrent | Access::Delegates))
            && self.access() == next.access()
    }
}

struct Arrival<'a> {
    result: CallResult,
    /// The tool's own name.
    name: &'a str,
    may_have_changed_files: bool,
    /// As hooks and approval left them.
    args: Cow<'a, Object>,
    /// The file that the call changed.
    changed: Option<String>,
}

struct Road<'a> {
    hooks: &'a Hooks,
    policy: Policy,
    outlet: &'a Outlet,
    watcher: Option<Arc<Scribe>>,
    context: Context,
}

impl Road<'_> {
    async fn travel<'c>(&self, checked: &'c Checked<'c>) -> Arrival<'c> {
        let Checked { call, written_name, tool } = checked;
        let mut args = Cow::Borrowed(&call.args);
        let attempt = async { self.attempt(tool.clone()?, call, &mut args).await };
        let attempt = AssertUnwindSafe(attempt).catch_unwind();
        let outcome = tokio::select! {
            // A verdict or result that arrives together with an abort must not win.
            biased;
            () = self.context.cancel.cancelled() => Err(ABORTED.into()),
            outcome = attempt => outcome.unwrap_or_else(|panic| Err(describe_panic(&*panic))),
        };
        let is_error = outcome.is_err();
        let Output { text, images, changed } = outcome.unwrap_or_else(Output::from);
        let masked = self.context.workspace.secrets.mask(&text);
        let content = text::abridge(&masked, MAX_RESULT_CHARS).into_owned();
        let (call_id, name) = (call.id.clone(), written_name.to_string());
        Arrival {
            result: CallResult { call_id, name, content, images, is_error },
            name: &call.name,
            may_have_changed_files: changed.is_some()
                || tool.as_ref().is_ok_and(|tool| tool.may_change_files(&args)),
            args,
            changed,
        }
    }

    async fn attempt(
        &self,
        tool: &dyn Tool,
        call: &Call,
        admitted: &mut Cow<'_, Object>,
    ) -> Result<Output, String> {
        // A hook such as a formatter may still be rewriting the file of an earlier call.
        self.hooks.wait_for_changes().await;
        let span = self.outlet.trace().tool(call);
        let args = self.admit(tool, call).await.inspect_err(|_| span.block())?;
        if args != call.args {
            *admitted = Cow::Owned(args.clone());
        }
        if let Some(watcher) = &self.watcher
            && tool.may_change_files(&args)
        {
            watcher.before_change(&self.context.workspace).await;
        }
        let context = Context { call_id: call.id.clone(), ..self.context.clone() };
        span.finish(tool.call(args, &context).await)
    }

    /// The arguments to run with, if the call may run.
    async fn admit(&self, tool: &dyn Tool, call: &Call) -> Result<Object, String> {
        let name = &call.name;
        let args =
            self.hooks.gate_call(name, call.args.clone()).await.map_err(
                |refusal| match refusal {
                    Refusal::Blocked(reason) => {
                        format!("Tool \"{name}\" blocked by hook: {reason}")
                    }
                    Refusal::Failed(cause) => cause,
                },
            )?;
        let attempt = Attempt {
            access: tool.access(&args),
            requires_confirmation: tool.requires_confirmation(),
            args: &args,
            workspace: &self.context.workspace,
        };
        match self.policy.decide(&attempt) {
            Decision::Allow => Ok(args),
            Decision::Refuse(reason) => Err(format!("Tool \"{name}\" was refused: {reason}")),
            Decision::Ask => match self
                .context
                .host
                .ask_for(Request::Approve { tool: name.clone(), args: args.clone() })
                .await
            {
                Ok(Approval::Allow { updated_input }) => Ok(updated_input.unwrap_or(args)),
                Ok(Approval::Deny { message }) => Err(format!(
                    "Tool \"{name}\" was denied: {}",
                    message.as_deref().unwrap_or("no reason given")
                )),
                Err(cause) => Err(format!("Tool \"{name}\" was not approved: {cause}")),
            },
        }
    }

    fn report(&self, Arrival { result, name, may_have_changed_files, args, changed }: Arrival) {
        let CallResult { call_id, content, is_error, .. } = result;
        let text = content.clone();
        self.outlet.say(Message::ToolResult {
            tool_call_id: call_id,
            tool_name: name.to_owned(),
            content,
            is_error,
        });
        let event = match is_error {
            true => HookEvent::PostToolFailure { tool: name, error: &text },
            false => HookEvent::PostToolUse { tool: name, args: &args, result: &text },
        };
        match may_have_changed_files {
            true => self.hooks.tell_of_change(event),
            false => self.hooks.tell(event),
        }
        if let Some(path) = &changed {
            self.hooks.tell_of_change(HookEvent::FileChanged { tool: name, path });
        }
    }
}
