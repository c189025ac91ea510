//! The agent's and its plugins' hooks: scripts, and handlers that a plugin registered.
//! They run on the host, also when tools are in a sandbox.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::payload::{Standing, payload};
use super::{HookEvent, Verdict};
use crate::agent::HookEntry;
use crate::files::text;
use crate::host::{Host, Request};
use crate::process::{self, Ending, Job, Streams};
use crate::protocol::HookKind;
use crate::workspace::Workspace;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// On top of the size of the input, which a `modify` prints back.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub enum AgentHook {
    Script(Box<HookEntry>),
    Handler { kind: HookKind, index: usize, plugin: String },
}

pub struct AgentHooks {
    hooks: Vec<AgentHook>,
    workspace: Arc<Workspace>,
    host: Arc<dyn Host>,
    warn: Box<dyn Fn(&str) + Send + Sync>,
    standing: Mutex<Standing>,
    /// The last of the events that nobody waits for. Each waits for the one before it.
    queue: Mutex<Option<JoinHandle<()>>>,
    /// Has a receiver for each change whose hooks have not ended.
    pub(super) changing: watch::Sender<()>,
    abandoned: CancellationToken,
}

impl AgentHooks {
    pub fn new(
        hooks: Vec<AgentHook>,
        (session_id, agent_name): (&str, &str),
        workspace: Arc<Workspace>,
        host: Arc<dyn Host>,
        warn: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let standing = Standing {
            session_id: session_id.into(),
            agent_name: agent_name.into(),
            model: String::new(),
            turn: 0,
        };
        Self {
            hooks,
            workspace,
            host,
            warn: Box::new(warn),
            standing: Mutex::new(standing),
            queue: Mutex::default(),
            changing: watch::Sender::new(()),
            abandoned: CancellationToken::new(),
        }
    }

    pub fn note_turn(&self, model: String, turn: u64) {
        let mut standing = self.standing.lock();
        (standing.model, standing.turn) = (model, turn);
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
            AgentHook::Script(entry) => {
                entry.kind == kind && tool.is_none_or(|tool| entry.applies_to(tool))
            }
            AgentHook::Handler { kind: handled, .. } => *handled == kind,
        })
    }

    pub(super) async fn judge(&self, hook: &AgentHook, event: HookEvent<'_>) -> Verdict {
        let input = payload(event, &self.standing.lock());
        let fails_open = event.kind() != HookKind::PreToolUse
            || matches!(hook, AgentHook::Script(entry) if entry.fail_open);
        match self.run(hook, input).await {
            Ok(verdict) => verdict,
            Err(cause) if fails_open => {
                (self.warn)(&cause);
                Verdict::ALLOW
            }
            Err(cause) => Verdict::Block(Some(cause)),
        }
    }

    pub(super) fn tell(self: &Arc<Self>, event: HookEvent<'_>, follows_change: bool) {
        let (kind, tool) = (event.kind(), event.tool().map(str::to_owned));
        if self.handling(kind, tool.as_deref()).next().is_none() {
            return;
        }
        let (this, input) = (self.clone(), payload(event, &self.standing.lock()));
        let change = follows_change.then(|| self.changing.subscribe());
        let mut queue = self.queue.lock();
        let earlier = queue.take();
        *queue = Some(tokio::spawn(async move {
            wait_for(earlier).await;
            for hook in this.handling(kind, tool.as_deref()) {
                if let Some(Err(cause)) =
                    this.abandoned.run_until_cancelled(this.run(hook, input.clone())).await
                {
                    (this.warn)(&cause);
                }
            }
            drop(change);
        }));
    }

    pub(super) async fn settle(&self) {
        let last = self.queue.lock().take();
        wait_for(last).await;
    }

    async fn run(&self, hook: &AgentHook, input: Value) -> Result<Verdict, String> {
        match hook {
            AgentHook::Script(entry) => {
                let failed = |cause| {
                    format!("the {} hook {} failed: {cause}", entry.kind.name(), entry.script)
                };
                self.run_script(entry, &input).await.map_err(failed)
            }
            AgentHook::Handler { kind, index, plugin } => {
                let asked = tokio::time::timeout(
                    TIMEOUT,
                    self.host.ask(Request::PluginHook { index: *index, input }),
                )
                .await;
                let verdict = asked
                    .unwrap_or_else(|_| Err(timed_out(TIMEOUT)))
                    .and_then(|result| Verdict::returned(&result));
                verdict.map_err(|cause| {
                    format!("the {} hook of the plugin {plugin} failed: {cause}", kind.name())
                })
            }
        }
    }

    async fn run_script(&self, entry: &HookEntry, input: &Value) -> Result<Verdict, String> {
        let argv = &entry.launch.as_ref()?.argv;
        let cwd = entry.cwd.as_ref().unwrap_or(&self.workspace.dir);
        let unstarted = |error| format!("{} could not be started: {error}", argv[0]);
        let mut command = process::program(argv, cwd, &self.workspace.env).map_err(unstarted)?;
        command.env("PWD", cwd);
        let (input, timeout) = (input.to_string().into_bytes(), entry.timeout.unwrap_or(TIMEOUT));
        let job = Job {
            command,
            keep: MAX_OUTPUT_BYTES + 2 * input.len(),
            input,
            timeout,
            streams: Streams::Apart,
        };
        let finished = process::run(job, &self.workspace.children).await.map_err(unstarted)?;

        let verdict = Verdict::printed(&text::decode(&finished.stdout.bytes).text);
        let stderr = self
            .workspace
            .secrets
            .mask(&String::from_utf8_lossy(&finished.stderr.bytes))
            .into_owned();
        let complaint = Some(text::one_line(text::tail(&stderr, 500)))
            .filter(|text| !text.is_empty())
            .map(|text| format!(": {text}"))
            .unwrap_or_default();
        match finished.ending {
            _ if matches!(verdict, Ok(Verdict::Block(_))) => verdict,
            Ending::Exited(0) if finished.stdout.truncated => {
                Err("it printed too much for its verdict to be found".into())
            }
            Ending::Exited(0) => verdict,
            Ending::Exited(code) => Err(format!("it exited with code {code}{complaint}")),
            Ending::Signalled(signal) => Err(format!("it was killed by {signal}")),
            Ending::TimedOut => Err(timed_out(timeout)),
        }
    }
}

fn timed_out(limit: Duration) -> String {
    format!("it timed out after {} s", limit.as_secs_f64())
}

/// A task that panicked has nothing more to wait for.
async fn wait_for(task: Option<JoinHandle<()>>) {
    if let Some(task) = task {
        task.await.ok();
    }
}
