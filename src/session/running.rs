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
use super::servers::Servers;
use super::subfolder_notes::SubfolderNotes;
use super::system_prompt::SystemPrompt;
use super::tools::Tools;
use crate::git::Provenance;
use crate::hooks::{HookEvent, Refusal};
use crate::journal::Entry;
use crate::policy::PermissionMode;
use crate::protocol::{
    Call, CallId, Error, ErrorContext, ErrorKind, History, Item, Message, Object, Prompt, Result,
    Subtype, check_message_size,
};

/// After an abort, how long the hooks of the session's end may take.
const END_HOOKS_TIMEOUT: Duration = Duration::from_secs(2);

/// What the model is told when plan mode ends, and when it starts.
const PLAN_NOTES: [&str; 2] = [
    "[Plan mode is over, so you may make changes.]",
    "[Plan mode is on: change nothing. Look around, and if the request needs changes, answer with a plan.]",
];

const JOBS_ENDED: &str = "[The background jobs from before have all ended.]";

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
            self.recorder.end_prompt().await;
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

    async fn prompt(
        &mut self,
        prompt: Prompt,
        echo: bool,
        inbox: &Inbox,
        cancel: &CancellationToken,
    ) -> Outcome {
        let context = self.context.clone();
        let workspace = &context.site.workspace;
        match prompt.id.as_ref().and_then(|id| self.recorder.conversation().is_current_message(id))
        {
            Some(true) => return self.go_on(inbox, cancel).await,
            Some(false) => {
                let cause = "The session has had a prompt of that id, and others since";
                return self.fail(ErrorKind::Usage.error(cause));
            }
            None => self.lifecycle.note_prompt(),
        }
        if let Err(outcome) = self.check_answers() {
            return outcome;
        }
        if let Err(cause) = check_message_size(&prompt.content, &prompt.images) {
            return self.fail(ErrorKind::Usage.error(cause));
        }
        if echo {
            context.events.say(Message::User(prompt.clone()));
        }
        if prompt.content.trim().is_empty() && prompt.images.is_empty() {
            return self.fail(ErrorKind::Usage.error("The prompt is empty"));
        }
        let asked = HookEvent::PreQuery { prompt: &prompt.content };
        if let Err(outcome) = self.gate(asked, "Query", cancel).await {
            return outcome;
        }
        self.tools.note_user_text(&prompt.content);
        let prompt = match cancel.run_until_cancelled(Box::pin(self.expand(prompt))).await {
            Some(Ok(prompt)) => prompt,
            Some(Err(error)) => return self.fail(error),
            None => return Outcome::Interrupted,
        };
        if self.recorder.turn > 0 {
            cancel.run_until_cancelled(workspace.refresh_secrets()).await;
        }
        self.lifecycle.start(&context);
        self.run_answered(cancel).await;
        self.recorder.note_commit(&context.site);
        self.recorder.record(Entry::Prompt(prompt));
        if !self.lifecycle.has_reply() && tells_of_jobs(self.recorder.conversation().history()) {
            self.recorder.remind(JOBS_ENDED);
        }
        if let Some(news) =
            self.system_prompt.environment.as_mut().and_then(|it| it.news(workspace))
        {
            self.recorder.remind(news);
        }
        self.tell_of_plan_mode();
        if self.tools.toolbox.relist() {
            self.models.change_setup(|it| it.tools = self.tools.toolbox.specs());
        }
        self.models.return_to_preferred();
        self.answer(inbox, cancel).await
    }

    /// The prompt with a skill, a project's command or a server's prompt at its start replaced by
    /// its text.
    async fn expand(&mut self, mut prompt: Prompt) -> Result<Prompt> {
        let context = self.context.clone();
        let SessionContext { agent, site, .. } = &*context;
        for command in &agent.commands {
            if let Some(arguments) = command.arguments_in(&prompt.content) {
                return Ok(Prompt { content: command.expand(arguments)?, ..prompt });
            }
        }
        if prompt.content.trim_start().starts_with('/') {
            self.refresh_tools().await;
            let prompts = self.tools.servers.as_ref().map(Servers::prompts).unwrap_or_default();
            for served in &prompts {
                if let Some(arguments) = served.command.arguments_in(&prompt.content) {
                    let Prompt { content, images, .. } =
                        served.expand(arguments, &site.outside).await?;
                    prompt.images.extend(images);
                    check_message_size(&content, &prompt.images).kind(ErrorKind::Usage)?;
                    return Ok(Prompt { content, ..prompt });
                }
            }
            prompts.iter().try_for_each(|it| it.command.refuse_near_miss(&prompt.content))?;
        }
        let workspace = &site.workspace;
        let expanded = agent.library.expand(prompt.content, |file| workspace.check_host_read(file));
        // A sandbox on another machine has its own copy of a skill's folder.
        Ok(Prompt { content: workspace.as_reached(&expanded.kind(ErrorKind::NotFound)?), ..prompt })
    }

    pub async fn refresh_tools(&mut self) {
        let history = self.recorder.conversation().history();
        if let Some(specs) = self.tools.refresh(&self.context, history).await {
            self.models.change_setup(|it| it.tools = specs);
        }
    }

    fn tell_of_plan_mode(&mut self) {
        let context = &self.context;
        let is_planning = context.policy.mode() == PermissionMode::Plan && !context.is_sub_agent();
        let past = self.recorder.conversation().history().items().iter().rev();
        let mut notes = past.filter_map(|item| match item {
            Item::Prompt(Prompt { content, .. }) => PLAN_NOTES.iter().position(|it| it == content),
            _ => None,
        });
        if (notes.next() == Some(1)) != is_planning {
            self.recorder.remind(PLAN_NOTES[usize::from(is_planning)]);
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
            self.recorder.end_session().await;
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

/// Whether a job was started, and the model has not been told since that all have ended.
fn tells_of_jobs(history: &History) -> bool {
    let is_start = |call: &Call| call.args.get("background").is_some_and(|it| *it == true);
    let last = history.items().iter().rev().find_map(|item| match item {
        Item::Prompt(prompt) if prompt.content == JOBS_ENDED => Some(false),
        Item::Reply(reply) if reply.calls().any(is_start) => Some(true),
        _ => None,
    });
    last == Some(true)
}
