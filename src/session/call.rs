//! Every tool call takes these steps: schema, hooks, policy, snapshot, run, mask, truncate, journal,
//! emit.

use std::borrow::Cow;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::approval::{self, Approval, Waited};
use super::changes::{ChangeRecorder, Recording};
use super::context::SessionContext;
use super::events::EventSink;
use super::handle::Event;
use super::journal_writer::JournalWriter;
use super::panic::describe_panic;
use super::running::Session;
use super::test_run::RecordedCall;
use crate::files::text;
use crate::hooks::{Passed, Refusal};
use crate::journal::Entry;
use crate::policy::{Approver, Attempt, Decision, is_read_only_command};
use crate::protocol::{
    ABORTED, Call, CallId, CallResult, ErrorKind, Hint, HookEvent, Message, Object, PendingCall,
    Result,
};
use crate::tools::{Access, Context, Output, Plan, Tool, Toolbox, check_secrets};

const MAX_SIDE_BY_SIDE: usize = 16;
const MAX_PROGRESS_CHARS: usize = 200;
/// A last bound, for tools that have none of their own.
const MAX_RESULT_CHARS: usize = 1_000_000;

impl Session {
    /// Gives every call exactly one result, also when cancelled, unless it is deferred. Neighbours
    /// that may overlap run side by side, and the rest in the order given. Says whether any was deferred.
    pub async fn run_calls(&mut self, calls: &[Call], cancel: &CancellationToken) -> bool {
        let provenance = self.provenance();
        let conversation = self.recorder.conversation();
        let waited =
            conversation.pending().into_iter().map(|PendingCall { tool_call_id: id, .. }| {
                let (answer, change) = (self.answers.remove(&id), conversation.shown_change(&id));
                (id, Waited { answer, change })
            });
        let (waited, mut has_deferred) = (waited.collect(), false);
        let Self { context: session, recorder, tools, .. } = self;
        let SessionContext { events, site, .. } = &**session;
        let calls: Vec<_> =
            calls.iter().map(|call| Checked::new(call, &tools.toolbox, events)).collect();
        cancel.run_until_cancelled(site.workspace.refresh_secrets()).await;
        for Checked { call, .. } in &calls {
            let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
            events.say(Message::ToolUse { tool_call_id, tool_name, args: call.args.clone() });
        }
        let (reporter, policy) = (events.clone(), session.policy.clone());
        let runner = CallRunner {
            session,
            waited,
            journal: recorder.journal.clone(),
            changes: recorder.changes.clone(),
            context: Context {
                call_id: CallId::default(),
                workspace: site.workspace.clone(),
                home: site.home.clone(),
                host: session.services.host.clone(),
                editor: session.services.editor.clone(),
                provenance,
                generation: recorder.conversation().history().generation(),
                seen: recorder.conversation().seen_files().clone(),
                is_hidden: Arc::new(move |path| policy.hides(path)),
                may_reach_private_network: false,
                warn: Arc::new(events.warner()),
                on_progress: Arc::new(move |call_id, text| {
                    let (call_id, lines) = (call_id.to_owned(), reporter.masked(text));
                    if let Some(last) = lines.lines().rfind(|line| !line.trim().is_empty()) {
                        let text = text::head(last, MAX_PROGRESS_CHARS).to_owned();
                        reporter.event(Event::CallProgress { call_id, text, lines });
                    }
                }),
                cancel: cancel.clone(),
            },
        };
        let groups = calls.chunk_by(Checked::may_overlap);
        let groups: Vec<_> = groups.flat_map(|group| group.chunks(MAX_SIDE_BY_SIDE)).collect();
        for group in groups {
            let mut running: FuturesUnordered<_> =
                group.iter().map(|call| runner.run(call)).collect();
            while let Some(finished) = running.next().await {
                if finished.is_deferred {
                    recorder.note_asked(finished.result.call_id);
                    has_deferred = true;
                    continue;
                }
                recorder.record(Entry::Result(finished.result.clone()));
                if finished.may_have_changed_files {
                    session.note_changed_files();
                }
                runner.report(finished).await;
            }
        }
        has_deferred
    }
}

/// A call, with its name and arguments as the tool spells them.
struct Checked<'a> {
    call: Call,
    /// The model's own spelling. Some APIs match a result to its call by the name.
    written_name: &'a str,
    /// The error says why the call cannot run.
    tool: Result<&'a dyn Tool>,
}

