//! The client that sends one conversation to one model.

mod interface;
mod pause;
mod plan;
mod probe;
mod sender;
#[cfg(test)]
mod tests;
mod window;

use super::failure::Failure;
use super::info::ModelInfo;
use super::reply_builder::Listener;
use super::resolve::Model;
use super::setup::Setup;
use super::truncation::TruncationDetector;
use super::wire::StreamError;
use crate::env::Env;
use crate::http::{Http, Watch};
use crate::protocol::{History, Reply};
use async_trait::async_trait;
use plan::{EncodedHistory, RequestPlan};
use sender::Sender;

pub use interface::{ModelClient, OnProgress};

/// How many times a rejected request is adjusted and resent. Each rejected tool uses one attempt.
const MAX_ADAPTATIONS: usize = 40;

/// An adjusted plan that the server has not accepted yet.
type Trial = (RequestPlan, Option<EncodedHistory>);

/// Caches the encoded history and encodes only new items, until [`History::generation`] changes.
/// Also remembers which fields, tools and images the server has rejected.
pub struct Client {
    plan: RequestPlan,
    encoded: Option<EncodedHistory>,
    /// The generation and the length of the history that was last sent.
    seen: (u64, usize),
    raised_limit: Option<u64>,
    known_window: window::KnownWindow,
    detector: TruncationDetector,
    sender: Sender,
}

impl Client {
    /// Cheap, and does no I/O.
    pub fn new(model: Model, setup: Setup, http: &Http, env: &Env) -> Self {
        Self::with_plan(RequestPlan::new(model, setup), Sender::new(http, env))
    }

    fn with_plan(plan: RequestPlan, sender: Sender) -> Self {
        let (known_window, detector) = Default::default();
        Self {
            plan,
            encoded: None,
            seen: (0, 0),
            raised_limit: None,
            known_window,
            detector,
            sender,
        }
    }

    /// `watch` observes model requests, but not requests for credentials.
    pub fn watched(mut self, watch: Option<Watch>) -> Self {
        self.sender.watch = watch;
        self
    }

    async fn prepare(&mut self, history: &History) {
        let now = (history.generation(), history.items().len());
        let (generation, length) = std::mem::replace(&mut self.seen, now);
        if generation != now.0 || length > now.1 {
            self.encoded = None;
            self.plan.forget_history();
        }
        let RequestPlan { images, model, params, .. } = &mut self.plan;
        params.warnings.extend(images.prepare(history.items(), model).await);
    }

    /// Sends the request. While the server's error shows what to change, adjusts the request and
    /// sends it again. The adjustments are kept only if they lead to a reply.
    async fn send_with_adaptations(
        &mut self,
        history: &History,
        on: Listener<'_>,
    ) -> Result<Reply, Failure> {
        let mut trial: Option<Trial> = None;
        let mut first_api_failure = None;
        let mut adaptations = 0;
        loop {
            let (plan, encoded) = match &mut trial {
                Some((plan, encoded)) => (&*plan, encoded),
                None => (&self.plan, &mut self.encoded),
            };
            let error = match self.sender.send(plan, plan.body(history, encoded), on).await {
                Err(StreamError::Api(error)) => error,
                Err(StreamError::Failed(failure)) => return Err(failure),
                Ok((reply, hit_output_limit)) => {
                    self.accept(trial, &reply, hit_output_limit);
                    return Ok(reply);
                }
            };
            adaptations += 1;
            let next = plan.adapted(&error, history).filter(|_| adaptations <= MAX_ADAPTATIONS);
            let Some(next) = next else {
                // If both APIs were rejected, prefer the error that mentions the model. The other
                // is usually a plain 404.
                let says_less = error.is_wrong_api() && !error.contains_any(&["model"]);
                let first = first_api_failure.filter(|_| says_less);
                return Err(first.unwrap_or_else(|| error.into_failure(&plan.model)));
            };
            if next.model.api != plan.model.api {
                first_api_failure = Some(error.into_failure(&plan.model));
            }
            trial = Some((next, None));
        }
    }

    fn accept(&mut self, trial: Option<Trial>, reply: &Reply, hit_output_limit: bool) {
        let planned_limit = self.plan.params.max_tokens;
        if let Some(accepted) = trial {
            (self.plan, self.encoded) = accepted;
        }
        let RequestPlan { images, model, params, .. } = &mut self.plan;
        images.accept();
        params.warnings.clear();
        model.other_api = None;
        // If the server has just made us change the limit, it would refuse a higher one.
        let may_rise = hit_output_limit && params.max_tokens == planned_limit;
        self.raised_limit = may_rise.then(|| params.raise_limit(&reply.usage, model)).flatten();
        if self.raised_limit.is_some() {
            self.encoded = None;
        }
    }
}

#[async_trait]
impl ModelClient for Client {
    fn fork(&self, setup: Setup) -> Box<dyn ModelClient> {
        let mut plan = self.plan.clone();
        plan.forget_history();
        plan.set_setup(setup);
        let Sender { http, env, watch, .. } = &self.sender;
        let fork = Self::with_plan(plan, Sender::new(http, env)).watched(watch.clone());
        Box::new(Self { known_window: self.known_window.clone(), ..fork })
    }

    fn set_setup(&mut self, setup: Setup) {
        self.plan.set_setup(setup);
        (self.encoded, self.detector) = Default::default();
    }

    fn release(&mut self) {
        self.encoded = None;
    }

    fn info(&self) -> &ModelInfo {
        &self.plan.model.info
    }

    fn raised_limit(&self) -> Option<u64> {
        self.raised_limit
    }

    async fn reply(
        &mut self,
        history: &History,
        on: &mut OnProgress<'_>,
    ) -> Result<Reply, Failure> {
        self.prepare(history).await;
        let result = match self.fit_window(history).await {
            Ok(()) => self.send_until_finished(history, on).await,
            Err(failure) => Err(failure),
        };
        self.check_window(result, history).map_err(|failure| {
            let message = format!("{}: {failure}", self.info().label());
            self.sender.mask(Failure { message, ..failure })
        })
    }

    fn window(&self) -> Option<u64> {
        self.known_window.ollama.map(|window| window.max).or(self.known_window.cap)
    }
}
