//! Where a request goes and how it proves who sends it. A key is read only from the variables of
//! the provider that the model string names.

mod aws;
mod fetch;
mod google;
mod signer;
mod sigv4;

use std::sync::Arc;

use reqwest::header::HeaderValue;
use url::Url;

pub use signer::Signer;

use super::failure::Failure;
use super::provider::{self, AZURE, VERTEX};
use super::resolve::{MissingKey, Model};
use super::wire::Api;
use crate::env::Env;

#[derive(Clone)]
pub struct Access {
    /// Or the variable that the address lacks.
    url: Result<Url, &'static str>,
    /// The variable that holds the key, or should.
    key_variable: String,
    key: Option<Key>,
    /// For a cloud with no key set, where to look for other credentials.
    cloud: Option<Arc<Env>>,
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
    pub fn new(provider: &str, api: Api, url: Result<Url, &'static str>, env: &Env) -> Self {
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
        let is_cloud = api == Api::Converse || (api == Api::Gemini && provider == VERTEX);
        let cloud = (is_cloud && key.is_none()).then(|| Arc::new(env.clone()));
        Self { url, key_variable, key, cloud }
    }

    pub fn has_key(&self) -> bool {
        matches!(self.key, Some(Key::Plain(_) | Key::Bearer(_)))
    }

    pub fn check(&self, model: &Model) -> Result<(), MissingKey> {
        let (label, variable) = (model.info.label(), &self.key_variable);
        self.url(model)?;
        if model.is_custom || self.has_key() {
            return Ok(());
        }
        if let Some(env) = &self.cloud {
            let how = match model.api {
                Api::Converse if aws::source(env).is_none() => aws::HOW_TO_SIGN_IN,
                Api::Gemini if google::source(env).is_none() => google::HOW_TO_SIGN_IN,
                _ => return Ok(()),
            };
            return Err(MissingKey(format!("{label} needs credentials. {how}.")));
        }
        match &self.key {
            Some(Key::Subscription(holder)) => Err(MissingKey(format!(
                "{holder} holds a Claude subscription's token, which works only for Anthropic's own \
                 clients, and Gitagent does not pose as one. Set {variable} to an API key."
            ))),
            _ => Err(MissingKey(format!(
                "{label} needs a key. Set {variable} in the environment or in a .env file."
            ))),
        }
    }

    /// The next step when a server does not accept who we are.
    pub fn advice(&self) -> String {
        let variable = &self.key_variable;
        if self.has_key() {
            format!("Check the key in {variable}.")
        } else if self.cloud.is_some() {
            "Check the cloud credentials and what they are allowed to do.".into()
        } else {
            format!("If the server needs a key, set {variable}.")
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

fn secret_header(value: &str, source: &str) -> Result<HeaderValue, Failure> {
    let mut header = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii()).ok_or_else(|| {
        Failure::permanent(format!(
            "{source} holds a line break or another character that no key has. Copy the key again."
        ))
    })?;
    header.set_sensitive(true);
    Ok(header)
}
