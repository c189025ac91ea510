//! Sends rmcp's OAuth requests with our HTTP client, so that the query's proxy and certificates
//! apply, and only to addresses at which codes and tokens are safe.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::{Url, form_urlencoded};

use crate::env::Env;
use crate::files::text;
use crate::http::{self as client, Http};
use crate::protocol::{Error, Result, bail};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_QUOTE_CHARS: usize = 1_000;

#[derive(Clone)]
pub(super) struct Requests {
    pub server: Url,
    pub http: Http,
    pub env: Env,
    /// Replaces the `resource` of a token request. rmcp knows the server's own name for itself only
    /// right after discovery, and a refresh does without that.
    pub resource: Option<String>,
}

impl Requests {
    pub async fn manager(&self) -> Result<AuthorizationManager> {
        let requests = Arc::new(self.clone());
        let manager =
            AuthorizationManager::new_with_oauth_http_client(self.server.clone(), requests);
        manager.await.map_err(|error| self.explain(&error))
    }

    /// The server chooses these addresses, so only one on this machine may name this machine.
    pub fn check(&self, url: &Url) -> Result<()> {
        let origin = url.origin().ascii_serialization();
        match (url.scheme(), client::is_local(url)) {
            ("http" | "https", true) if client::is_local(&self.server) => Ok(()),
            ("http" | "https", true) => bail!("a remote server cannot sign in through {origin}"),
            ("https", false) => Ok(()),
            ("http", false) => bail!("a sign-in needs https, which {origin} does not use"),
            (scheme, _) => bail!("a sign-in needs https, and it names a {scheme}: address"),
        }
    }

    /// Some of rmcp's errors leave their cause to `source`, and some quote a whole answer.
    pub fn explain(&self, error: &AuthError) -> Error {
        let mut words = error.to_string();
        if let AuthError::DiscoveryRequestFailed { .. } = error {
            words.extend(error.source().map(|cause| format!(": {cause}")));
        }
        text::head(&text::one_line(&self.env.secrets().mask(&words)), MAX_QUOTE_CHARS).into()
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>> {
        let (head, mut body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|error| error.to_string())?;
        self.check(&url)?;
        if let Some(resource) = &self.resource {
            let others = form_urlencoded::parse(&body).filter(|(name, _)| name != "resource");
            let mut form = form_urlencoded::Serializer::new(String::new());
            body = form.extend_pairs(others).append_pair("resource", resource).finish().into();
        }
        // Never retried: a code or a refresh token may be good only once.
        let client = self.http.client(&url, &self.env).map_err(|it| it.to_string())?;
        let request = client.request(head.method, url).headers(head.headers).body(body);
        let broken = |error| client::describe(&error, &self.env);
        let mut response = request.timeout(TIMEOUT).send().await.map_err(broken)?;
        let body = client::read_whole(&mut response, MAX_ANSWER_BYTES).await.map_err(broken)?;
        let mut answer = http::Response::new(body.ok_or("the answer is larger than 1 MiB")?);
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        Ok(answer)
    }
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async { self.send(request.request).await.map_err(|error| error.message.into()) })
    }
}
