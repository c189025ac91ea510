//! The two sources of settings: `initTelemetry`'s options, and environment variables.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::env::Env;
use crate::protocol::{Object, Result};

/// The SDK's `TelemetryOptions`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub service_name: Option<String>,
    pub service_version: Option<String>,
    pub exporter_endpoint: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    pub resource_attributes: Option<Object>,
    pub enable_metrics: Option<bool>,
    /// The host has a tracer provider, which takes the place of every exporter.
    pub has_provider: bool,
}

pub(super) fn filled(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

pub(super) fn text<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    filled(env.get(name))
}

fn items<'a>(env: &'a Env, name: &str) -> impl Iterator<Item = &'a str> {
    env.get(name).unwrap_or_default().split(',').filter_map(|item| filled(Some(item)))
}

pub(super) fn words(env: &Env, name: &str) -> Vec<String> {
    items(env, name).map(str::to_ascii_lowercase).collect()
}

/// A variable of the form `k=v,k=v`, percent-encoded.
pub(super) fn pairs(env: &Env, name: &str) -> Result<Vec<(String, String)>> {
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pair = |item: &str| match item.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((decode(key), decode(value))),
        _ => Err(format!("{name} must have the form name=value,name=value").into()),
    };
    items(env, name).map(pair).collect()
}
