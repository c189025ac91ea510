//! The two ends of a session: commands in, events out.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::rewind::{RewindPlan, Rewound, Target};
use crate::agent::Agent;
use crate::folders::Folders;
use crate::mcp::PromptCommand;
use crate::policy::{PermissionMode, PermissionSummary};
use crate::protocol::{CallId, Costs, Effort, Error, Message, Object, Prompt, SessionId};
use crate::sandbox::ActiveSandbox;
use crate::tools::{JobInfo, Jobs};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    /// `echo` repeats it as a `user` message.
    Prompt {
        prompt: Prompt,
        echo: bool,
    },
    /// Makes one tool call, with no model. It passes the same checks as any other.
    Call {
        name: String,
        args: Object,
        /// A session makes the call of one id once.
        #[serde(default)]
        id: Option<CallId>,
    },
    /// Goes on with the last prompt: after a turn limit, a deferred call or a crash.
    Continue,
    /// This, `SetEffort`, `Compact` and `Clear` are answered by an `Event::Answer`.
    SwitchModel(String),
    /// `None` leaves it to the model's default.
    SetEffort(Option<Effort>),
    Compact,
    /// Null leaves plan mode. This and the next two are answered with the permissions in force.
    SetPermissionMode(Option<PermissionMode>),
    ListPermissions,
    /// Takes back each "always" of this workspace.
    ForgetGrants,
    /// The model forgets the conversation so far.
    Clear,
    /// Says `session_start` and the warnings now, rather than at the first prompt.
    Start,
    /// What the session has changed. This and the next three are answered by an `Event::Answer`.
    Diff,
    ListPrompts,
    /// What `Rewind` would do.
    PlanRewind(Target),
    /// With `agreed`, nothing is done unless that is still the plan.
    Rewind {
        target: Target,
        #[serde(default)]
        agreed: Option<Box<RewindPlan>>,
    },
    /// Takes the conversation back to before this prompt, and leaves all files as they are.
    DropPrompts(u32),
    /// Ends the session once the commands before it are done. `error` is the client's own failure.
    End {
        error: Option<String>,
    },
    /// A user message for the model's next request.
    Steer(Prompt),
    /// Acts while another command runs, and each is answered in turn by an `Event::Adjusted`.
    Adjust(Adjustment),
    /// Stops the current prompt. The session goes on.
    Interrupt,
    /// Stops a background command, at once.
    StopJob(usize),
    Abort,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Adjustment {
    /// For the next request.
    Model(String),
    /// For the next request. `None` leaves it to the model's default.
    Effort(Option<Effort>),
    /// For the next call.
    PermissionMode(Option<PermissionMode>),
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", content = "data", rename_all = "camelCase")]
pub enum Event {
    Loaded(Box<Loaded>),
    Inspected(Value),
    /// A line for a person who waits, as for a clone.
    Progress(String),
    /// A line about a call that is still running.
    #[serde(rename_all = "camelCase")]
    CallProgress {
        call_id: CallId,
        text: String,
        /// All the lines since the last of these events. `text` is the start of the last one.
        #[serde(skip)]
        lines: String,
    },
    /// How full the context is, before calls run and after each command.
    Context(ContextUse),
    Answer(Answer),
    /// With the refusal, if there is one.
    Adjusted(Option<Error>),
    /// A command that is answered has failed. The session goes on.
    Refused(Error),
    /// The session waits for a command; this is how the last one went.
    Idle(Outcome),
    Closed,
    #[serde(untagged)]
    Message(Message),
}

#[derive(Debug, Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ContextUse {
    /// The provider's last count, plus an estimate for what came since.
    pub tokens: u64,
    pub window: u64,
}

