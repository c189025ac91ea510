//! The two ends of a session: commands in, events out.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::Target;
use crate::agent::Agent;
use crate::protocol::{Costs, Message, Object, Prompt};
use crate::sandbox::Place;
use crate::workspace::Version;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    /// `echo` repeats it as a `user` message.
    Prompt {
        prompt: Prompt,
        echo: bool,
    },
    /// Makes one tool call, with no model. It takes the same road as any other.
    Call {
        name: String,
        args: Object,
    },
    /// Goes on after a turn limit.
    Continue,
    /// Each of these three is answered by a `Report`.
    SwitchModel(String),
    Compact,
    /// The model forgets the conversation so far.
    Clear,
    /// Says `session_start` and the warnings now, rather than at the first prompt.
    Start,
    /// What the session has changed. It and the next three answer with one `Event::Report`.
    Diff,
    ListPrompts,
    /// What `Rewind` would do.
    PlanRewind(Target),
    Rewind(Target),
    /// Ends the session once the commands before it are done. `error` is the client's own failure.
    End {
        error: Option<String>,
    },
    /// A user message for the model's next request.
    Steer(String),
    /// Stops the current prompt. The session goes on.
    Interrupt,
    Abort,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", content = "data", rename_all = "camelCase")]
pub enum Event {
    Loaded(Loaded),
    Inspected(Value),
    /// A line for a person who waits, as for a clone.
    Progress(String),
    /// Updates these two fields of `Loaded`.
    Switched {
        model: String,
        unpriced: Vec<String>,
    },
    /// Text that is ready to show.
    Report(Result<String, String>),
    /// The session waits for a command; this is how the last one went.
    Idle(Outcome),
    Closed,
    #[serde(untagged)]
    Message(Message),
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loaded {
    pub session_id: String,
    #[serde(skip)]
    pub dir: PathBuf,
    pub manifest: Value,
    #[serde(skip)]
    pub agent: Arc<Agent>,
    pub model: String,
    /// Each model whose requests do not go to its provider's usual address, and where they go.
    #[serde(skip)]
    pub addresses: Vec<(String, String)>,
    pub tools: Vec<String>,
    /// The files that a first run created.
    pub scaffolded: Vec<&'static str>,
    /// The models in use whose price is not known, so that their cost counts as 0.
    pub unpriced: Vec<String>,
    #[serde(skip)]
    pub sandbox: Option<Place>,
    #[serde(skip)]
    pub version: Option<Version>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Ready,
    Answered,
    Blocked,
    TurnLimit,
    Failed,
    Interrupted,
}

/// Called on the engine's thread, so it must not block.
pub type Sink = Arc<dyn Fn(Event) + Send + Sync>;

/// Dropping it aborts the session.
pub struct Handle {
    queue: UnboundedSender<(Command, CancellationToken)>,
    /// The token of the command sent last.
    current: Mutex<CancellationToken>,
    shared: Arc<Shared>,
}

struct Shared {
    abort: CancellationToken,
    steering: Mutex<Vec<String>>,
    costs: Arc<Mutex<Costs>>,
}

pub(super) struct Inbox {
    queue: UnboundedReceiver<(Command, CancellationToken)>,
    shared: Arc<Shared>,
}

impl Handle {
    /// A sub-agent adds to its parent's costs.
    pub(super) fn new(inherited: Option<Arc<Mutex<Costs>>>) -> (Self, Inbox) {
        let costs =
            Costs { start_time: jiff::Timestamp::now().as_millisecond(), ..Costs::default() };
        let shared = Arc::new(Shared {
            abort: CancellationToken::new(),
            steering: Mutex::default(),
            costs: inherited.unwrap_or_else(|| Arc::new(Mutex::new(costs))),
        });
        let (sender, receiver) = unbounded_channel();
        let handle = Self { queue: sender, current: Mutex::default(), shared: shared.clone() };
        (handle, Inbox { queue: receiver, shared })
    }

    /// Steering, interrupts and aborts act at once; the rest waits its turn.
    pub fn send(&self, command: Command) {
        match command {
            Command::Abort => self.shared.abort.cancel(),
            Command::Interrupt => self.current.lock().cancel(),
            Command::Steer(text) => self.shared.steering.lock().push(text),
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
        std::mem::take(&mut self.shared.steering.lock())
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

    pub fn abort(&self) -> &CancellationToken {
        &self.shared.abort
    }

    pub fn costs(&self) -> Arc<Mutex<Costs>> {
        self.shared.costs.clone()
    }

    pub fn has_steering(&self) -> bool {
        !self.shared.steering.lock().is_empty()
    }

    pub fn take_steering(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.steering.lock())
    }
}
