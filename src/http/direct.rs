//! Direct access to the pooled client, for requests that must not be retried and for libraries that
//! send their own.

use url::Url;

use super::{Error, Http, PoolKey};
use crate::env::Env;

/// The pooled client for the origin of `url`. Unlike [`Http::send`], it never retries.
pub fn client(http: &Http, url: &Url, env: &Env) -> Result<reqwest::Client, Error> {
    Ok(http.pool(PoolKey::new(url, env))?.client.clone())
}

/// Describes an error from that client with the same message as [`Http::send`].
pub fn explain(error: &reqwest::Error, env: &Env) -> String {
    match error.url() {
        Some(url) => super::explain(error, url, &PoolKey::new(url, env)).to_string(),
        None => format!("the connection broke: {}", super::root_cause(error)),
    }
}
