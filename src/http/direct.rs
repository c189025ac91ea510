//! For requests that must not be sent twice, and for libraries that send their own.

use url::Url;

use super::{Error, Http, Route};
use crate::env::Env;

/// The pooled client for the origin of `url`. Unlike [`Http::send`], it repeats no request.
pub fn client(http: &Http, url: &Url, env: &Env) -> Result<reqwest::Client, Error> {
    Ok(http.pool(Route::new(url, env))?.client.clone())
}

/// Words such a client's failure as [`Http::send`] would.
pub fn explain(error: &reqwest::Error, env: &Env) -> String {
    match error.url() {
        Some(url) => super::explain(error, url, &Route::new(url, env)).to_string(),
        None => format!("the connection broke: {}", super::root_cause(error)),
    }
}
