//! Headers required by a specific provider or request field, other than credentials.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::api::Api;
use super::failure::Failure;
use super::provider::{ANTHROPIC_HEADERS, ANTHROPIC_WORKSPACE};
use super::resolve::Model;
use super::setup::Setup;
use super::urls::encode_segment;
use super::wire::{BINDING_BETA, RequestContext};
use crate::env::Env;

const BETA: &str = "anthropic-beta";

pub fn add(headers: &mut HeaderMap, context: &RequestContext, env: &Env) -> Result<(), Failure> {
    let RequestContext { model, params, setup } = context;
    match model.info.provider.as_str() {
        // This sends a session's requests to the server that has its prompt in the cache.
        "xai" => {
            set(headers, "x-grok-conv-id", &encode_segment(&setup.session_id), "The session's id")?
        }
        "anthropic" => {
            if let Some(id) = env.get(ANTHROPIC_WORKSPACE).filter(|id| !id.trim().is_empty()) {
                set(headers, "anthropic-workspace-id", id, ANTHROPIC_WORKSPACE)?;
            }
            let lines = env.get(ANTHROPIC_HEADERS).unwrap_or_default().lines();
            for (name, value) in lines.filter_map(|line| line.split_once(':')) {
                set(headers, name, value, ANTHROPIC_HEADERS)?;
            }
        }
        _ => {}
    }
    add_custom(headers, model, setup)?;
    if model.api == Api::Messages && params.asks_for_thinking && params.drops_stale_thinking {
        let users = headers.get(BETA).and_then(|betas| betas.to_str().ok());
        let betas: Vec<_> = users.into_iter().chain([BINDING_BETA]).collect();
        set(headers, BETA, &betas.join(","), ANTHROPIC_HEADERS)?;
    }
    Ok(())
}

/// Adds the user's `headers`, which replace those of the same name.
pub fn add_custom(headers: &mut HeaderMap, model: &Model, setup: &Setup) -> Result<(), Failure> {
    let mut custom = setup.overrides_for(model).flat_map(|overrides| &overrides.headers);
    custom.try_for_each(|(name, value)| set(headers, name, value, "An entry of `headers`"))
}

/// The error does not quote the header, which may hold a gateway's key.
fn set(headers: &mut HeaderMap, name: &str, value: &str, source: &str) -> Result<(), Failure> {
    let (Ok(name), Ok(mut value)) =
        (HeaderName::try_from(name.trim()), HeaderValue::try_from(value.trim()))
    else {
        return Err(Failure::permanent(format!(
            "{source} holds a character that an HTTP header cannot have. Correct it, or unset it."
        )));
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
