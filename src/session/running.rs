//! An open session: takes its client's commands one at a time, and then closes.

use std::collections::BTreeMap;
use std::fs::File;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::adjust::{self, Adjusted};
use super::approval::Approval;
use super::changes::stores;
use super::context::SessionContext;
use super::handle::{Command, ContextUse, Event, Inbox, Outcome};
use super::lifecycle::Lifecycle;
use super::models::Models;
use super::output::Structured;
use super::panic::describe_panic;
use super::record::Recorder;
use super::subfolder_notes::SubfolderNotes;
use super::system_prompt::SystemPrompt;
use super::tools::Tools;
use crate::git::Provenance;
use crate::hooks::Refusal;
use crate::journal::Entry;
use crate::protocol::{Call, CallId, Error, ErrorKind, HookEvent, Object, Result, Subtype};

/// After an abort, how long the hooks of the session's end may take.
const END_HOOKS_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Session {
    pub context: Arc<SessionContext>,
    pub lifecycle: Lifecycle,
    pub recorder: Recorder,
    pub models: Models,
    pub tools: Tools,
    pub system_prompt: SystemPrompt,
    pub subfolder_notes: SubfolderNotes,
    pub output: Option<Structured>,
    /// The client's answers for deferred calls, until they are used.
    pub answers: BTreeMap<CallId, Approval>,
    pub adjusted: Arc<Mutex<Adjusted>>,
    /// Keeps the user from being deleted meanwhile.
    pub _user_lock: Option<File>,
}

impl Session {
    pub async fn run(mut self: Box<Self>, inbox: &mut Inbox) {
        self.note_turn();
        let (context, adjusted) = (self.context.clone(), self.adjusted.clone());
        let served = tokio::select! {
            // A change that was sent before a prompt applies to it.
            biased;
            () = adjust::serve(inbox.adjustments.take(), &context, &adjusted) => Ok(()),
            served = AssertUnwindSafe(self.serve(inbox)).catch_unwind() => served,
        };
        if let Err(panic) = served {
            self.fail(ErrorKind::Internal.error(describe_panic(&*panic)));
        }
        Box::pin(self.close(&inbox.shared.abort)).await;
    }

    async fn serve(&mut self, inbox: &mut Inbox) {
        if self.gate(HookEvent::SessionStart, "Session", &inbox.shared.abort).await.is_err() {
            return;
        }
        self.context.events.event(Event::Idle(Outcome::Ready));
        while let Some((command, cancel)) = inbox.next().await {
            let mut outcome = match command {
                Command::Prompt { prompt, echo } => self.prompt(prompt, echo, inbox, &cancel).await,
                Command::Call { name, args, id } => {
                    self.call_directly(name, args, id, &cancel).await
                }
                Command::Continue => self.go_on(inbox, &cancel).await,
                Command::Start => {
                    self.lifecycle.start(&self.context);
                    Outcome::Ready
                }
                Command::End { error } => {
                    if let Some(cause) = error {
                        self.fail(cause.into());
                    }
                    return;
                }
                control => self.control(control, &cancel).await,
            };
            if let Some(changes) = self.recorder.own_changes() {
                changes.end_prompt().await;
            }
            if let Err(error) = self.context.save().await
                && outcome != Outcome::Failed
            {
                outcome = self.fail(error);
            }
            if self.context.services.store.as_ref().is_some_and(|store| store.is_fenced()) {
                return;
            }
            self.report_context();
            self.context.events.event(Event::Idle(outcome));
        }
    }

    pub async fn refresh_tools(&mut self) {
        let history = self.recorder.conversation().history();
        if let Some(specs) = self.tools.refresh(&self.context, history).await {
            self.models.change_setup(|it| it.tools = specs);
        }
    }

    pub fn take_adjustments(&mut self) {
        let Adjusted { models, effort, has_new_mode } = std::mem::take(&mut *self.adjusted.lock());
        if let Some(chain) = models {
            self.switch_model(chain);
        }
        if let Some(effort) = effort {
            self.models.change_setup(|it| it.constraints.effort = effort);
        }
        if has_new_mode {
            self.models.change_setup(|it| it.web_search = self.context.check_web_search());
            self.tell_of_plan_mode();
        }
    }

    /// A call that the client makes. The model is never told of it.
    async fn call_directly(
        &mut self,
        name: String,
        args: Object,
        id: Option<CallId>,
        cancel: &CancellationToken,
    ) -> Outcome {
        self.lifecycle.start(&self.context);
        if let Some(agent) = args.get("agent").and_then(|agent| agent.as_str()) {
            self.tools.note_user_text(agent);
        }
        let may_be_known = id.is_some();
        let id = id.unwrap_or_else(|| format!("direct_{}", uuid::Uuid::new_v4().simple()).into());
        let call = Call { id, name, args, flaw: None, echo: None };
        if may_be_known && self.repeat_result(&call).await {
            return Outcome::Answered;
        }
        match self.run_calls(&[call], cancel).await {
            _ if cancel.is_cancelled() => Outcome::Interrupted,
            true => Outcome::Deferred,
            false => Outcome::Answered,
        }
    }

