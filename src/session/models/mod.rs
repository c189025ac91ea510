//! Gets a whole reply out of the chain of models: retries what may succeed later, then falls back.
//! Nothing of a failed attempt enters the history.

mod backoff;
mod chain;
mod client;
mod gauge;
mod request_settings;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) use chain::ModelChain;
pub use client::ModelProvider;
pub(super) use request_settings::RequestSettings;

use super::context::SessionContext;
use super::record::Recorder;
use crate::journal::Entry;
use crate::model::{Failure, FailureKind, Model, ModelClient, ModelInfo, Progress, Setup};
use crate::protocol::{
    Constraints, DeltaKind, Details, History, Message, Part, Reply, StopReason, Subtype,
};
use backoff::RetryState;
use gauge::Gauge;

/// How long new prompts pass over a model that was given up on.
const REST: Duration = Duration::from_secs(5 * 60);

pub(super) struct Models {
    candidates: Vec<Candidate>,
    current: usize,
    has_answered: bool,
    max_retries: Option<u32>,
    setup: Setup,
    pub gauge: Gauge,
    context: Arc<SessionContext>,
}

struct Candidate {
    model: Model,
    /// Made at the first request and then kept, since it learns what the server refuses.
    client: Option<Box<dyn ModelClient>>,
    /// Less than the catalogue says, once an overflow has shown that.
    window: u64,
    left_at: Option<Instant>,
    /// Given up on for the reply that is being sought.
    is_out: bool,
}

impl Candidate {
    fn new(model: Model) -> Self {
        let window = model.info.context_window;
        Self { model, client: None, window, left_at: None, is_out: false }
    }
}

