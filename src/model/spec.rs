//! Parses the model strings and base URLs that users write.

use url::Url;

use super::catalog;
use super::provider::{self, PROVIDERS, SUBSCRIPTIONS};
use crate::env::Env;
use crate::protocol::ErrorKind::Usage;
use crate::protocol::{Error, Result};

/// Splits at the first `@` that a URL follows: ids such as `@cf/meta/llama` have one of their own.
pub fn split_url(spec: &str) -> (&str, Option<&str>) {
    let starts_url = |&at: &usize| {
        let scheme = spec[at + 1..].split_once("://").map(|(scheme, _)| scheme.trim_start());
        scheme.is_some_and(|scheme| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    };
    match spec.match_indices('@').map(|(at, _)| at).find(starts_url) {
        Some(at) => (spec[..at].trim_end(), Some(&spec[at + 1..])),
        None => (spec, None),
    }
}

/// `text` stays out of the messages, since it may hold a password.
pub fn parse_url(text: &str, source: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url {
        None => Err(Usage.error(format!(
            "{source} must be a URL that starts with http:// or https://, such as \
             http://127.0.0.1:8080/v1."
        ))),
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            Err(Usage.error(format!(
                "{source} holds a user name or password. Take it out, and put the key in the \
                 provider's <PROVIDER>_API_KEY variable."
            )))
        }
        Some(url) => Ok(url),
    }
}

/// Ollama's own variable may leave out the scheme and the port, and never has the `/v1`.
pub fn ollama_url(name: &str, value: &str) -> Result<Url> {
    let value = value.trim().trim_end_matches('/').trim_end_matches("/v1");
    let has_port = value.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let address = match value {
        _ if value.contains("://") => value.to_owned(),
        _ if value.starts_with(':') => format!("http://127.0.0.1{value}"),
        _ if has_port => format!("http://{value}"),
        _ => format!("http://{value}:11434"),
    };
    parse_url(&format!("{address}/v1"), name)
}

/// The portal shows a resource's address without the API's path.
pub fn azure_url(name: &str, value: &str) -> Result<Url> {
    let mut url = parse_url(value, name)?;
    if matches!(url.path().trim_end_matches('/'), "" | "/openai") {
        url.set_path("/openai/v1");
    }
    Ok(url)
}

pub fn azure_deployment<'a>(id: &'a str, env: &'a Env) -> &'a str {
    let pairs = env.get("AZURE_OPENAI_DEPLOYMENT_NAME_MAP").unwrap_or_default().split(',');
    let found = pairs.filter_map(|pair| pair.split_once('=')).find(|(from, _)| from.trim() == id);
    found.map_or(id, |(_, deployment)| deployment.trim())
}

/// The provider and id that a string with no prefix means.
pub fn infer_provider(name: &str) -> Result<(&'static str, &str)> {
    const FAMILIES: [(&str, &str); 4] =
        [("claude-", "anthropic"), ("gpt-", "openai"), ("gemini-", "google"), ("grok-", "xai")];
    const MAKERS: [&str; 6] = ["anthropic", "openai", "google", "xai", "mistral", "deepseek"];
    let find = |provider: &str, id: &str| {
        catalog::find(provider, id).or_else(|| catalog::find(provider, &id.replace('.', "-")))
    };
    if let Some((maker, id)) = name.split_once('/') {
        let row = provider::find(maker).and_then(|provider| find(provider.id, id));
        return row.map(|row| (row.provider, row.id)).ok_or_else(|| {
            Usage.error(format!(
                "The model \"{name}\" names no provider. Write provider:id, such as \
                 openrouter:{name}."
            ))
        });
    }
    if let Some(row) = MAKERS.iter().find_map(|maker| find(maker, name)) {
        return Ok((row.provider, row.id));
    }
    // OpenAI's open-weight models are served by everyone but OpenAI.
    let family = FAMILIES.iter().find(|(start, _)| name.starts_with(start));
    let rows: Vec<_> = catalog::rows().filter(|row| row.id == name).collect();
    match (family.filter(|_| !name.starts_with("gpt-oss")), &rows[..]) {
        (Some((_, provider)), _) => Ok((provider, name)),
        (None, [row]) => Ok((row.provider, row.id)),
        (None, []) => Err(Usage.error(format!(
            "The model \"{name}\" names no provider. Write provider:id, such as ollama:{name}; \
             `gitagent models` lists the known ones."
        ))),
        (None, rows) => {
            let choices: Vec<_> = rows.iter().map(|it| format!("{}:{name}", it.provider)).collect();
            Err(Usage.error(format!(
                "Several providers serve \"{name}\". Write one of: {}.",
                choices.join(", ")
            )))
        }
    }
}

pub fn unknown_provider(provider: &str, id: &str) -> Error {
    if let Some((_, instead)) = SUBSCRIPTIONS.iter().find(|(name, _)| *name == provider) {
        return Usage.error(format!(
            "{provider} is a subscription back end that serves only its maker's own clients, and \
             Gitagent does not pose as one. Use a provider with an API key, such as {instead}."
        ));
    }
    let known: Vec<_> = PROVIDERS.iter().map(|provider| provider.id).collect();
    Usage.error(format!(
        "Unknown provider \"{provider}\". For an OpenAI-compatible server, add its address: \
         {provider}:{id}@https://host/v1. The known providers are {}.",
        known.join(", ")
    ))
}
