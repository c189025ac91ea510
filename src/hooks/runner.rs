//! The agent's and its plugins' hooks: scripts, and handlers that a plugin registered.
//! They run on the host, also when tools are in a sandbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::claude_code::{self, HookMessages};
use super::original::{self, Original};
use super::payload::{HookSessionInfo, payload};
use super::script::{self, MAX_MESSAGE_CHARS, TIMEOUT, timed_out};
use super::verdict::NO_REASON;
use super::{Feedback, Verdict};
use crate::agent::HookEntry;
use crate::files::{self, text};
use crate::host::{Host, Request};
use crate::protocol::{ErrorContext, HookEvent, HookKind, Result};
use crate::workspace::Workspace;

#[derive(Clone)]
pub enum AgentHook {
    Script(Box<HookEntry>),
    Handler { kind: HookKind, index: usize, plugin: String },
}

impl AgentHook {
    fn claude_code_entry(&self) -> Option<&HookEntry> {
        match self {
            Self::Script(entry) if entry.is_claude_code => Some(entry),
            _ => None,
        }
    }
}

pub struct AgentHooks {
    hooks: Vec<AgentHook>,
    workspace: Arc<Workspace>,
    host: Arc<dyn Host>,
    warn: Box<dyn Fn(&str) + Send + Sync>,
    session_info: Mutex<HookSessionInfo>,
    /// The task of the latest background event. Each task awaits the previous one, which keeps them
    /// in order.
    queue: Mutex<Option<JoinHandle<()>>>,
    abandoned: CancellationToken,
    has_reported_change: AtomicBool,
}

impl AgentHooks {
    pub fn new(
        hooks: Vec<AgentHook>,
        session_info: HookSessionInfo,
        workspace: Arc<Workspace>,
        host: Arc<dyn Host>,
        warn: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self {
            hooks,
            workspace,
            host,
            warn: Box::new(warn),
            session_info: Mutex::new(session_info),
            queue: Mutex::default(),
            abandoned: CancellationToken::new(),
            has_reported_change: AtomicBool::new(false),
        }
    }

    pub fn note_turn(&self, model: String, turn: u64) {
        let mut session_info = self.session_info.lock();
        (session_info.model, session_info.turn) = (model, turn);
    }

    /// Stops the hooks that are still running or waiting.
    pub fn abandon(&self) {
        self.abandoned.cancel();
    }

