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
use crate::protocol::{ABORTED, Call, CallResult, Flaw, Message, Object};
use crate::tools::{self, Access, Context, Output, Tool, Toolbox};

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
        for call in calls {
            let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
            self.outlet.say(Message::ToolUse { tool_call_id, tool_name, args: call.args.clone() });
        }
        let road = Road {
            toolbox: &self.toolbox,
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
                cancel: cancel.clone(),
            },
        };
        let groups = calls.chunk_by(|first, second| road.may_overlap(first, second));
        for group in groups.flat_map(|group| group.chunks(MAX_SIDE_BY_SIDE)) {
            let mut running: FuturesUnordered<_> =
                group.iter().map(|call| road.travel(call)).collect();
            while let Some(arrival) = running.next().await {
                self.recorder.record(Entry::Result(arrival.result.clone()));
                road.report(arrival);
            }
        }
    }
}

struct Arrival<'a> {
    result: CallResult,
    /// As hooks and approval left them.
    args: Cow<'a, Object>,
    /// The file that the call changed.
    changed: Option<String>,
}

struct Road<'a> {
    toolbox: &'a Toolbox,
    hooks: &'a Hooks,
    policy: Policy,
    outlet: &'a Outlet,
    watcher: Option<Arc<Scribe>>,
    context: Context,
}

impl Road<'_> {
    fn may_overlap(&self, first: &Call, second: &Call) -> bool {
        let access = |call: &Call| {
            self.toolbox.find(&call.name).map(|offered| offered.tool.access(&call.args))
        };
        matches!(access(first), Some(Access::ReadOnly | Access::Concurrent | Access::Delegates))
            && access(first) == access(second)
    }

    async fn travel<'c>(&self, call: &'c Call) -> Arrival<'c> {
        let mut args = Cow::Borrowed(&call.args);
        let attempt = AssertUnwindSafe(self.attempt(call, &mut args)).catch_unwind();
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
        let (call_id, name) = (call.id.clone(), call.name.clone());
        Arrival { result: CallResult { call_id, name, content, images, is_error }, args, changed }
    }

    async fn attempt(&self, call: &Call, admitted: &mut Cow<'_, Object>) -> Result<Output, String> {
        let name = &call.name;
        let offered = self.toolbox.find(name).ok_or_else(|| format!("Tool {name} not found"))?;
        match &call.flaw {
            None => offered.check(&call.args, |warning| self.outlet.warn(&warning))?,
            Some(Flaw::CutOff) => {
                let advice = "the arguments were cut off, so it was not run. Make the call smaller, for example by writing a file in parts.";
                return Err(tools::invalid_arguments(name, advice));
            }
            Some(Flaw::NotAnObject(cause)) => {
                return Err(tools::invalid_arguments(
                    name,
                    format!("the arguments are not a JSON object ({cause})"),
                ));
            }
        }
        let span = self.outlet.trace().tool(call);
        let args = self.admit(&*offered.tool, call).await.inspect_err(|_| span.block())?;
        if args != call.args {
            *admitted = Cow::Owned(args.clone());
        }
        if let Some(watcher) = &self.watcher
            && offered.tool.may_change_files(&args)
        {
            watcher.before_change(&self.context.workspace).await;
        }
        let context = Context { call_id: call.id.clone(), ..self.context.clone() };
        span.finish(offered.tool.call(args, &context).await)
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

    fn report(&self, Arrival { result, args, changed }: Arrival) {
        let CallResult { call_id, name, content, is_error, .. } = result;
        let text = content.clone();
        self.outlet.say(Message::ToolResult {
            tool_call_id: call_id,
            tool_name: name.clone(),
            content,
            is_error,
        });
        self.hooks.tell(match is_error {
            true => HookEvent::PostToolFailure { tool: &name, error: &text },
            false => HookEvent::PostToolUse { tool: &name, args: &args, result: &text },
        });
        if let Some(path) = &changed {
            self.hooks.tell(HookEvent::FileChanged { tool: &name, path });
        }
    }
}
