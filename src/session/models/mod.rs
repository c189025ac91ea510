//! Gets a whole reply out of the lineup: retries what may succeed later, then falls back.
//! Nothing of a failed attempt enters the history.

mod backoff;
mod lineup;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

pub(super) use lineup::{Lineup, Wanted};

use super::outlet::Outlet;
use super::record::Recorder;
use crate::http::Http;
use crate::journal::Entry;
use crate::model::{Client, Failure, FailureKind, Model, ModelInfo, Progress, Setup};
use crate::protocol::{DeltaKind, History, Message, Part, Reply, StopReason, Subtype, ToolSpec};
use crate::workspace::Workspace;
use backoff::Standing;

/// How long new prompts pass over a model that was given up on.
const REST: Duration = Duration::from_secs(5 * 60);

pub(super) struct Models {
    seats: Vec<Seat>,
    current: usize,
    has_answered: bool,
    /// A hook may yet block or change the text, so none of it streams.
    withholds_text: bool,
    max_retries: Option<u32>,
    setup: Setup,
    http: Http,
    workspace: Arc<Workspace>,
    outlet: Outlet,
}

struct Seat {
    model: Model,
    /// Made at the first request and then kept, since it learns what the server refuses.
    client: Option<Client>,
    /// Less than the catalogue says, once an overflow has shown that.
    window: u64,
    left_at: Option<Instant>,
    /// Given up on for the reply that is being sought.
    is_out: bool,
}

impl Seat {
    fn new(model: Model) -> Self {
        Self {
            window: model.info.context_window,
            model,
            client: None,
            left_at: None,
            is_out: false,
        }
    }
}

pub(super) enum Purpose<'a> {
    /// The session's next reply, streamed to the client.
    Turn(&'a mut Partial),
    /// A request of the engine's own, which the client does not see.
    Aside(&'a Setup, &'a History),
}

/// What has streamed of a reply, for when it is aborted.
#[derive(Default)]
pub(super) struct Partial {
    text: String,
    thinking: String,
}

impl Partial {
    pub fn into_parts(self) -> Vec<Part> {
        if self.text.is_empty() && self.thinking.is_empty() {
            return Vec::new();
        }
        vec![
            Part::Thinking { text: self.thinking, echo: None },
            Part::Text { text: self.text, echo: None },
        ]
    }
}

impl Models {
    pub fn new(
        lineup: Lineup,
        setup: Setup,
        http: Http,
        workspace: Arc<Workspace>,
        outlet: Outlet,
        withholds_text: bool,
    ) -> Self {
        Self {
            seats: lineup.models.into_iter().map(Seat::new).collect(),
            current: 0,
            has_answered: false,
            withholds_text,
            max_retries: lineup.max_retries,
            setup,
            http,
            workspace,
            outlet,
        }
    }

    pub fn replace(&mut self, lineup: Lineup) {
        self.seats = lineup.models.into_iter().map(Seat::new).collect();
        (self.current, self.has_answered) = (0, false);
    }

    pub fn current(&self) -> &ModelInfo {
        let seat = &self.seats[self.current];
        seat.client.as_ref().map_or(&seat.model.info, Client::info)
    }

    pub fn window(&self) -> u64 {
        let seat = &self.seats[self.current];
        seat.client.as_ref().and_then(Client::window).map_or(seat.window, |it| it.min(seat.window))
    }

    pub fn narrow_window(&mut self, tokens: u64) {
        self.seats[self.current].window = self.window().min(tokens);
    }

    pub fn set_tools(&mut self, tools: Arc<[ToolSpec]>) -> &Setup {
        self.setup.tools = tools;
        self.share_setup()
    }

    pub fn set_system(&mut self, system: String) -> &Setup {
        self.setup.system = system.into();
        self.share_setup()
    }

    fn share_setup(&mut self) -> &Setup {
        for client in self.seats.iter_mut().filter_map(|seat| seat.client.as_mut()) {
            client.set_setup(self.setup.clone());
        }
        &self.setup
    }

    /// Between prompts, moves back up to the best model that has had its rest.
    pub fn return_to_preferred(&mut self) {
        let is_rested = |seat: &Seat| seat.left_at.is_none_or(|time| time.elapsed() >= REST);
        if let Some(best) = self.seats[..self.current].iter().position(is_rested) {
            self.switch(best, "it may be back");
        }
    }

    /// Gives every model another chance, for a new reply.
    pub fn forget_failures(&mut self) {
        self.seats.iter_mut().for_each(|seat| seat.is_out = false);
    }

