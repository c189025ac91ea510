//! The server on HTTP. Whoever reaches it can run the agent's tools, so each request needs the
//! token, a loopback name in `Host`, and no `Origin` but the server's own.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use bytes::Bytes;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Server;
use crate::protocol::Result;

const PATH: &str = "/mcp";
const MAX_BODY_BYTES: usize = 32 << 20;
/// The pause after a connection could not be accepted, as when file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

struct Endpoint {
    mcp: StreamableHttpService<Server, LocalSessionManager>,
    token: String,
}

/// Cancelled when the connection that brought a request closes.
#[derive(Clone)]
struct Departure(CancellationToken);

pub(super) fn departure(context: &RequestContext<RoleServer>) -> CancellationToken {
    let request = context.extensions.get::<http::request::Parts>();
    request
        .and_then(|it| it.extensions.get::<Departure>())
        .map(|it| it.0.clone())
        .unwrap_or_default()
}

impl Server {
    /// Returns when the server is stopped, and its sessions have closed.
    pub async fn serve_http(self, listener: TcpListener, token: String) -> Result<()> {
        let port = listener.local_addr()?.port();
        let config = StreamableHttpServerConfig::default()
            .with_allowed_origins(
                ["localhost", "127.0.0.1"].map(|it| format!("http://{it}:{port}")),
            )
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            .with_cancellation_token(self.stop.clone());
        // An idle client keeps its MCP session, since not all of them start a new one by themselves.
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(Duration::from_hours(24));
        let server = self.clone();
        let mcp =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
        let endpoint = Arc::new(Endpoint { mcp, token });
        while let Some(accepted) = self.stop.run_until_cancelled(listener.accept()).await {
            let Ok((socket, _)) = accepted else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let (endpoint, left) = (endpoint.clone(), self.stop.child_token());
            tokio::spawn(async move {
                let _cancel_on_close = left.drop_guard_ref();
                let service = service_fn(|mut request: Request<Incoming>| {
                    request.extensions_mut().insert(Departure(left.clone()));
                    endpoint.answer(request)
                });
                let mut builder = http1::Builder::new();
                let serving = builder
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(socket), service);
                left.run_until_cancelled(serving).await;
            });
        }
        self.close().await;
        Ok(())
    }
}

impl Endpoint {
    async fn answer(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<BoxBody<Bytes, Infallible>>, Infallible> {
        let refuse = |status, text: &'static str| {
            let mut response = Response::new(Full::from(text).boxed());
            *response.status_mut() = status;
            response
        };
        if request.uri().path() != PATH {
            return Ok(refuse(StatusCode::NOT_FOUND, "The MCP server is at /mcp."));
        }
        if !self.has_token(&request) {
            let text = "Send the server's token, as Authorization: Bearer <token>.";
            let mut response = refuse(StatusCode::UNAUTHORIZED, text);
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return Ok(response);
        }
        Ok(self.mcp.handle(request).await)
    }

    fn has_token(&self, request: &Request<Incoming>) -> bool {
        let header = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        header.and_then(|it| it.split_once(' ')).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && verify_slices_are_equal(token.trim().as_bytes(), self.token.as_bytes()).is_ok()
        })
    }
}