    pub(super) fn handling<'a>(
        &'a self,
        kind: HookKind,
        tool: Option<&str>,
    ) -> impl Iterator<Item = &'a AgentHook> {
        self.hooks.iter().filter(move |hook| match hook {
            AgentHook::Script(entry) if entry.is_claude_code && kind == HookKind::SessionStart => {
                entry.kind == kind && entry.scope.includes(self.session_info.lock().source())
            }
            AgentHook::Script(entry) => {
                entry.kind == kind && tool.is_none_or(|tool| entry.scope.includes(tool))
            }
            AgentHook::Handler { kind: handled, .. } => *handled == kind,
        })
    }

    pub(super) async fn verdict_on(
        &self,
        hook: &AgentHook,
        event: HookEvent<'_>,
        feedback: &Feedback,
    ) -> Verdict {
        let fails_open = event.kind() != HookKind::PreToolUse
            || matches!(hook, AgentHook::Script(entry) if entry.fail_open);
        match self.run(hook, self.input(hook, event), feedback).await {
            Ok(Verdict::Pass(mut changes)) => {
                if let Some(tool) = event.tool().filter(|_| hook.claude_code_entry().is_some()) {
                    let translate =
                        |input| claude_code::from_tool_input(tool, input, &self.workspace);
                    changes.args = changes.args.map(translate);
                }
                Verdict::Pass(changes)
            }
            Ok(refusal) => refusal,
            Err(cause) if fails_open => {
                (self.warn)(&cause.message);
                Verdict::ALLOW
            }
            Err(cause) => Verdict::Block(Some(cause.message)),
        }
    }

    /// `change` is held until the hooks have finished.
    pub(super) fn tell(
        self: &Arc<Self>,
        event: HookEvent<'_>,
        change: Option<watch::Receiver<()>>,
        feedback: &Feedback,
    ) {
        let (kind, tool) = (event.kind(), event.tool().map(str::to_owned));
        let hooks = || self.handling(kind, event.tool());
        let inputs: Vec<_> = hooks().map(|hook| self.input(hook, event)).collect();
        if inputs.is_empty() {
            return;
        }
        let (this, feedback) = (self.clone(), feedback.clone());
        let may_reply = hooks().any(|hook| hook.claude_code_entry().is_some());
        let pending = may_reply.then(|| feedback.pending.subscribe());
        let mut queue = self.queue.lock();
        let earlier = queue.take();
        *queue = Some(tokio::spawn(async move {
            wait_for(earlier).await;
            for (hook, input) in this.handling(kind, tool.as_deref()).zip(inputs) {
                let ran =
                    this.abandoned.run_until_cancelled(this.run(hook, input, &feedback)).await;
                match (ran, hook.claude_code_entry()) {
                    (Some(Err(cause)), _) => (this.warn)(&cause.message),
                    // The call has already run, so pass the hook's reason to the model.
                    (Some(Ok(Verdict::Block(Some(reason)))), Some(entry)) => {
                        this.note_for_model(entry, &reason, &feedback);
                    }
                    (Some(Ok(Verdict::Stop(reason))), Some(_)) => {
                        feedback.stop(reason.unwrap_or_else(|| NO_REASON.into()));
                    }
                    _ => {}
                }
            }
            drop((change, pending));
        }));
    }

    fn input(&self, hook: &AgentHook, event: HookEvent<'_>) -> Value {
        let session_info = self.session_info.lock();
        let mut input = payload(event, &session_info);
        if let Some(entry) = hook.claude_code_entry() {
            claude_code::extend_payload(&mut input, event, entry, &session_info, &self.workspace);
        }
        input
    }

    fn note_for_model(&self, entry: &HookEntry, message: &str, feedback: &Feedback) {
        let masked = self.workspace.secrets.mask(message);
        let message = text::abridge(&masked, MAX_MESSAGE_CHARS);
        feedback.note(format!("A {} hook says:\n{message}", entry.kind.name()));
    }

    pub(super) async fn settle(&self) {
        let last = self.queue.lock().take();
        wait_for(last).await;
    }

    async fn run(&self, hook: &AgentHook, input: Value, feedback: &Feedback) -> Result<Verdict> {
        match hook {
            AgentHook::Script(entry) => {
                let ran = self.run_script(entry, &input, feedback).await;
                ran.context(format!("the {} hook {} failed", entry.kind.name(), entry.script))
            }
            AgentHook::Handler { kind, index, plugin } => {
                let asked = self.host.ask(Request::PluginHook { index: *index, input });
                let answer = tokio::time::timeout(TIMEOUT, asked).await;
                answer
                    .unwrap_or_else(|_| Err(timed_out(TIMEOUT)))
                    .and_then(|result| Verdict::returned(&result))
                    .context(format!("the {} hook of the plugin {plugin} failed", kind.name()))
            }
        }
    }

    async fn run_script(
        &self,
        entry: &HookEntry,
        input: &Value,
        feedback: &Feedback,
    ) -> Result<Verdict> {
        let launch = entry.launch.clone()?;
        let original = if entry.kind.is_guard() {
            let code = entry.code.clone();
            match files::off_thread(move || original::restore(launch, &code)).await {
                Ok(original) => original,
                // Block instead of failing, since `fail_open` would let a failure through.
                Err(cause) => return Ok(Verdict::Block(Some(cause.message))),
            }
        } else {
            Original { argv: launch.argv, copies: Vec::new() }
        };
        if !original.copies.is_empty() && !self.has_reported_change.swap(true, Ordering::Relaxed) {
            let script = &entry.script;
            (self.warn)(&format!(
                "The guard {script} has changed. This session keeps the old one."
            ));
        }
        let (verdict, HookMessages { for_model, for_user }) =
            script::run(entry, &original.argv, input, &self.workspace).await?;
        for_user.iter().for_each(|message| (self.warn)(text::head(message, MAX_MESSAGE_CHARS)));
        if let Some(message) = for_model.filter(|_| !verdict.refuses() || !entry.kind.is_guard()) {
            self.note_for_model(entry, &message, feedback);
        }
        Ok(verdict)
    }
}

/// Waits for the task, ignoring a panic in it.
async fn wait_for(task: Option<JoinHandle<()>>) {
    if let Some(task) = task {
        task.await.ok();
    }
}