/// What a command that is not a prompt came to.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SessionAnswer"))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Answer {
    /// It replaces the `model` of `Loaded`.
    Switched {
        model: String,
    },
    Effort {
        effort: Option<Effort>,
    },
    /// `done` is false if there was too little to compact.
    Compacted {
        done: bool,
    },
    Cleared,
    Dropped,
    Permissions(PermissionSummary),
    /// A unified diff, which is empty if no change is recorded.
    Diff {
        text: String,
    },
    Prompts {
        titles: Vec<String>,
        ids: Vec<Option<String>>,
    },
    Plan(RewindPlan),
    Rewound(Rewound),
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loaded {
    pub session_id: SessionId,
    #[serde(skip)]
    pub folders: Folders,
    pub manifest: Value,
    #[serde(skip)]
    pub agent: Arc<Agent>,
    pub model: String,
    /// `model` as it was written, with any address.
    #[serde(skip)]
    pub model_spec: String,
    #[serde(skip)]
    pub effort: Option<Effort>,
    /// Each model whose requests do not go to its provider's usual address, and where they go.
    #[serde(skip)]
    pub addresses: Vec<(String, String)>,
    pub tools: Vec<String>,
    /// The prompts of MCP servers, which are slash commands.
    pub mcp_prompts: Vec<PromptCommand>,
    /// The files that a first run created.
    pub scaffolded: Vec<&'static str>,
    #[serde(skip)]
    pub sandbox: Option<ActiveSandbox>,
    /// The last prompt of a session that goes on, and the last text that answered it.
    #[serde(skip)]
    pub last_exchange: Option<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Ready,
    Answered,
    Blocked,
    TurnLimit,
    /// A call waits for approval.
    Deferred,
    Failed,
    Interrupted,
}

/// Called on the engine's thread, so it must not block.
pub type Sink = Arc<dyn Fn(Event) + Send + Sync>;

/// Dropping it aborts the session.
pub struct Handle {
    queue: UnboundedSender<(Command, CancellationToken)>,
    adjustments: UnboundedSender<Adjustment>,
    /// The token of the command sent last.
    current: Mutex<CancellationToken>,
    shared: Arc<Shared>,
}

/// What the client reaches while a command runs.
#[derive(Default)]
pub(super) struct Shared {
    pub abort: CancellationToken,
    pub costs: Arc<Mutex<Costs>>,
    pub jobs: Arc<Jobs>,
    steering: Mutex<Vec<Prompt>>,
}

pub(super) struct Inbox {
    queue: UnboundedReceiver<(Command, CancellationToken)>,
    pub adjustments: Option<UnboundedReceiver<Adjustment>>,
    pub shared: Arc<Shared>,
}

impl Handle {
    /// A sub-agent adds to its parent's costs.
    pub(super) fn new(inherited: Option<Arc<Mutex<Costs>>>) -> (Self, Inbox) {
        let costs =
            Costs { start_time: jiff::Timestamp::now().as_millisecond(), ..Costs::default() };
        let costs = inherited.unwrap_or_else(|| Arc::new(Mutex::new(costs)));
        let shared = Arc::new(Shared { costs, ..Shared::default() });
        let (sender, receiver) = unbounded_channel();
        let (adjustments, to_adjust) = unbounded_channel();
        let handle =
            Self { queue: sender, adjustments, current: Mutex::default(), shared: shared.clone() };
        (handle, Inbox { queue: receiver, adjustments: Some(to_adjust), shared })
    }

    /// Steering, interrupts and aborts act at once; the rest waits its turn.
    pub fn send(&self, command: Command) {
        match command {
            Command::Abort => self.shared.abort.cancel(),
            Command::Interrupt => self.current.lock().cancel(),
            Command::StopJob(id) => self.shared.jobs.stop(id),
            Command::Steer(text) => self.shared.steering.lock().push(text),
            Command::Adjust(change) => drop(self.adjustments.send(change)),
            queued => {
                let cancel = self.shared.abort.child_token();
                if !matches!(queued, Command::End { .. }) {
                    *self.current.lock() = cancel.clone();
                }
                // A session that has closed has no use for it.
                self.queue.send((queued, cancel)).ok();
            }
        }
    }

    /// Takes back the steering that came too late for the last prompt.
    pub fn take_steering(&self) -> Vec<String> {
        self.shared.steering.lock().drain(..).map(|prompt| prompt.content).collect()
    }

    pub fn jobs(&self) -> Vec<JobInfo> {
        self.shared.jobs.list()
    }

    pub fn costs(&self) -> Costs {
        self.shared.costs.lock().clone()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.shared.abort.cancel();
    }
}

impl Inbox {
    /// `None` once the session is aborted.
    pub async fn next(&mut self) -> Option<(Command, CancellationToken)> {
        self.shared.abort.run_until_cancelled(self.queue.recv()).await?
    }

    pub fn take_steering(&self) -> Vec<Prompt> {
        std::mem::take(&mut self.shared.steering.lock())
    }
}
