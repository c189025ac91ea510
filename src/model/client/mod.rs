//! One model serving one conversation.

mod plan;
mod sender;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;

use super::cut_prompt::Detector;
use super::draft::Listener;
use super::failure::Failure;
use super::info::ModelInfo;
use super::resolve::Model;
use crate::env::Env;
use crate::http::{Http, Watch};
use crate::protocol::{Constraints, DeltaKind, History, Reply, ToolSpec};
use plan::{Encoded, Plan};
use sender::{Outcome, Sender};

/// How often one request is changed and sent again. Each refused tool takes one of these.
const MAX_ADAPTATIONS: usize = 40;

/// What every request of a conversation starts with.
#[derive(Clone)]
pub struct Setup {
    pub session_id: String,
    pub system: Arc<str>,
    pub tools: Arc<[ToolSpec]>,
    pub constraints: Constraints,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress<'a> {
    /// Never empty.
    Delta(DeltaKind, &'a str),
    /// Given once for each client.
    Warning(&'a str),
}

/// Keeps the history in its encoded form and encodes only new items, starting again when
/// [`History::generation`] changes. It also keeps what it has found the server to refuse.
pub struct Client {
    plan: Plan,
    encoded: Option<Encoded>,
    /// The generation and the length of the history that was last sent.
    seen: (u64, usize),
    raised_limit: Option<u64>,
    learnt: window::Learnt,
    detector: Detector,
    sender: Sender,
}

impl Client {
    /// Cheap, and does no I/O.
    pub fn new(model: Model, setup: Setup, http: &Http, env: &Env) -> Self {
        Self::with_plan(Plan::new(model, setup), Sender::new(http, env))
    }

    fn with_plan(plan: Plan, sender: Sender) -> Self {
        let (learnt, detector) = Default::default();
        Self { plan, encoded: None, seen: (0, 0), raised_limit: None, learnt, detector, sender }
    }

    /// `watch` sees each request for a reply, and none for credentials.
    pub fn watched(mut self, watch: Option<Watch>) -> Self {
        self.sender.watch = watch;
        self
    }

    /// A client for another conversation, which starts with what this one knows of the server.
    pub fn fork(&self, setup: Setup) -> Self {
        let mut plan = self.plan.clone();
        plan.forget_history();
        plan.set_setup(setup);
        let Sender { http, env, watch, .. } = &self.sender;
        let fork = Self::with_plan(plan, Sender::new(http, env)).watched(watch.clone());
        Self { learnt: self.learnt.clone(), ..fork }
    }

    pub fn set_setup(&mut self, setup: Setup) {
        self.plan.set_setup(setup);
        (self.encoded, self.detector) = Default::default();
    }

    /// Frees the encoded history, while another model has the conversation.
    pub fn release(&mut self) {
        self.encoded = None;
    }

    pub fn info(&self) -> &ModelInfo {
        &self.plan.model.info
    }

    /// The limit of output tokens from here on, if the last reply was cut and made it rise.
    pub fn raised_limit(&self) -> Option<u64> {
        self.raised_limit
    }

    /// One attempt, with no backoff and no fallback. Dropping the future cancels it.
    pub async fn reply(
        &mut self,
        history: &History,
        on: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, Failure> {
        self.prepare(history).await;
        let result = match self.fit_window(history).await {
            Ok(()) => self.negotiate(history, on).await,
            Err(failure) => Err(failure),
        };
        self.check_window(result, history).map_err(|failure| {
            let message = format!("{}: {failure}", self.info().label());
            self.sender.mask(Failure { message, ..failure })
        })
    }

    async fn prepare(&mut self, history: &History) {
        let now = (history.generation(), history.items().len());
        let (generation, length) = std::mem::replace(&mut self.seen, now);
        if generation != now.0 || length > now.1 {
            self.encoded = None;
            self.plan.forget_history();
        }
        let Plan { images, model, params, .. } = &mut self.plan;
        params.warnings.extend(images.prepare(history.items(), model).await);
    }

    /// Sends the request, and sends it again for as long as the server's refusal says what to
    /// change. Changes are kept only if they lead to a reply.
    async fn negotiate(&mut self, history: &History, on: Listener<'_>) -> Result<Reply, Failure> {
        let mut trial: Option<(Plan, Option<Encoded>)> = None;
        let mut first_api_failure = None;
        let mut adaptations = 0;
        loop {
            let (plan, encoded) = match &mut trial {
                Some((plan, encoded)) => (&*plan, encoded),
                None => (&self.plan, &mut self.encoded),
            };
            let refusal = match self.sender.send(plan, plan.body(history, encoded), on).await? {
                Outcome::Refused(refusal) => refusal,
                Outcome::Replied { reply, was_cut } => {
                    self.accept(trial, &reply, was_cut);
                    return Ok(reply);
                }
            };
            adaptations += 1;
            let next = plan.adapted(&refusal, history).filter(|_| adaptations <= MAX_ADAPTATIONS);
            let Some(next) = next else {
                // Of two refusals of a path, the one that speaks of the model says more.
                let says_less = refusal.is_wrong_api() && !refusal.says(&["model"]);
                let first = first_api_failure.filter(|_| says_less);
                return Err(first.unwrap_or_else(|| refusal.into_failure(&plan.model)));
            };
            if next.model.api != plan.model.api {
                first_api_failure = Some(refusal.into_failure(&plan.model));
            }
            trial = Some((next, None));
        }
    }

    fn accept(&mut self, trial: Option<(Plan, Option<Encoded>)>, reply: &Reply, was_cut: bool) {
        let planned_limit = self.plan.params.max_tokens;
        if let Some(accepted) = trial {
            (self.plan, self.encoded) = accepted;
        }
        let Plan { images, model, params, .. } = &mut self.plan;
        images.accept();
        params.warnings.clear();
        model.other_api = None;
        // If the server has just made us change the limit, it would refuse a higher one.
        let may_rise = was_cut && params.max_tokens == planned_limit;
        self.raised_limit = may_rise.then(|| params.raise_limit(&reply.usage, model)).flatten();
        if self.raised_limit.is_some() {
            self.encoded = None;
        }
    }
}
