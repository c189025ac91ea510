//! Where a request goes and how it proves who sends it. A key is read only from the variables of
//! the provider that the model string names.

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use url::Url;

use super::failure::Failure;
use super::provider::{self, AZURE};
use super::resolve::{MissingKey, Model};
use super::wire::Api;
use crate::env::Env;
use crate::http::Http;

#[derive(Clone)]
pub struct Access {
    /// Or the variable that the address lacks.
    url: Result<Url, &'static str>,
    /// The variable that holds the key, or should.
    pub key_variable: String,
    key: Option<Key>,
}

#[derive(Clone)]
enum Key {
    /// In the header that the wire API uses for keys.
    Plain(String),
    Bearer(String),
    /// The variable that holds a Claude subscription's token, which is never sent.
    Subscription(&'static str),
}

impl Access {
    pub fn new(provider: &str, _api: Api, url: Result<Url, &'static str>, env: &Env) -> Self {
        let value = |name: &str| env.get(name).map(str::trim).filter(|key| !key.is_empty());
        let names = provider::key_variables(provider);
        let found = names.iter().find_map(|name| Some((name, value(name)?)));
        let mut key_variable = found.map_or(&names[0], |(name, _)| name).to_string();
        let mut key = found.map(|(_, key)| Key::Plain(key.into()));
        if provider == "anthropic" {
            const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
            const OAUTH: &str = "ANTHROPIC_OAUTH_TOKEN";
            let is_subscription = |token: &str| token.starts_with("sk-ant-oat");
            match (found, value(TOKEN)) {
                (Some((_, token)), _) if is_subscription(token) => {
                    key = Some(Key::Subscription("ANTHROPIC_API_KEY"));
                }
                (Some(_), _) => {}
                (None, Some(token)) if is_subscription(token) => {
                    key = Some(Key::Subscription(TOKEN));
                }
                (None, Some(token)) => {
                    (key_variable, key) = (TOKEN.into(), Some(Key::Bearer(token.into())));
                }
                (None, None) => key = value(OAUTH).map(|_| Key::Subscription(OAUTH)),
            }
        }
        Self { url, key_variable, key }
    }

    pub fn has_key(&self) -> bool {
        matches!(self.key, Some(Key::Plain(_) | Key::Bearer(_)))
    }

    pub fn check(&self, model: &Model) -> Result<(), MissingKey> {
        let (label, variable) = (model.info.label(), &self.key_variable);
        self.url(model)?;
        match &self.key {
            _ if model.is_custom || self.has_key() => Ok(()),
            Some(Key::Subscription(holder)) => Err(MissingKey(format!(
                "{holder} holds a Claude subscription's token, which works only for Anthropic's own \
                 clients, and Gitagent does not pose as one. Set {variable} to an API key."
            ))),
            _ => Err(MissingKey(format!(
                "{label} needs a key. Set {variable} in the environment or in a .env file."
            ))),
        }
    }

    fn url(&self, model: &Model) -> Result<&Url, MissingKey> {
        self.url.as_ref().map_err(|name| {
            let or =
                if model.is_at(AZURE) { ", or AZURE_OPENAI_BASE_URL to its address" } else { "" };
            let label = model.info.label();
            MissingKey(format!("{label} needs an account. Set {name} to its bare name or id{or}."))
        })
    }
}

/// Makes the requests of one client.
#[derive(Default)]
pub struct Signer {}

impl Signer {
    pub async fn request(
        &mut self,
        model: &Model,
        body: Bytes,
        _http: &Http,
        _env: &Env,
    ) -> Result<Request, Failure> {
        let access = &model.access;
        let base = access.url(model).map_err(|missing| Failure::permanent(missing.0))?;
        let mut request = Request::new(Method::POST, model.api.wire().url(model, base.clone()));
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if model.api == Api::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let header = match (&access.key, model.api) {
            (Some(Key::Plain(key)), _) if model.info.provider == AZURE => {
                Some(("api-key", key.clone()))
            }
            (Some(Key::Plain(key)), Api::Messages) => Some(("x-api-key", key.clone())),
            (Some(Key::Plain(key)), Api::Gemini) => Some(("x-goog-api-key", key.clone())),
            (Some(Key::Plain(key) | Key::Bearer(key)), _) => {
                Some(("authorization", format!("Bearer {key}")))
            }
            (Some(Key::Subscription(_)) | None, _) => None,
        };
        if let Some((name, value)) = header {
            headers.insert(name, secret_header(&value, &access.key_variable)?);
        }
        *request.body_mut() = Some(body.into());
        Ok(request)
    }
}

fn secret_header(value: &str, source: &str) -> Result<HeaderValue, Failure> {
    let mut header = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii()).ok_or_else(|| {
        Failure::permanent(format!(
            "{source} holds a line break or another character that no key has. Copy the key again."
        ))
    })?;
    header.set_sensitive(true);
    Ok(header)
}