    pub fn report_context(&mut self) {
        let tokens = self.models.gauge.tokens(self.recorder.conversation().history());
        let used = ContextUse { tokens, window: self.models.window() };
        self.context.events.event(Event::Context(used));
    }

    /// Asks the hooks about a session or a prompt, and reports a refusal.
    pub async fn gate(
        &mut self,
        event: HookEvent<'_>,
        what: &str,
        cancel: &CancellationToken,
    ) -> Result<(), Outcome> {
        let judged = cancel.run_until_cancelled(self.context.hooks.gate(event)).await;
        self.passed(judged, what)
    }

    /// `judged` is `None` if the wait was cancelled.
    pub fn passed<T>(
        &mut self,
        judged: Option<Result<T, Refusal>>,
        what: &str,
    ) -> Result<T, Outcome> {
        match judged.ok_or(Outcome::Interrupted)? {
            Ok(passed) => return Ok(passed),
            Err(Refusal::Failed(cause)) => drop(self.fail(ErrorKind::Blocked.error(cause))),
            Err(Refusal::Blocked(reason)) => {
                self.lifecycle.note_failure(ErrorKind::Blocked);
                let content = format!("{what} blocked by hook: {reason}");
                self.context.events.system(Subtype::HookBlocked, &content, None);
            }
        }
        Err(Outcome::Blocked)
    }

    pub fn provenance(&self) -> Provenance {
        let (session, model) = (self.context.id.clone(), self.models.current().label());
        Provenance { session, model, turn: self.recorder.turn }
    }

    /// Tells the hooks and the sandbox which model and turn the session is at.
    pub fn note_turn(&self) {
        let SessionContext { site, hooks, .. } = &*self.context;
        if let Some(place) = site.sandbox.as_ref().filter(|_| !self.context.is_sub_agent()) {
            place.note_turn(|| self.provenance());
        }
        if let Some(hooks) = &hooks.agent {
            hooks.note_turn(self.models.current().label(), self.recorder.turn);
        }
    }

    /// Records and reports the error.
    pub fn fail(&mut self, error: Error) -> Outcome {
        self.lifecycle.note_failure(error.kind);
        self.recorder.record(Entry::Error { message: self.context.events.describe(&error) });
        self.context.events.error(&error, None);
        if error.kind == ErrorKind::TurnLimit { Outcome::TurnLimit } else { Outcome::Failed }
    }

    /// Every ending comes through here.
    async fn close(&mut self, abort: &CancellationToken) {
        let context = self.context.clone();
        let SessionContext { hooks, site, events, .. } = &*context;
        if abort.is_cancelled() && !self.lifecycle.has_reply() {
            self.lifecycle.note_prompt();
        }
        if !self.lifecycle.is_refused() {
            self.lifecycle.start(&context);
        }
        hooks.tell(HookEvent::SessionEnd);
        let cut_short = async {
            abort.cancelled().await;
            tokio::time::sleep(END_HOOKS_TIMEOUT).await;
        };
        tokio::select! {
            () = hooks.settle() => {}
            () = cut_short => hooks.agent.iter().for_each(|hooks| hooks.abandon()),
        }
        self.tools.close().await;
        if !context.is_sub_agent() {
            site.outside.refreshes.finish().await;
            match site.workspace.close().await {
                Ok(warnings) => warnings.iter().for_each(|warning| events.warn(warning)),
                Err(error) => drop(self.fail(error)),
            }
            if let Some(changes) = self.recorder.own_changes() {
                changes.end_session().await;
            }
            context.note_changed_files();
            let has_failed =
                context.services.store.as_ref().is_some_and(|store| store.has_failed());
            match context.save().await {
                Ok(()) => self.push().await,
                Err(error) if !has_failed => drop(self.fail(error)),
                Err(_) => {}
            }
        }
        self.recorder.record(Entry::End);
        self.lifecycle.end(&context, &self.recorder.costs());
    }

    /// The end of repo mode.
    async fn push(&mut self) {
        let context = self.context.clone();
        let SessionContext { settings, site, agent, events, .. } = &*context;
        let Some(repo) = &settings.clone else { return };
        let holds_log = agent.compliance.audit_logging
            && site.home.state.path().starts_with(&repo.checkout.dir);
        let secrets = Some(&site.workspace.secrets);
        if let Err(error) = repo.deliver(self.provenance(), secrets, holds_log, events).await {
            self.fail(error);
        }
        if let Some(name) = site.folders.workspace_name().filter(|_| repo.is_disposable()) {
            // If it stays, it is pruned like any store that is no longer used.
            stores::of_workspace(&site.folders, Some(&name), &site.workspace.env).delete().ok();
        }
    }
}