pub(super) enum Request<'a> {
    /// The session's next reply, streamed to the client.
    Turn(&'a mut Partial),
    /// A request of the engine's own, which the client does not see.
    Internal(&'a Setup, &'a History),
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
    pub fn new(models: ModelChain, setup: Setup, context: Arc<SessionContext>) -> Self {
        Self {
            candidates: models.models.into_iter().map(Candidate::new).collect(),
            current: 0,
            has_answered: false,
            max_retries: models.max_retries,
            gauge: Gauge::new(&setup),
            setup,
            context,
        }
    }

    pub fn replace(&mut self, models: ModelChain) {
        self.candidates = models.models.into_iter().map(Candidate::new).collect();
        (self.current, self.has_answered) = (0, false);
    }

    pub fn current(&self) -> &ModelInfo {
        let candidate = &self.candidates[self.current];
        candidate.client.as_ref().map_or(&candidate.model.info, |it| it.info())
    }

    /// The setup for a request of the engine's own. It has no tools, and none of the constraints
    /// that would cut a reply short or make it slow.
    pub fn internal_setup(&self, system: &str) -> Setup {
        let sampling = self.setup.constraints.clone();
        let constraints =
            Constraints { max_tokens: None, stop_sequences: None, effort: None, ..sampling };
        Setup {
            system: system.into(),
            tools: Arc::new([]),
            constraints,
            web_search: false,
            ..self.setup.clone()
        }
    }

    pub fn window(&self) -> u64 {
        let candidate = &self.candidates[self.current];
        let shown = candidate.client.as_ref().and_then(|it| it.window());
        shown.map_or(candidate.window, |it| it.min(candidate.window))
    }

    pub fn narrow_window(&mut self, tokens: u64) {
        self.candidates[self.current].window = self.window().min(tokens);
    }

    /// Changes what later requests are sent besides the conversation.
    pub fn change_setup(&mut self, change: impl FnOnce(&mut Setup)) {
        change(&mut self.setup);
        for client in self.candidates.iter_mut().filter_map(|candidate| candidate.client.as_mut()) {
            client.set_setup(self.setup.clone());
        }
        self.gauge.refit(&self.setup);
    }

    /// Between prompts, moves back up to the best model that has had its rest.
    pub fn return_to_preferred(&mut self) {
        let is_rested =
            |candidate: &Candidate| candidate.left_at.is_none_or(|time| time.elapsed() >= REST);
        if let Some(best) = self.candidates[..self.current].iter().position(is_rested) {
            self.switch(best, "it may be back");
        }
    }

    /// Gives every model another chance, for a new reply.
    pub fn forget_failures(&mut self) {
        self.candidates.iter_mut().for_each(|candidate| candidate.is_out = false);
    }

    /// An overflow comes back at once, since the remedy is the caller's.
    pub async fn ask(
        &mut self,
        mut request: Request<'_>,
        recorder: &mut Recorder,
    ) -> Result<Reply, Failure> {
        recorder.note_setup(&self.setup);
        let (mut retries, mut raises) = (0, 0);
        let mut internal = None;
        loop {
            let history = recorder.conversation().history();
            let failure = match self.attempt(&mut request, &mut internal, history).await {
                Ok(reply) => {
                    self.has_answered = true;
                    let client =
                        internal.as_deref().or(self.candidates[self.current].client.as_deref());
                    // A reply with calls stands, and the model is told of the call that was cut.
                    let may_ask_again = reply.stop == StopReason::Length;
                    let Some(limit) =
                        client.and_then(|it| it.raised_limit()).filter(|_| may_ask_again)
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
            let retry_state = RetryState {
                retries,
                has_answered: self.has_answered,
                has_fallback: self.next_candidate().is_some(),
                max_retries: self.max_retries,
            };
            if let Some(delay) = retry_state.delay(&failure.kind) {
                retries += 1;
                let (limit, seconds) = (retry_state.limit(&failure.kind), delay.as_secs_f64());
                let content = format!("Retry {retries} of {limit} in {seconds:.1} s: {failure}");
                self.say_retry(&content, retries, delay);
                tokio::time::sleep(delay).await;
            } else if !matches!(failure.kind, FailureKind::Overflow) && self.fall_back(&failure) {
                (retries, internal) = (0, None);
            } else {
                return Err(failure);
            }
        }
    }

    /// `internal` keeps the client of a [`Request::Internal`] from one attempt to the next.
    async fn attempt(
        &mut self,
        request: &mut Request<'_>,
        internal: &mut Option<Box<dyn ModelClient>>,
        history: &History,
    ) -> Result<Reply, Failure> {
        let Candidate { model, client, .. } = &mut self.candidates[self.current];
        let SessionContext { services, site, events, hooks, .. } = &*self.context;
        let client = client.get_or_insert_with(|| {
            services.models.connect(model, self.setup.clone(), &site.workspace.env, events.trace())
        });
        let partial = match request {
            Request::Internal(setup, history) => {
                let client = internal.get_or_insert_with(|| client.fork(setup.clone()));
                return client.reply(history, &mut |_| {}).await;
            }
            Request::Turn(partial) => partial,
        };
        // A hook may yet block or change the text, so none of it streams.
        let withholds_text = hooks.judges_responses();
        let mut on_progress = |progress: Progress<'_>| match progress {
            Progress::Warning(text) => events.warn(text),
            Progress::Delta(DeltaKind::Text, _) if withholds_text => {}
            Progress::Delta(delta_type, piece) => {
                match delta_type {
                    DeltaKind::Text => partial.text.push_str(piece),
                    DeltaKind::Thinking => partial.thinking.push_str(piece),
                }
                events.say(Message::Delta { delta_type, content: piece.to_owned() });
            }
        };
        let result = client.reply(history, &mut on_progress).await;
        **partial = Partial::default();
        result
    }

    pub fn say_retry(&self, content: &str, attempt: u32, delay: Duration) {
        let (model, delay_ms) = (self.current().label(), delay.as_millis() as u64);
        let details = Details::Retry { model, attempt, delay_ms };
        self.context.events.system(Subtype::Retry, content, Some(details));
    }

    /// Down the list first, then round to its top: a model that failed earlier may be back.
    fn next_candidate(&self) -> Option<usize> {
        (self.current + 1..self.candidates.len())
            .chain(0..self.current)
            .find(|index| !self.candidates[*index].is_out)
    }

    /// Gives up on the current model, and says whether there is another.
    pub fn fall_back(&mut self, failure: &Failure) -> bool {
        let candidate = &mut self.candidates[self.current];
        candidate.is_out = true;
        candidate.left_at = Some(Instant::now());
        self.next_candidate().inspect(|next| self.switch(*next, &failure.message)).is_some()
    }

    fn switch(&mut self, candidate: usize, cause: &str) {
        let from = self.current().label();
        self.candidates[self.current].client.iter_mut().for_each(|it| it.release());
        self.current = candidate;
        let (to, events) = (self.current().label(), &self.context.events);
        events.say(chain::fallback_message(&from, &to, &events.masked(cause)));
    }
}
