//! One model serving one conversation.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use reqwest::header::LOCATION;
use tokio::time::timeout;

use super::auth::Signer;
use super::draft::{Draft, Listener};
use super::failure::{Failure, Refusal};
use super::handover::{Handover, LeftOut};
use super::info::ModelInfo;
use super::params::Params;
use super::resolve::Model;
use super::stream;
use super::wire::{Context, Turns};
use crate::env::Env;
use crate::http::{self, Http, Watch};
use crate::protocol::{Constraints, DeltaKind, History, Reply, ToolSpec};

const IDLE_VARIABLE: &str = "GITAGENT_IDLE_TIMEOUT";
/// A local model on a CPU can take minutes to read a long prompt.
const DEFAULT_IDLE: Duration = Duration::from_secs(600);
/// As good as no limit, and small enough to add to a clock.
const MAX_IDLE_SECONDS: f64 = 1e8;
const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(10);

/// Fixed for the life of a [`Client`], so that it is encoded once.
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
/// [`History::generation`] changes.
pub struct Client {
    plan: Plan,
    encoded: Option<Encoded>,
    generation: u64,
    setup: Setup,
    signer: Signer,
    warned: HashSet<String>,
    http: Http,
    watch: Option<Watch>,
    env: Env,
}

/// How requests are written. A server that refuses one way may be asked in another.
#[derive(Clone)]
struct Plan {
    model: Model,
    params: Params,
    left_out: LeftOut,
}

struct Encoded {
    turns: Turns,
    handover: Handover,
}

impl Client {
    /// Cheap, and does no I/O.
    pub fn new(model: Model, setup: Setup, http: &Http, env: &Env) -> Self {
        Self {
            plan: Plan::new(model, &setup),
            encoded: None,
            generation: 0,
            setup,
            signer: Signer::default(),
            warned: HashSet::new(),
            http: http.clone(),
            watch: None,
            env: env.clone(),
        }
    }

    /// `watch` sees each request for a reply, and none for credentials.
    pub fn watched(self, watch: Option<Watch>) -> Self {
        Self { watch, ..self }
    }

    pub fn info(&self) -> &ModelInfo {
        &self.plan.model.info
    }

    /// One attempt, with no backoff and no fallback. Dropping the future cancels it.
    pub async fn reply(
        &mut self,
        history: &History,
        on: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, Failure> {
        self.attempt(history, on).await.map_err(|failure| {
            let mut message = format!("{}: {failure}", self.info().label());
            self.signer.forget(&mut message);
            Failure { message: self.env.secrets().mask(&message).into(), ..failure }
        })
    }

    async fn attempt(&mut self, history: &History, on: Listener<'_>) -> Result<Reply, Failure> {
        let idle = idle_limit(&self.env)?;
        let has_shrunk =
            self.encoded.as_ref().is_some_and(|it| it.handover.count > history.items().len());
        if self.generation != history.generation() || has_shrunk {
            (self.generation, self.encoded) = (history.generation(), None);
            self.plan.left_out = LeftOut::default();
        }
        let response = self.negotiate(history, idle).await?;
        for warning in self.plan.params.warnings.drain(..) {
            if self.warned.insert(warning.clone()) {
                on(Progress::Warning(&self.env.secrets().mask(&warning)));
            }
        }
        let model = &self.plan.model;
        let mut draft = Draft::new(on);
        let read = stream::read(response, model, idle, &mut draft).await;
        let usage = model.info.bill(draft.usage);
        match read.and_then(|()| draft.finish(&self.setup.tools)) {
            Ok((parts, stop)) => Ok(Reply { origin: model.info.origin(), parts, stop, usage }),
            Err(failure) => Err(Failure { usage, ..failure }),
        }
    }

    /// Sends the request, and sends it again for as long as the server's refusal says what to
    /// change. A change is kept only if it leads to an answer.
    async fn negotiate(&mut self, history: &History, idle: Duration) -> Result<Response, Failure> {
        let mut trial: Option<(Plan, Option<Encoded>)> = None;
        let mut first_api_failure = None;
        loop {
            let (plan, encoded) = match &mut trial {
                Some((plan, encoded)) => (&*plan, encoded),
                None => (&self.plan, &mut self.encoded),
            };
            let body = plan.body(&self.setup, history, encoded);
            let send = async {
                let request = self.signer.request(&plan.model, body, &self.http, &self.env).await?;
                Ok::<_, Failure>(
                    self.http.send_watched(request, &self.env, self.watch.as_ref()).await?,
                )
            };
            let response = timeout(idle, send).await.map_err(|_| stream::stalled(idle))??;
            if response.status().is_success() {
                if let Some(accepted) = trial {
                    (self.plan, self.encoded) = accepted;
                }
                self.plan.model.other_api = None;
                return Ok(response);
            }
            let refusal = read_refusal(response, idle).await?;
            let next = if let Some(next) = plan.concede(&refusal, history) {
                next
            } else if is_wrong_api(&refusal) && plan.model.other_api.is_some() {
                first_api_failure = Some(refusal.into_failure(&plan.model));
                let mut model = plan.model.clone();
                model.switch_api();
                model.other_api = None;
                Plan::new(model, &self.setup)
            } else {
                // Of two refusals of a path, the one that speaks of the model says more.
                let says_less = is_wrong_api(&refusal) && !refusal.says(&["model"]);
                let first = first_api_failure.filter(|_| says_less);
                return Err(first.unwrap_or_else(|| refusal.into_failure(&plan.model)));
            };
            trial = Some((next, None));
        }
    }
}

impl Plan {
    fn new(model: Model, setup: &Setup) -> Self {
        Self {
            params: Params::new(&model, &setup.constraints),
            left_out: LeftOut::default(),
            model,
        }
    }