impl<'a> Checked<'a> {
    fn new(written: &'a Call, toolbox: &'a Toolbox, events: &EventSink) -> Self {
        let mut call = written.clone();
        let offered = toolbox.resolve_call(&mut call, |it| events.warn(&it));
        Self { call, written_name: &written.name, tool: offered.map(|it| &*it.tool) }
    }

    fn access(&self) -> Option<Access> {
        self.tool.as_ref().ok().map(|tool| tool.access(&self.call.args))
    }

    fn may_overlap(&self, next: &Self) -> bool {
        matches!(self.access(), Some(Access::ReadOnly | Access::Concurrent | Access::Delegates))
            && self.access() == next.access()
    }
}

struct FinishedCall<'a> {
    result: CallResult,
    /// The tool's own name.
    name: &'a str,
    may_have_changed_files: bool,
    /// Then `result` does not count.
    is_deferred: bool,
    /// As hooks and approval left them.
    args: Cow<'a, Object>,
    /// The file that the call changed.
    changed: Option<String>,
}

struct CallRunner<'a> {
    session: &'a SessionContext,
    waited: HashMap<CallId, Waited>,
    journal: Option<Arc<JournalWriter>>,
    changes: Option<Arc<ChangeRecorder>>,
    context: Context,
}

impl CallRunner<'_> {
    async fn run<'c>(&self, checked: &'c Checked<'c>) -> FinishedCall<'c> {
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
            outcome = attempt => outcome.unwrap_or_else(|panic| Err(describe_panic(&*panic).into())),
        };
        let is_error = outcome.is_err();
        let can_wait = self.journal.is_some() && !self.session.is_sub_agent();
        let is_deferred =
            can_wait && outcome.as_ref().is_err_and(|it| it.kind == ErrorKind::Deferred);
        let Output { text, images, changed, change, version } =
            outcome.unwrap_or_else(|error| error.message.into());
        let masked = self.context.workspace.secrets.mask(&text);
        let content = text::abridge(&masked, MAX_RESULT_CHARS).into_owned();
        let (call_id, name) = (call.id.clone(), written_name.to_string());
        let (change, file) = (change.map(Box::new), version.map(Box::new));
        FinishedCall {
            result: CallResult { call_id, name, content, images, is_error, change, file },
            name: &call.name,
            is_deferred,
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
    ) -> Result<Output> {
        // A hook such as a formatter may still be rewriting the file of an earlier call.
        self.session.hooks.wait_for_changes().await;
        let span = self.session.events.trace().tool(call);
        let mut context = Context { call_id: call.id.clone(), ..self.context.clone() };
        let (args, plan) =
            self.admit(tool, call, &mut context).await.inspect_err(|_| span.block())?;
        let changed = (args != call.args).then(|| args.clone());
        if let Some(changed) = &changed {
            *admitted = Cow::Owned(changed.clone());
        }
        if let Some(test) = self.session.settings.test_run() {
            if let Some(outcome) = test.intercept(tool, &args) {
                return span.finish(outcome.map(Output::from));
            }
            if tool.reaches_outside() {
                context.workspace = self.session.site.outside.clone();
            }
        }
        let needs_snapshot = tool.may_change_files(&args)
            && !tool.records_own_changes()
            && !(tool.is_shell() && is_read_only_command(&args, &context.workspace));
        let recording = self.record_if(needs_snapshot).await;
        self.note(&Entry::Started { call_id: call.id.clone(), args: changed });
        // Whoever takes the session over must know of a call that is not safe to make twice. A
        // user's memory reaches the store together with the call's result.
        let is_atomic =
            call.name == "memory" && tool.records_own_changes() && context.home.user.is_some();
        if tool.access(&args) != Access::ReadOnly && !is_atomic {
            self.session.save().await?;
        }
        let outcome = span.finish(match plan {
            Some(plan) => plan.apply(&context).await,
            None => tool.call(args, &context).await,
        });
        if let Some(recording) = recording {
            recording.end().await;
        }
        outcome
    }

    /// For an entry that does not change the conversation.
    fn note(&self, entry: &Entry) {
        self.journal.iter().for_each(|journal| journal.append(entry));
    }

    /// Takes a snapshot before something that could change any file.
    async fn record_if(&self, is_needed: bool) -> Option<Recording> {
        let is_needed = is_needed && !self.context.workspace.is_remote();
        Some(self.changes.as_ref().filter(|_| is_needed)?.begin_command().await)
    }

    /// The arguments to run with, if the call may run, and the change that an approver was shown.
    async fn admit(
        &self,
        tool: &dyn Tool,
        call: &Call,
        context: &mut Context,
    ) -> Result<(Object, Option<Plan>)> {
        let name = &call.name;
        check_secrets(tool, &call.args, context)?;
        let judged = self.session.hooks.gate_call(name, call.args.clone()).await;
        let Passed { args, ask } = judged.map_err(|refusal| match refusal {
            Refusal::Blocked(reason) => format!("Tool \"{name}\" blocked by hook: {reason}"),
            Refusal::Failed(cause) => cause,
        })?;
        let mut attempt = Attempt {
            access: tool.access(&args),
            tool: name,
            requires_confirmation: tool.requires_confirmation(),
            is_asked_by_hook: ask.is_some(),
            is_shell: tool.is_shell(),
            is_sandboxed: self.session.site.sandbox.is_some(),
            args: &args,
            workspace: &self.context.workspace,
        };
        let mut decision = self.session.policy.decide(&attempt);
        // A test stands for a user who says yes, except to this machine and its network.
        let test = self.session.settings.test_run();
        if test.is_some() && matches!(decision, Decision::Ask(_)) {
            decision = Decision::Allow;
        }
        // Even a look-up of a name sends data out, so it waits for the first decision.
        if decision == Decision::Allow
            && test.is_none_or(|test| test.lets_out(tool))
            && tool.reaches_private_network(&args).await
        {
            (attempt.requires_confirmation, context.may_reach_private_network) = (true, true);
            decision = self.session.policy.decide(&attempt);
            if let (Some(test), Decision::Ask(_)) = (test, &decision) {
                let cause = "a private address needs an allow rule in agent.yaml";
                test.note(format!("A call of {name} was refused: {cause}."));
                decision = Decision::Refuse(cause.into(), None);
            }
        }
        // A call that was held for approval stays so, whatever options the session is resumed with.
        let mut waited = self.waited.get(&call.id).cloned();
        let is_only_unapproved = !matches!(decision, Decision::Refuse(_, None | Some(Hint::Trust)));
        if let Some(Waited { answer, .. }) = waited.as_mut().filter(|_| is_only_unapproved) {
            let has_approver = self.session.settings.options.approver != Approver::Nobody;
            *answer = answer.take().or((!has_approver).then_some(Approval::Defer));
            if !matches!(decision, Decision::Ask(_)) {
                decision = Decision::Ask(None);
            }
        }
        context.may_reach_private_network |= matches!(decision, Decision::Ask(_));
        if let Some(reason) = ask.filter(|_| decision != Decision::Allow) {
            self.session.events.warn(&format!("A hook wants {name} approved: {reason}"));
        }
        match decision {
            Decision::Allow => Ok((args, None)),
            Decision::Refuse(reason, hint) => {
                let refusal = format!("Tool \"{name}\" was refused: {reason}");
                let hinted = hint.map(|hint| self.session.events.hinted(&refusal, hint));
                Err(hinted.unwrap_or(refusal).into())
            }
            Decision::Ask(grant) => {
                let note = |entry: &Entry| self.note(entry);
                approval::ask(tool, args, grant, waited, note, &self.session.policy, context).await
            }
        }
    }

    async fn report(&self, finished: FinishedCall<'_>) {
        let FinishedCall { result, name, may_have_changed_files, args, changed, .. } = finished;
        let CallResult { call_id, content, is_error, change, .. } = result;
        let text = content.clone();
        if let Some(test) = self.session.settings.test_run() {
            let call = RecordedCall { name: name.into(), args: args.as_ref().clone(), is_error };
            test.record.lock().calls.push(call);
        }
        let (tool_call_id, tool_name) = (call_id, name.to_owned());
        self.session.events.say(Message::ToolResult {
            tool_call_id,
            tool_name,
            content,
            is_error,
            change,
        });
        let ended = match is_error {
            true => HookEvent::PostToolFailure { tool: name, args: &args, error: &text },
            false => HookEvent::PostToolUse { tool: name, args: &args, result: &text },
        };
        if !may_have_changed_files {
            return self.session.hooks.tell(ended);
        }
        let changed = changed.as_deref().map(|path| HookEvent::FileChanged { tool: name, path });
        let events = [ended].into_iter().chain(changed);
        // What a formatter makes of the file is part of the session's work.
        let runs_script = events.clone().any(|event| self.session.hooks.runs_script(event));
        let recording = self.context.cancel.run_until_cancelled(self.record_if(runs_script)).await;
        events.for_each(|event| self.session.hooks.tell_of_change(event));
        if let Some(recording) = recording.flatten() {
            let hooks = self.session.hooks.clone();
            tokio::spawn(async move {
                hooks.wait_for_changes().await;
                recording.end().await;
            });
        }
    }
}
