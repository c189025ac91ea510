//! Sends one request and reads the response.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use reqwest::header::LOCATION;
use tokio::time::timeout;

use super::plan::RequestPlan;
use crate::env::Env;
use crate::http::{self, Http, Watch};
use crate::model::api_error::ApiError;
use crate::model::auth::Signer;
use crate::model::failure::Failure;
use crate::model::reply_builder::{Listener, Progress, ReplyBuilder};
use crate::model::wire::{StreamError, schema};
use crate::model::{headers, stream};
use crate::protocol::{Part, Reply, StopReason};

const IDLE_VARIABLE: &str = "GITAGENT_IDLE_TIMEOUT";
/// A local model on a CPU can take minutes to read a long prompt.
const DEFAULT_IDLE: Duration = Duration::from_secs(600);
/// Effectively unlimited, but small enough that adding it to an `Instant` cannot overflow.
const MAX_IDLE_SECONDS: f64 = 1e8;
const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Sender {
    pub http: Http,
    pub env: Env,
    pub watch: Option<Watch>,
    pub signer: Signer,
    /// A reply has shown that the server is Ollama.
    pub is_ollama: bool,
    warned: HashSet<String>,
}

impl Sender {
    pub fn new(http: &Http, env: &Env) -> Self {
        Self { http: http.clone(), env: env.clone(), ..Self::default() }
    }

    /// Also returns whether the reply hit the output limit, which a `stop` of `ToolUse` hides.
    /// [`StreamError::Api`] is a rejection: an HTTP error, or an error at the stream's very start.
    pub async fn send(
        &mut self,
        plan: &RequestPlan,
        body: Bytes,
        on: Listener<'_>,
    ) -> Result<(Reply, bool), StreamError> {
        let (model, idle) = (&plan.model, idle_limit(&self.env)?);
        let send = async {
            let mut request = self.signer.request(model, body, &self.http, &self.env).await?;
            headers::add(request.headers_mut(), &plan.context(), &self.env)?;
            let report = self.watch.as_ref().map(|watch| watch(&mut request));
            let result = self.http.send(request, &self.env).await;
            if let Some(report) = report {
                report(&result);
            }
            result.map_err(Failure::from)
        };
        let response = timeout(idle, send).await.map_err(|_| stream::idle_timeout(idle))??;
        if !response.status().is_success() {
            return Err(StreamError::Api(read_error(response, idle).await?));
        }
        for warning in &plan.params.warnings {
            if self.warned.insert(warning.clone()) {
                on(Progress::Warning(&self.env.secrets().mask(warning)));
            }
        }
        let mut builder = ReplyBuilder::new(on);
        let read = stream::read(response, model, idle, &mut builder).await;
        let usage = model.info.with_cost(builder.usage);
        self.is_ollama |= builder.is_ollama;
        let hit_output_limit = builder.stop == Some(StopReason::Length);
        let finished = match read {
            Ok(()) => builder.finish(&model.info, &plan.setup.tools),
            Err(StreamError::Api(error)) if builder.size() == 0 && usage.total_tokens == 0 => {
                return Err(StreamError::Api(error));
            }
            Err(error) => Err(error.into_failure(model)),
        };
        let mut reply = finished.map_err(|failure| Failure { usage, ..failure })?;
        for part in reply.parts.iter_mut().filter(|_| plan.params.renames_properties) {
            if let Part::Call(call) = part {
                schema::use_real_keys(call, &plan.setup.tools);
            }
        }
        Ok((reply, hit_output_limit))
    }

    /// Masks the credentials in `failure`, and discards the cached cloud credentials.
    pub fn mask(&mut self, mut failure: Failure) -> Failure {
        self.signer.discard_credentials(&mut failure.message);
        Failure { message: self.env.secrets().mask(&failure.message).into(), ..failure }
    }
}

async fn read_error(mut response: Response, idle: Duration) -> Result<ApiError, Failure> {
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
    Ok(ApiError::from_response(status.as_u16(), response.headers(), &body))
}

pub fn idle_limit(env: &Env) -> Result<Duration, Failure> {
    let Some(value) = env.get(IDLE_VARIABLE) else { return Ok(DEFAULT_IDLE) };
    match value.trim().parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(MAX_IDLE_SECONDS))),
        _ => Err(Failure::permanent(format!(
            "{IDLE_VARIABLE} is \"{value}\". Set it to a number of seconds above 0."
        ))),
    }
}