    /// An overflow comes back at once, since the remedy is the caller's.
    pub async fn ask(
        &mut self,
        mut purpose: Purpose<'_>,
        recorder: &mut Recorder,
    ) -> Result<Reply, Failure> {
        let (mut retries, mut raises) = (0, 0);
        let mut aside = None;
        loop {
            let history = recorder.conversation().history();
            let failure = match self.attempt(&mut purpose, &mut aside, history).await {
                Ok(reply) => {
                    self.has_answered = true;
                    let client = aside.as_deref().or(self.seats[self.current].client.as_ref());
                    // A reply with calls stands, and the model is told of the call that was cut.
                    let may_ask_again = reply.stop == StopReason::Length;
                    let Some(limit) =
                        client.and_then(Client::raised_limit).filter(|_| may_ask_again)
                    else {
                        return Ok(reply);
                    };
                    recorder.record(Entry::Spend { origin: reply.origin, usage: reply.usage });
                    raises += 1;
                    let content = format!(
                        "The reply was cut short, so it is requested again with room for {limit} tokens"
                    );
                    self.say_retry(&content, raises, Duration::ZERO);
                    continue;
                }
                Err(failure) => failure,
            };
            if failure.usage.total_tokens > 0 {
                recorder
                    .record(Entry::Spend { origin: self.current().origin(), usage: failure.usage });
            }
            if failure.kind == FailureKind::Resized {
                raises += 1;
                self.say_retry(&failure.message, raises, Duration::ZERO);
                continue;
            }
            let standing = Standing {
                retries,
                has_answered: self.has_answered,
                has_fallback: self.next_seat().is_some(),
                max_retries: self.max_retries,
            };
            if let Some(delay) = standing.delay(&failure.kind) {
                retries += 1;
                let (limit, seconds) = (standing.limit(&failure.kind), delay.as_secs_f64());
                let content = format!("Retry {retries} of {limit} in {seconds:.1} s: {failure}");
                self.say_retry(&content, retries, delay);
                tokio::time::sleep(delay).await;
            } else if !matches!(failure.kind, FailureKind::Overflow) && self.fall_back(&failure) {
                (retries, aside) = (0, None);
            } else {
                return Err(failure);
            }
        }
    }

    /// `aside` keeps the client of a [`Purpose::Aside`] from one attempt to the next.
    async fn attempt(
        &mut self,
        purpose: &mut Purpose<'_>,
        aside: &mut Option<Box<Client>>,
        history: &History,
    ) -> Result<Reply, Failure> {
        let Seat { model, client, .. } = &mut self.seats[self.current];
        let client = client.get_or_insert_with(|| {
            Client::new(model.clone(), self.setup.clone(), &self.http, &self.workspace.env)
                .watched(self.outlet.trace().watch())
        });
        let partial = match purpose {
            Purpose::Aside(setup, history) => {
                let client = aside.get_or_insert_with(|| Box::new(client.fork(setup.clone())));
                return client.reply(history, &mut |_| {}).await;
            }
            Purpose::Turn(partial) => partial,
        };
        let (outlet, withholds_text) = (&self.outlet, self.withholds_text);
        let mut on_progress = |progress: Progress<'_>| match progress {
            Progress::Warning(text) => outlet.warn(text),
            Progress::Delta(DeltaKind::Text, _) if withholds_text => {}
            Progress::Delta(delta_type, piece) => {
                match delta_type {
                    DeltaKind::Text => partial.text.push_str(piece),
                    DeltaKind::Thinking => partial.thinking.push_str(piece),
                }
                outlet.say(Message::Delta { delta_type, content: piece.to_owned() });
            }
        };
        let result = client.reply(history, &mut on_progress).await;
        **partial = Partial::default();
        result
    }

    fn say_retry(&self, content: &str, attempt: u32, delay: Duration) {
        let metadata = json!({ "model": self.current().label(), "attempt": attempt, "delayMs": delay.as_millis() as u64 });
        self.outlet.system(Subtype::Retry, content, Some(metadata));
    }

    /// Down the list first, then round to its top: a model that failed earlier may be back.
    fn next_seat(&self) -> Option<usize> {
        (self.current + 1..self.seats.len())
            .chain(0..self.current)
            .find(|index| !self.seats[*index].is_out)
    }

    /// Gives up on the current model, and says whether there is another.
    pub fn fall_back(&mut self, failure: &Failure) -> bool {
        let seat = &mut self.seats[self.current];
        seat.is_out = true;
        seat.left_at = Some(Instant::now());
        self.next_seat().inspect(|next| self.switch(*next, &failure.message)).is_some()
    }

    fn switch(&mut self, seat: usize, cause: &str) {
        let from = self.current().label();
        self.seats[self.current].client.iter_mut().for_each(Client::release);
        self.current = seat;
        self.outlet.say(lineup::fallback_message(
            &from,
            &self.current().label(),
            &self.outlet.masked(cause),
        ));
    }
}
