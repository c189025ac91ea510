//! From a model string to a [`Model`]: provider, wire API, address and key.

use std::collections::HashMap;

use url::Url;

use super::api::Api;
use super::auth::{BaseUrl, Endpoint};
use super::catalog::{self, Flag, Row};
use super::info::ModelInfo;
use super::provider::{self, AZURE, MODEL_BASE_URL, OLLAMA, PROVIDERS, Provider};
use super::spec::{
    azure_deployment, azure_url, infer_provider, ollama_url, parse_url, split_url, unknown_provider,
};
use crate::env::Env;
use crate::protocol::ErrorKind::Auth;
use crate::protocol::{Result, bail};

const ASSUMED_WINDOW: u64 = 128_000;
const ASSUMED_OUTPUT: u64 = 32_000;
/// The provider name for a model with a URL but no prefix, so that no real provider's key is sent
/// there.
const UNNAMED: &str = "custom";
const NO_PROVIDER: &str = "No model is set, and no API key was found. Set ANTHROPIC_API_KEY, \
    OPENAI_API_KEY or GEMINI_API_KEY (`gitagent models` lists the other providers). A local model \
    needs no key: give the model as ollama:<model>, or as local:<model>@http://127.0.0.1:8080/v1 for any \
    OpenAI-compatible server.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Preferred,
    /// `GITAGENT_MODEL_BASE_URL` does not apply.
    Fallback,
}

#[derive(Clone)]
pub struct Model {
    pub info: ModelInfo,
    pub(super) api: Api,
    /// What to try when the server does not serve `api`.
    pub(super) other_api: Option<Api>,
    pub(super) row: Option<Row>,
    /// The id that requests carry, which on Azure is a deployment's.
    pub(super) wire_id: String,
    /// The user set the base URL, so the server may not be the provider's own.
    pub(super) is_custom: bool,
    pub(super) endpoint: Endpoint,
}

/// A model of the catalogue.
#[derive(Debug, Clone)]
pub struct Listing {
    pub info: ModelInfo,
    /// The variable that its provider's key is read from.
    pub key_variable: String,
    pub has_key: bool,
    /// The provider may have retired it.
    pub is_legacy: bool,
}

impl Model {
    /// Does no I/O and needs no key.
    pub fn resolve(spec: &str, role: Role, env: &Env) -> Result<Self> {
        let (name, inline_url) = split_url(spec.trim());
        let shared_url = env.get(MODEL_BASE_URL).filter(|_| role == Role::Preferred);
        let (prefix, id) = match name.split_once(':') {
            Some((prefix, id)) => (prefix.trim().to_ascii_lowercase(), id.trim().to_owned()),
            None if inline_url.or(shared_url).is_some() => (UNNAMED.into(), name.into()),
            None if name.is_empty() => Default::default(),
            None => infer_provider(name).map(|(provider, id)| (provider.into(), id.into()))?,
        };
        if prefix.is_empty() || id.is_empty() || id.starts_with("//") {
            let name = name.rsplit('@').next().unwrap_or(name);
            bail!(Usage, "\"{name}\" is not a model. Write provider:id, or provider:id@base-url.");
        }
        if id.contains("@localhost") || id.contains("@127.") {
            bail!(Usage, "The address in \"{name}\" must start with http:// or https://.");
        }
        let known = provider::find(&prefix);
        let provider = known.map_or(prefix.as_str(), |provider| provider.id);
        let (api, url) = match (inline_url, shared_url, known) {
            (Some(url), ..) => {
                let api = match provider {
                    "anthropic" => Api::Messages,
                    "google" => Api::Gemini,
                    _ => Api::Chat,
                };
                (api, parse_url(url, &format!("The address of {provider}:{id}"))?)
            }
            (None, Some(url), _) => (Api::Chat, parse_url(url, MODEL_BASE_URL)?),
            (None, None, Some(known)) => return Self::from_provider(known, &id, env),
            (None, None, None) => return Err(unknown_provider(provider, &id)),
        };
        Ok(Self { is_custom: true, ..Self::new(provider, &id, None, api, Ok(url), env) })
    }

    /// The error names the variable to set. A custom endpoint needs no key.
    pub fn check_key(&self) -> Result<()> {
        self.endpoint.check(&self.info, self.api, self.is_custom)
    }

    fn from_provider(provider: &Provider, id: &str, env: &Env) -> Result<Self> {
        let row = catalog::find(provider.id, id);
        let (api, template) = route(provider, row.as_ref());
        let named = provider.url_variables.iter().find_map(|&name| Some((name, env.get(name)?)));
        let usual = provider::fill(template, env);
        let url = match (named, &usual) {
            (Some((name, value)), _) if provider.id == OLLAMA => Ok(ollama_url(name, value)?),
            (Some((name, value)), _) if provider.id == AZURE => Ok(azure_url(name, value)?),
            (Some((name, value)), _) => Ok(parse_url(value, name)?),
            (None, Ok(url)) => Ok(parse_url(url, provider.id)?),
            (None, Err(variable)) => Err(*variable),
        };
        // OpenAI's regional hosts, such as `eu.api.openai.com`, are still OpenAI.
        let host = |url: &Url| url.host_str().unwrap_or_default().to_owned();
        let usual_host = usual.ok().and_then(|url| Url::parse(&url).ok()).as_ref().map(host);
        let is_usual = url.as_ref().ok().zip(usual_host).is_some_and(|(url, usual)| {
            host(url) == usual || host(url).ends_with(&format!(".{usual}"))
        });
        let is_custom =
            provider.id == OLLAMA || (named.is_some() && !is_usual && provider.id != AZURE);
        let mut model = Self { is_custom, ..Self::new(provider.id, id, row, api, url, env) };
        if provider.id == "openai" && is_custom {
            // The server may be a proxy of OpenAI or merely compatible. Chat is served most widely,
            // but OpenAI's reasoning models keep their thinking only over Responses.
            let (first, other) =
                if model.info.reasoning { (api, Api::Chat) } else { (Api::Chat, api) };
            model.set_api(first);
            model.other_api = Some(other);
        }
        if provider.id == AZURE {
            model.wire_id = azure_deployment(id, env).into();
        }
        Ok(model)
    }

