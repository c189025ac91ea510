//! Builds authenticated HTTP requests, and caches short-lived cloud credentials between them.

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use url::Url;

use super::endpoint::Key;
use super::fetch::{Fetcher, secret_header};
use super::{aws, google, sigv4};
use crate::env::Env;
use crate::http::Http;
use crate::model::api::Api;
use crate::model::failure::Failure;
use crate::model::provider::{AZURE, VERTEX};
use crate::model::resolve::Model;
use crate::model::wire;

/// Credentials are renewed this long before they expire.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(5);

type Headers = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Signer {
    aws: Option<aws::Credentials>,
    google: Option<google::AccessToken>,
}

impl Signer {
    pub async fn request(
        &mut self,
        model: &Model,
        body: Bytes,
        http: &Http,
        env: &Env,
    ) -> Result<Request, Failure> {
        let endpoint = &model.endpoint;
        let base =
            endpoint.url(&model.info).map_err(|missing| Failure::permanent(missing.message))?;
        let fetch = Fetcher { http, env };
        let (url, mut headers) = match model.api {
            Api::Converse => self.for_bedrock(model, base, &body, &fetch).await?,
            Api::Gemini if model.info.provider == VERTEX && !endpoint.has_key() => {
                self.for_vertex(model, base, &fetch).await?
            }
            api => (wire::format_of(api).url(model, base.clone()), Headers::new()),
        };
        headers.extend(key_header(model));
        let mut request = Request::new(Method::POST, url);
        let sent = request.headers_mut();
        sent.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if model.api == Api::Messages {
            sent.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let source = if endpoint.has_key() { &endpoint.key_variable } else { "a credential" };
        for (name, value) in headers {
            sent.insert(name, secret_header(&value, source)?);
        }
        *request.body_mut() = Some(body.into());
        Ok(request)
    }

    /// Discards the cached credentials, so that the next request fetches new ones. Also masks them
    /// in `message`, because AWS quotes the signed request in its errors.
    pub fn discard_credentials(&mut self, message: &mut String) {
        let aws = self.aws.take().and_then(|credentials| credentials.session_token);
        let google = self.google.take().map(|access| access.token);
        for token in [aws, google].iter().flatten().filter(|token| !token.is_empty()) {
            *message = message.replace(token, "[masked]");
        }
    }

    async fn for_bedrock(
        &mut self,
        model: &Model,
        base: &Url,
        body: &[u8],
        fetch: &Fetcher<'_>,
    ) -> Result<(Url, Headers), Failure> {
        let region = aws::region(&model.wire_id, fetch.env)?;
        let regional = Url::parse(&aws::service_url("bedrock-runtime", &region)).ok();
        let base = regional.filter(|_| !model.is_custom).unwrap_or_else(|| base.clone());
        let url = wire::format_of(model.api).url(model, base);
        self.aws.take_if(|credentials| credentials.expiry().is_some_and(expires_soon));
        if self.aws.is_none()
            && !model.endpoint.has_key()
            && let Some(source) = aws::source(fetch.env)
        {
            self.aws = Some(source.load(&region, fetch).await?);
        }
        let sign = |credentials| sigv4::headers(credentials, &region, &url, body);
        let headers = self.aws.as_ref().map(sign).unwrap_or_default();
        Ok((url, headers))
    }

    async fn for_vertex(
        &mut self,
        model: &Model,
        base: &Url,
        fetch: &Fetcher<'_>,
    ) -> Result<(Url, Headers), Failure> {
        self.google.take_if(|access| expires_soon(access.expiry));
        if self.google.is_none()
            && let Some(source) = google::source(fetch.env)
        {
            self.google = Some(source.load(fetch).await?);
        }
        let (mut base, mut headers) = (base.clone(), Headers::new());
        if let Some(access) = &self.google {
            base = access.project_url(&base, model.is_custom, fetch.env)?;
            headers.push(("authorization", format!("Bearer {}", access.token)));
            headers.extend(access.quota_project.clone().map(|it| ("x-goog-user-project", it)));
        }
        Ok((wire::format_of(model.api).url(model, base), headers))
    }
}

fn key_header(model: &Model) -> Option<(&'static str, String)> {
    match (model.endpoint.key.as_ref()?, model.api) {
        (Key::Plain(key), _) if model.info.provider == AZURE => Some(("api-key", key.clone())),
        (Key::Plain(key), Api::Messages) => Some(("x-api-key", key.clone())),
        (Key::Plain(key), Api::Gemini) => Some(("x-goog-api-key", key.clone())),
        (Key::Plain(key) | Key::Bearer(key), _) => Some(("authorization", format!("Bearer {key}"))),
        (Key::Subscription(_), _) => None,
    }
}

fn expires_soon(expiry: Timestamp) -> bool {
    expiry < Timestamp::now() + RENEWAL_MARGIN
}
