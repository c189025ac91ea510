//! The one road of every tool call: schema, hooks, policy, snapshot, run, mask, truncate, journal, emit.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::changes::{ChangeRecorder, Recording};
use super::outlet::Outlet;
use super::{Outcome, Session, approval, describe_panic};
use crate::files::text;
use crate::git::Provenance;
use crate::hooks::{HookEvent, Hooks, Passed, Refusal};
use crate::journal::Entry;
use crate::policy::{Attempt, Decision, Policy};
use crate::protocol::{ABORTED, Call, CallResult, Message, Object};
use crate::tools::{Access, Context, Output, Plan, Tool, check_secrets};

const MAX_SIDE_BY_SIDE: usize = 16;
/// A last bound, for tools that have none of their own.
const MAX_RESULT_CHARS: usize = 1_000_000;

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
        cancel.run_until_cancelled(self.workspace.refresh_secrets()).await;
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
                seen: self.recorder.conversation().seen_files().clone(),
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
                road.report(arrival).await;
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
    hooks: &'a Arc<Hooks>,
    policy: Policy,
    outlet: &'a Outlet,
    watcher: Option<Arc<ChangeRecorder>>,
    context: Context,
}

impl Road<'_> {
    async fn travel<'c>(&self, checked: &'c Checked<'c>) -> Arrival<'c> {
        let Checked { call, written_name, tool } = checked;
        let mut args = Cow::Borrowed(&call.args);
        let attempt = async {
            let outcome = self.attempt(tool.clone()?, call, &mut args).await;
            self.context.workspace.refresh_secrets().await;
            outcome
        };
        let attempt = AssertUnwindSafe(attempt).catch_unwind();
        let outcome = tokio::select! {
            // A verdict or result that arrives together with an abort must not win.
            biased;
            () = self.context.cancel.cancelled() => Err(ABORTED.into()),
            outcome = attempt => outcome.unwrap_or_else(|panic| Err(describe_panic(&*panic))),
        };
        let is_error = outcome.is_err();
        let Output { text, images, changed, change, version } =
            outcome.unwrap_or_else(Output::from);
        let masked = self.context.workspace.secrets.mask(&text);
        let content = text::abridge(&masked, MAX_RESULT_CHARS).into_owned();
        let (call_id, name) = (call.id.clone(), written_name.to_string());
        let (change, file) = (change.map(Box::new), version.map(Box::new));
        Arrival {
            result: CallResult { call_id, name, content, images, is_error, change, file },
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
        let context = Context { call_id: call.id.clone(), ..self.context.clone() };
        let (args, plan) = self.admit(tool, call, &context).await.inspect_err(|_| span.block())?;
        if args != call.args {
            *admitted = Cow::Owned(args.clone());
        }
        let recording =
            self.record_if(tool.may_change_files(&args) && !tool.names_its_files()).await;
        let outcome = span.finish(match plan {
            Some(plan) => plan.apply(&context).await,
            None => tool.call(args, &context).await,
        });
        if let Some(recording) = recording {
            recording.end().await;
        }
        outcome
    }

    /// Takes a snapshot before something that could change any file.
    async fn record_if(&self, is_needed: bool) -> Option<Recording> {
        let is_needed = is_needed && !self.context.workspace.is_remote();
        Some(self.watcher.as_ref().filter(|_| is_needed)?.begin_command().await)
    }

    /// The arguments to run with, if the call may run, and the change that an approver was shown.
    async fn admit(
        &self,
        tool: &dyn Tool,
        call: &Call,
        context: &Context,
    ) -> Result<(Object, Option<Plan>), String> {
        let name = &call.name;
        check_secrets(tool, &call.args, &context.workspace)?;
        let judged = self.hooks.gate_call(name, call.args.clone()).await;
        let Passed { args, ask } = judged.map_err(|refusal| match refusal {
            Refusal::Blocked(reason) => format!("Tool \"{name}\" blocked by hook: {reason}"),
            Refusal::Failed(cause) => cause,
        })?;
        let decision = self.policy.decide(&Attempt {
            access: tool.access(&args),
            requires_confirmation: tool.requires_confirmation() || ask.is_some(),
            args: &args,
            workspace: &context.workspace,
        });
        if let Some(reason) = ask.filter(|_| decision != Decision::Allow) {
            self.outlet.warn(&format!("A hook wants {name} approved: {reason}"));
        }
        match decision {
            Decision::Allow => Ok((args, None)),
            Decision::Refuse(reason) => Err(format!("Tool \"{name}\" was refused: {reason}")),
            Decision::Ask => approval::ask(tool, args, context).await,
        }
    }

    async fn report(&self, arrival: Arrival<'_>) {
        let Arrival { result, name, may_have_changed_files, args, changed } = arrival;
        let CallResult { call_id, content, is_error, change, .. } = result;
        let text = content.clone();
        self.outlet.say(Message::ToolResult {
            tool_call_id: call_id,
            tool_name: name.to_owned(),
            content,
            is_error,
            change,
        });
        let ended = match is_error {
            true => HookEvent::PostToolFailure { tool: name, args: &args, error: &text },
            false => HookEvent::PostToolUse { tool: name, args: &args, result: &text },
        };
        if !may_have_changed_files {
            return self.hooks.tell(ended);
        }
        let changed = changed.as_deref().map(|path| HookEvent::FileChanged { tool: name, path });
        let events = [ended].into_iter().chain(changed);
        // What a formatter makes of the file is part of the session's work.
        let runs_script = events.clone().any(|event| self.hooks.runs_script(event));
        let recording = self.context.cancel.run_until_cancelled(self.record_if(runs_script)).await;
        events.for_each(|event| self.hooks.tell_of_change(event));
        if let Some(recording) = recording.flatten() {
            let hooks = self.hooks.clone();
            tokio::spawn(async move {
                hooks.wait_for_changes().await;
                recording.end().await;
            });
        }
    }
}
