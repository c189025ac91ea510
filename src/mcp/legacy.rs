//! The HTTP+SSE transport, which rmcp has no client for: one event stream brings all of the
//! server's messages, and its first event says where to post ours.
//! <https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse>

use std::sync::Arc;

use bytes::{Buf, Bytes};
use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{AuthRequiredError, InsufficientScopeError};

use super::endpoint::{Endpoint, MAX_MESSAGE_BYTES, WireError};
use super::incoming;
use super::oauth::Authorizer;
use crate::http::{read_up_to, sse};

const EVENT_STREAM: &str = "text/event-stream";
const MAX_ERROR_BODY: usize = 64 << 10;

pub(super) struct LegacySse {
    /// Where messages are posted.
    endpoint: Endpoint,
    authorizer: Arc<Authorizer>,
    stream: Response,
    parser: sse::Parser,
    unread: Bytes,
}

impl LegacySse {
    pub async fn open(endpoint: Endpoint, authorizer: Arc<Authorizer>) -> Result<Self, WireError> {
        let Endpoint { url, headers, client } = &endpoint;
        let get = || client.get(url.clone()).headers(headers.clone()).header(ACCEPT, EVENT_STREAM);
        let stream = authorizer.send(|token| fetch(get(), token)).await?;
        let kind = stream.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if !kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM)) {
            return Err(WireError::UnexpectedContentType(None));
        }
        let parser = sse::Parser::new(MAX_MESSAGE_BYTES);
        let mut legacy = Self { endpoint, authorizer, stream, parser, unread: Bytes::new() };
        let named = legacy.next_event(&["endpoint"]).await?;
        // The headers hold credentials, which are for this origin alone.
        let target = legacy.endpoint.url.join(named.trim()).ok();
        legacy.endpoint.url =
            target.filter(|target| target.origin() == legacy.endpoint.url.origin()).ok_or_else(
                || unexpected("it asks for messages at another origin than that of `url`"),
            )?;
        Ok(legacy)
    }

    pub fn send(
        &self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), WireError>> + use<> {
        let Endpoint { url, headers, client } = self.endpoint.clone();
        let authorizer = self.authorizer.clone();
        async move {
            let body = Bytes::from(serde_json::to_vec(&message)?);
            let post = |token| {
                let request = client.post(url.clone()).headers(headers.clone());
                fetch(request.header(CONTENT_TYPE, "application/json").body(body.clone()), token)
            };
            authorizer.send(post).await.map(drop)
        }
    }

    /// Skips events that are not JSON-RPC messages. Cancel-safe.
    pub async fn receive(&mut self) -> Result<ServerJsonRpcMessage, WireError> {
        loop {
            if let Some(message) =
                incoming::read(self.next_event(&["", "message"]).await?.as_bytes())
            {
                return Ok(message);
            }
        }
    }

    async fn next_event(&mut self, names: &[&str]) -> Result<String, WireError> {
        loop {
            if self.unread.is_empty() {
                let chunk = self.stream.chunk().await?;
                self.unread = chunk.ok_or_else(|| unexpected("it closed the connection"))?;
            }
            let mut rest = &self.unread[..];
            let event = self.parser.next(&mut rest).map_err(unexpected)?;
            let wanted = event.filter(|event| names.contains(&&*event.name));
            self.unread.advance(self.unread.len() - rest.len());
            if let Some(event) = wanted {
                return Ok(event.data);
            }
        }
    }
}

async fn fetch(mut request: RequestBuilder, token: Option<String>) -> Result<Response, WireError> {
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let mut response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
    match (response.status(), challenge.map(str::to_owned)) {
        (StatusCode::UNAUTHORIZED, Some(challenge)) => {
            return Err(WireError::AuthRequired(AuthRequiredError::new(challenge)));
        }
        (StatusCode::FORBIDDEN, Some(challenge)) => {
            return Err(WireError::InsufficientScope(InsufficientScopeError::new(challenge, None)));
        }
        _ => {}
    }
    let body = read_up_to(&mut response, MAX_ERROR_BODY).await;
    Err(unexpected(format!("HTTP {}: {}", response.status(), String::from_utf8_lossy(&body))))
}

fn unexpected(what: impl ToString) -> WireError {
    WireError::UnexpectedServerResponse(what.to_string().into())
}