    /// This plan without one thing that `refusal` names.
    fn concede(&self, refusal: &Refusal, history: &History) -> Option<Self> {
        let is_bad_request = matches!(refusal.status, Some(400 | 422));
        // llama.cpp refuses an image with a 500, and OpenRouter with a 404.
        if refusal.is_overflow() || !(is_bad_request || refusal.says(&["image input"])) {
            return None;
        }
        let mut next = self.clone();
        if !next.params.concede(refusal, &self.model) {
            let warning = next.left_out.concede(refusal, history.items())?;
            let (label, words) = (self.model.info.label(), &refusal.words);
            next.params.warnings.push(format!("{label} {warning}: {words}"));
        }
        Some(next)
    }

    fn body(&self, setup: &Setup, history: &History, encoded: &mut Option<Encoded>) -> Bytes {
        let context = Context { model: &self.model, params: &self.params, setup };
        let wire = self.model.api.wire();
        let encoded = encoded.get_or_insert_with(|| Encoded {
            turns: wire.start(&context),
            handover: Handover::new(&self.model, &setup.tools, self.left_out),
        });
        for item in &history.items()[encoded.handover.count..] {
            if let Some(item) = encoded.handover.fit(item) {
                wire.encode(&context, item, &mut encoded.turns);
            }
        }

        encoded.turns.body(wire.cache_mark().filter(|_| self.params.marks_cache))
    }
}

fn is_wrong_api(refusal: &Refusal) -> bool {
    match refusal.status {
        Some(404 | 405 | 501) => true,
        Some(400) => refusal.says(&["/responses", "/chat/completions", "responses api"]),
        _ => false,
    }
}

async fn read_refusal(mut response: Response, idle: Duration) -> Result<Refusal, Failure> {
    let status = response.status();
    let location = response.headers().get(LOCATION).and_then(|to| to.to_str().ok());
    if let Some(mut to) = location.and_then(|to| response.url().join(to).ok())
        && status.is_redirection()
    {
        to.set_query(None);
        return Err(Failure::permanent(format!(
            "HTTP {}: the server redirects to {to}, and neither the request nor the key follows. \
             If that address is right, use it as the base URL.",
            status.as_u16()
        )));
    }
    let body = timeout(idle.min(ERROR_BODY_WAIT), http::read_up_to(&mut response, MAX_ERROR_BODY));
    let body = body.await.unwrap_or_default();
    Ok(Refusal::of_response(status.as_u16(), response.headers(), &body))
}

fn idle_limit(env: &Env) -> Result<Duration, Failure> {
    let Some(value) = env.get(IDLE_VARIABLE) else { return Ok(DEFAULT_IDLE) };
    match value.trim().parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(MAX_IDLE_SECONDS))),
        _ => Err(Failure::permanent(format!(
            "{IDLE_VARIABLE} is \"{value}\". Set it to a number of seconds above 0."
        ))),
    }
}
