//! The HTTP+SSE transport, which rmcp has no client for: one event stream brings all of the
//! server's messages, and its first event says where to post ours.
//! <https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse>

use bytes::{Buf, Bytes};
use http::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};

use super::endpoint::{Endpoint, MAX_MESSAGE_BYTES, WireError};
use crate::http::{read_up_to, sse};

const EVENT_STREAM: &str = "text/event-stream";
const MAX_ERROR_BODY: usize = 64 << 10;

pub(super) struct LegacySse {
    /// Where messages are posted.
    endpoint: Endpoint,
    stream: Response,
    parser: sse::Parser,
    unread: Bytes,
}

impl LegacySse {
    pub async fn open(endpoint: Endpoint) -> Result<Self, WireError> {
        let request = endpoint.client.get(endpoint.url.clone()).headers(endpoint.headers.clone());
        let stream = fetch(request.header(ACCEPT, EVENT_STREAM)).await?;
        let kind = stream.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if !kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM)) {
            return Err(WireError::UnexpectedContentType(None));
        }
        let parser = sse::Parser::new(MAX_MESSAGE_BYTES);
        let mut legacy = Self { endpoint, stream, parser, unread: Bytes::new() };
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
        let Endpoint { url, headers, client } = &self.endpoint;
        let request = client.post(url.clone()).headers(headers.clone());
        async move {
            let body = serde_json::to_vec(&message)?;
            fetch(request.header(CONTENT_TYPE, "application/json").body(body)).await.map(drop)
        }
    }

    /// Skips events that are not JSON-RPC messages. Cancel-safe.
    pub async fn receive(&mut self) -> Result<ServerJsonRpcMessage, WireError> {
        loop {
            if let Ok(message) = serde_json::from_str(&self.next_event(&["", "message"]).await?) {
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

async fn fetch(request: RequestBuilder) -> Result<Response, WireError> {
    let mut response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let body = read_up_to(&mut response, MAX_ERROR_BODY).await;
    Err(unexpected(format!("HTTP {}: {}", response.status(), String::from_utf8_lossy(&body))))
}

fn unexpected(what: impl ToString) -> WireError {
    WireError::UnexpectedServerResponse(what.to_string().into())
}
