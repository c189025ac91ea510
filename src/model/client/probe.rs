//! Asks Ollama what window a model has.

use reqwest::Method;
use serde_json::{Value, json};

use super::sender::Sender;
use super::{Client, ModelClient};
use crate::http;
use crate::model::failure::Failure;
use crate::model::headers;
use crate::model::ollama_window::{Window, chosen_size};
use crate::model::wire::ollama;

/// Ollama's default, for a release too old to report its window.
const DEFAULT_SIZE: u64 = 4_096;
const CLOUD_HOST: &str = "ollama.com";
/// A model's description lists its licence and every tensor.
const MAX_BODY: usize = 4 << 20;

impl Client {
    /// Returns `None` if the window cannot be set: the server has only `/v1`, or the model runs in
    /// Ollama's cloud, which always uses the full window.
    pub(super) async fn probe(&mut self) -> Result<Option<Window>, Failure> {
        let chosen = chosen_size(&self.sender.env)?;
        if url::Url::parse(&self.info().base_url)
            .is_ok_and(|url| url.host_str() == Some(CLOUD_HOST))
        {
            return Ok(None);
        }
        let shown = self.ask_ollama(Method::POST, "show").await?;
        let is_described = shown["model_info"].is_object() || shown["details"].is_object();
        if !is_described || shown["remote_host"].is_string() {
            return Ok(None);
        }
        let trained = trained_size(&shown).unwrap_or(u64::MAX);
        if let Some(size) = chosen.or_else(|| modelfile_size(&shown)) {
            return Ok(Some(Window::fixed(size, trained)));
        }
        let mut size = self.loaded_size().await?;
        if size.is_none() {
            // Only a loaded model shows the server's own setting. A request with no prompt loads it.
            self.ask_ollama(Method::POST, "generate").await?;
            size = self.loaded_size().await?;
        }
        Ok(Some(Window::growing(size.unwrap_or(DEFAULT_SIZE), trained)))
    }

    async fn loaded_size(&mut self) -> Result<Option<u64>, Failure> {
        let running = self.ask_ollama(Method::GET, "ps").await?;
        let plain = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let wanted = Some(plain(&self.plan.model.wire_id));
        let mut models = running["models"].as_array().into_iter().flatten();
        let found = models.find(|model| model["name"].as_str().map(plain) == wanted);
        Ok(found.and_then(|model| positive(&model["context_length"])))
    }

    /// Calls `/api/<name>`. An error response is ignored: if it has a real cause, such as a missing
    /// model, the chat request will report it.
    async fn ask_ollama(&mut self, method: Method, name: &str) -> Result<Value, Failure> {
        let (model, Sender { signer, http, env, .. }) = (&self.plan.model, &mut self.sender);
        let body = json!({ "model": model.wire_id }).to_string();
        let mut request = signer.request(model, body.into(), http, env).await?;
        headers::add_custom(request.headers_mut(), model, &self.plan.setup)?;
        *request.url_mut() = ollama::endpoint(request.url().clone(), name);
        request.body_mut().take_if(|_| method == Method::GET);
        *request.method_mut() = method;
        let mut response = http.send(request, env).await?;
        let body = http::read_up_to(&mut response, MAX_BODY).await;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }
}

fn trained_size(shown: &Value) -> Option<u64> {
    let info = &shown["model_info"];
    positive(&info[format!("{}.context_length", info["general.architecture"].as_str()?)])
}

fn modelfile_size(shown: &Value) -> Option<u64> {
    let mut lines = shown["parameters"].as_str()?.lines();
    lines
        .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok())
        .filter(|size| *size > 0)
}

fn positive(value: &Value) -> Option<u64> {
    value.as_u64().filter(|number| *number > 0)
}
