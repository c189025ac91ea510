//! A model's base URL and API key, as found in the environment.

use std::sync::Arc;

use url::Url;

use super::{aws, google};
use crate::env::Env;
use crate::model::api::Api;
use crate::model::info::ModelInfo;
use crate::model::provider::{self, AZURE, VERTEX};
use crate::protocol::ErrorKind::Auth;
use crate::protocol::Result;

/// The URL, or the name of the unset variable that is needed to build it.
pub type BaseUrl = Result<Url, &'static str>;

#[derive(Clone)]
pub struct Endpoint {
    url: BaseUrl,
    /// The variable that holds the key. If there is no key, the one that the user should set.
    pub(super) key_variable: String,
    pub(super) key: Option<Key>,
    /// For Bedrock and Vertex without an API key: the environment in which to find cloud
    /// credentials.
    cloud: Option<Arc<Env>>,
}

#[derive(Clone)]
pub(super) enum Key {
    /// Sent in the header that the wire API uses for keys.
    Plain(String),
    Bearer(String),
    /// The variable that holds a Claude subscription's token, which is never sent.
    Subscription(&'static str),
}

impl Endpoint {
    pub fn new(provider: &str, api: Api, url: BaseUrl, env: &Env) -> Self {
        let value = |name: &str| env.get(name).map(str::trim).filter(|key| !key.is_empty());
        let is_subscription = |key: &str| provider == "anthropic" && key.starts_with("sk-ant-oat");
        let plain = |holder, key: &str| match is_subscription(key) {
            true => Key::Subscription(holder),
            false => Key::Plain(key.into()),
        };
        let names = provider::key_variables(provider);
        let found = names.iter().find_map(|name| Some((name, value(name)?)));
        let mut key_variable = found.map_or(&names[0], |(name, _)| name).to_string();
        let mut key = found.map(|(_, key)| plain("ANTHROPIC_API_KEY", key));
        if let Some(given) = env.api_key(provider) {
            key_variable = format!("apiKeys.{provider}");
            key = Some(plain("apiKeys", given));
        } else if provider == "anthropic" && key.is_none() {
            const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
            const OAUTH: &str = "ANTHROPIC_OAUTH_TOKEN";
            match value(TOKEN) {
                Some(token) if is_subscription(token) => key = Some(Key::Subscription(TOKEN)),
                Some(token) => {
                    (key_variable, key) = (TOKEN.into(), Some(Key::Bearer(token.into())))
                }
                None => key = value(OAUTH).map(|_| Key::Subscription(OAUTH)),
            }
        }
        let is_cloud = api == Api::Converse || (api == Api::Gemini && provider == VERTEX);
        let cloud = (is_cloud && key.is_none()).then(|| Arc::new(env.clone()));
        Self { url, key_variable, key, cloud }
    }

    pub fn has_key(&self) -> bool {
        matches!(self.key, Some(Key::Plain(_) | Key::Bearer(_)))
    }

    pub fn check(&self, info: &ModelInfo, api: Api, is_custom: bool) -> Result<()> {
        let (label, variable) = (info.label(), &self.key_variable);
        self.url(info)?;
        if is_custom || self.has_key() {
            return Ok(());
        }
        if let Some(env) = &self.cloud {
            let how = match api {
                Api::Converse if aws::source(env).is_none() => aws::HOW_TO_SIGN_IN,
                Api::Gemini if google::source(env).is_none() => google::HOW_TO_SIGN_IN,
                _ => return Ok(()),
            };
            return Err(Auth.error(format!("{label} needs credentials. {how}.")));
        }
        match &self.key {
            Some(Key::Subscription(holder)) => Err(Auth.error(format!(
                "{holder} holds a Claude subscription's token, which works only for Anthropic's own \
                 clients, and Gitagent does not pose as one. Set {variable} to an API key."
            ))),
            _ => Err(Auth.error(format!(
                "{label} needs a key. Set {variable} in the environment or in a .env file."
            ))),
        }
    }

    /// What to tell the user when the server rejects the credentials.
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

    pub(super) fn url(&self, info: &ModelInfo) -> Result<&Url> {
        self.url.as_ref().map_err(|name| {
            let or = if info.provider == AZURE {
                ", or AZURE_OPENAI_BASE_URL to its address"
            } else {
                ""
            };
            let label = info.label();
            Auth.error(format!("{label} needs an account. Set {name} to its bare name or id{or}."))
        })
    }
}
