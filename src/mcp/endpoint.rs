//! A remote server's URL and headers, and the errors of the transports.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use url::Url;

use super::server::{Pairs, parse_url};
use crate::env::Env;
use crate::http::Http;
use crate::protocol::Result;

pub(super) const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub(super) const OVERSIZED_ANSWER: &str = "its answer is larger than 16 MiB";

/// The error type of all three transports. rmcp's HTTP error has variants for the other two as
/// well.
pub(super) type WireError = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub(super) struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
    pub client: reqwest::Client,
}

impl Endpoint {
    pub fn new(url: &str, pairs: &Pairs, http: &Http, env: &Env) -> Result<Self> {
        let url = parse_url(url)?;
        let mut headers = HeaderMap::new();
        for (name, value) in pairs {
            let invalid =
                || format!("the header {name:?} has a character that HTTP does not allow");
            let name = HeaderName::try_from(name.trim()).map_err(|_| invalid())?;
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.try_insert(name, value).map_err(|_| "it has too many headers")?;
        }
        // The protocol fixes these two, and examples written for curl carry them.
        headers.remove(ACCEPT);
        headers.remove(CONTENT_TYPE);
        let client = http.client(&url, env).map_err(|error| error.to_string())?;
        Ok(Self { url, headers, client })
    }
}

/// Names no more of the URL than its origin, since the rest may hold a key.
pub(super) fn explain(error: &WireError, env: &Env) -> String {
    const CREDENTIALS: &str = "check the token in `headers`";
    const ADDRESS: &str = "check `url`, and whether `type` should be http or sse";
    match error {
        StreamableHttpError::Client(error) => match error.status() {
            Some(status) => format!("HTTP {status}"),
            None => crate::http::describe(error, env),
        },
        StreamableHttpError::Auth(AuthError::OAuthError(words)) => words.clone(),
        StreamableHttpError::AuthRequired(_) => format!("HTTP 401 Unauthorized; {CREDENTIALS}"),
        StreamableHttpError::InsufficientScope(_) => format!("HTTP 403 Forbidden; {CREDENTIALS}"),
        StreamableHttpError::ResponseBodyTooLarge { .. } => OVERSIZED_ANSWER.into(),
        StreamableHttpError::UnexpectedContentType(_) => {
            format!("its answer is not MCP; {ADDRESS}")
        }
        StreamableHttpError::UnexpectedServerResponse(answer) => {
            let (status, body) = answer.split_once(':').unwrap_or((answer, ""));
            match status.strip_prefix("HTTP ").and_then(|status| status.get(..3)) {
                Some("401" | "403") => format!("{status}; {CREDENTIALS}. {body}"),
                Some("404" | "405") => format!("{status}; {ADDRESS}"),
                _ => answer.to_string(),
            }
        }
        other => other.to_string(),
    }
}