    fn new(provider: &str, id: &str, row: Option<Row>, api: Api, url: BaseUrl, env: &Env) -> Self {
        let base_url = url.as_ref().map_or("", |url| url.as_str().trim_end_matches('/'));
        Self {
            info: describe(provider, id, row.as_ref(), api, base_url),
            endpoint: Endpoint::new(provider, api, url, env),
            wire_id: id.into(),
            other_api: None,
            api,
            row,
            is_custom: false,
        }
    }

    pub fn set_api(&mut self, api: Api) {
        self.api = api;
        self.info.api = provider::api_name(api, &self.info.provider);
    }

    pub(super) fn has(&self, flag: Flag) -> bool {
        self.row.is_some_and(|row| row.has(flag))
    }

    /// Whether requests go to this provider's own service.
    pub(super) fn is_hosted_by(&self, provider: &str) -> bool {
        self.info.provider == provider && !self.is_custom
    }

    /// Whether this is one of Mistral's models, whose rules for messages apply on any server.
    pub(super) fn is_mistral(&self) -> bool {
        let id = self.info.id.to_ascii_lowercase();
        self.info.provider == "mistral" || id.contains("stral") || id.contains("xtral")
    }

    /// For a model of the Gemini API: whether it is Gemini 3 or later.
    pub(super) fn is_modern_gemini(&self) -> bool {
        !["gemini-1", "gemini-2", "gemma"].iter().any(|old| self.info.id.contains(old))
    }

    pub(super) fn takes_pdf(&self) -> bool {
        let ModelInfo { id, provider, takes_images, .. } = &self.info;
        *takes_images
            && match self.api {
                Api::Messages => id.contains("claude"),
                Api::Converse => id.contains("claude") || id.contains("amazon.nova"),
                Api::Gemini => id.contains("gemini"),
                Api::Responses => true,
                Api::Chat => ["openai", AZURE, "openrouter"].contains(&provider.as_str()),
                Api::Ollama => false,
            }
    }

    /// A model to suggest in place of this one.
    pub(super) fn replacement(&self) -> Option<String> {
        let provider = provider::find(&self.info.provider)?;
        let is_current = |row: &Row| row.provider == provider.id && !row.has(Flag::Legacy);
        let id = catalog::nearest(provider.id, &self.info.id)
            .map(|row| row.id)
            .or(provider.default_model)
            .or_else(|| Some(catalog::rows().filter(is_current).last()?.id))?;
        Some(format!("{}:{id}", provider.id))
    }
}

/// A current model of the first provider whose key is set, as a model string.
pub fn default_model(env: &Env) -> Result<String> {
    let usable = |provider: &Provider| {
        let id = provider.default_model?;
        let model = Model::from_provider(provider, id, env).ok()?;
        (model.endpoint.has_key() && model.check_key().is_ok()).then(|| model.info.label())
    };
    PROVIDERS.iter().find_map(usable).ok_or_else(|| Auth.error(NO_PROVIDER))
}

/// The catalogue, by provider and id.
pub fn list_models(env: &Env) -> Vec<Listing> {
    let mut has_key = HashMap::new();
    let list = |row: Row| {
        let provider = provider::find(row.provider)?;
        let (api, url) = route(provider, Some(&row));
        Some(Listing {
            info: describe(row.provider, row.id, Some(&row), api, url),
            key_variable: provider::key_variables(row.provider).swap_remove(0).into(),
            has_key: *has_key.entry(row.provider).or_insert_with(|| {
                Model::from_provider(provider, row.id, env).is_ok_and(|it| it.check_key().is_ok())
            }),
            is_legacy: row.has(Flag::Legacy),
        })
    };
    catalog::rows().filter_map(list).collect()
}

fn route(provider: &Provider, row: Option<&Row>) -> (Api, &'static str) {
    let of_row = provider.routes.iter().find(|(api, _)| row.is_some_and(|row| row.api == *api));
    *of_row.unwrap_or(&provider.routes[0])
}

fn describe(provider: &str, id: &str, row: Option<&Row>, api: Api, base_url: &str) -> ModelInfo {
    ModelInfo {
        id: id.into(),
        name: row.map_or(id, |row| row.name).into(),
        api: provider::api_name(api, provider),
        provider: provider.into(),
        base_url: base_url.into(),
        reasoning: row.is_some_and(|row| row.has(Flag::Reasoning)),
        takes_images: row.is_none_or(|row| row.has(Flag::Images)),
        prices: row.map(Row::prices).unwrap_or_default(),
        context_window: row.map_or(ASSUMED_WINDOW, |row| row.context_window),
        max_tokens: row.map_or(ASSUMED_OUTPUT, |row| row.max_tokens),
    }
}
