//! Sends one signal's exports through [`Http`], so that proxies and certificates work as they do
//! for models. The exporters call it from their own threads.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig};
use parking_lot::Mutex;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::settings::Target;
use crate::env::Env;
use crate::http::{self, Http};
use crate::protocol::Result;

const MAX_ANSWER_BYTES: usize = 64 << 10;
const NO_ANSWER: &str = "no answer in time";

#[derive(Clone, derive_more::Debug)]
#[debug("Collector")]
pub(super) struct Collector {
    target: Target,
    http: Http,
    env: Env,
    runtime: Handle,
    /// Cancelled once nobody waits for an export any more.
    closed: CancellationToken,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_waiting: bool,
    /// The failure of the last attempt. A successful retry clears it.
    failure: Option<String>,
}

impl Collector {
    pub fn new(target: Target, http: &Http, env: &Env, closed: &CancellationToken) -> Self {
        Self {
            target,
            http: http.clone(),
            env: env.clone(),
            runtime: Handle::current(),
            closed: closed.clone(),
            state: Arc::default(),
        }
    }

    /// Sets every option that the exporter would otherwise read from the process's environment.
    pub fn configure<B: WithExportConfig + WithHttpConfig>(&self, builder: B) -> B {
        let Target { url, protocol, timeout, .. } = &self.target;
        builder
            .with_http_client(self.clone())
            .with_endpoint(url.as_str())
            .with_protocol(*protocol)
            .with_timeout(*timeout)
    }

    pub fn failure(&self) -> Option<String> {
        let Self { target, env, closed, state, .. } = self;
        let state = state.lock();
        let is_cut_off = state.is_waiting && closed.is_cancelled();
        let cause = state.failure.as_deref().or(is_cut_off.then_some(NO_ANSWER))?;
        let (origin, path) = (target.url.origin().ascii_serialization(), target.url.path());
        Some(env.secrets().mask(&format!("export to {origin}{path} failed: {cause}")).into_owned())
    }

    async fn post(&self, export: Request<Bytes>) -> Result<Response<Bytes>> {
        let mut request = reqwest::Request::new(Method::POST, self.target.url.clone());
        // Drop the export's other headers. They come from the process's environment, not the
        // query's.
        *request.headers_mut() = self.target.headers.clone();
        if let Some(kind) = export.headers().get(CONTENT_TYPE) {
            request.headers_mut().insert(CONTENT_TYPE, kind.clone());
        }
        *request.body_mut() = Some(export.into_body().into());
        let mut response =
            self.http.send(request, &self.env).await.map_err(|error| error.to_string())?;
        let body = http::read_up_to(&mut response, MAX_ANSWER_BYTES).await;
        let mut answer = Response::new(body.into());
        *answer.status_mut() = response.status();
        *answer.headers_mut() = std::mem::take(response.headers_mut());
        Ok(answer)
    }

    async fn attempt(self, export: Request<Bytes>) -> Result<Response<Bytes>> {
        self.state.lock().is_waiting = true;
        let post = timeout(self.target.timeout, self.post(export));
        let result = self.closed.run_until_cancelled(post).await.ok_or(NO_ANSWER)?;
        let result = result.unwrap_or_else(|_| Err(NO_ANSWER.into()));
        let failure = match &result {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("HTTP {}", answer.status())),
            Err(cause) => Some(cause.to_string()),
        };
        *self.state.lock() = State { is_waiting: false, failure };
        result
    }
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, export: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        Ok(self.runtime.spawn(self.clone().attempt(export)).await??)
    }
}
