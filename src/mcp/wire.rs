//! Wraps the three transports as one, and tracks open calls, progress and list changes. Those are
//! handled here because rmcp runs its handlers as separate tasks, which may see a notification only
//! after the result that followed it.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetMeta, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::io::DuplexStream;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;

use super::endpoint::{Endpoint, MAX_MESSAGE_BYTES, WireError};
use super::incoming;
use super::legacy::LegacySse;
use super::link::Link;
use super::oauth::{Authorizer, BearerClient};

/// A broken event stream is resumed for some two seconds; a call that waits on it then fails.
const RESUME_ATTEMPTS: usize = 3;
const FIRST_RESUME_DELAY: Duration = Duration::from_millis(250);

pub(super) struct TrackedTransport {
    pub inner: AnyTransport,
    pub traffic: Arc<TransportState>,
}

pub(super) enum AnyTransport {
    Stdio(Box<AsyncRwTransport<RoleClient, DuplexStream, ChildStdin>>),
    Http(StreamableHttpClientTransport<BearerClient>),
    Sse(Box<LegacySse>),
}

#[derive(Default)]
pub(super) struct TransportState {
    pub link: Arc<Link>,
    /// Calls that the server has neither answered nor been told to cancel.
    pub open_calls: watch::Sender<HashSet<RequestId>>,
    /// Set once no more can arrive, with the cause if the transport has one.
    pub end: OnceLock<Option<WireError>>,
}

impl AnyTransport {
    pub fn stdio(stdin: ChildStdin, stdout: ChildStdout) -> Self {
        let transport = AsyncRwTransport::new(incoming::sifted(stdout), stdin);
        Self::Stdio(transport.with_max_line_length(MAX_MESSAGE_BYTES).into())
    }

    pub fn http(Endpoint { url, headers, client }: Endpoint, authorizer: Arc<Authorizer>) -> Self {
        let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone()));
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.collect())
            .max_sse_event_size(MAX_MESSAGE_BYTES);
        let mut backoff = ExponentialBackoff::default();
        backoff.max_times = Some(RESUME_ATTEMPTS);
        backoff.base_duration = FIRST_RESUME_DELAY;
        config.retry_config = Arc::new(backoff);
        let client = BearerClient { client, authorizer };
        Self::Http(StreamableHttpClientTransport::with_client(client, config))
    }
}

impl TransportState {
    fn finish_call(&self, id: Option<&RequestId>) {
        self.open_calls.send_if_modified(|calls| id.is_some_and(|id| calls.remove(id)));
    }
}

/// rmcp gives each request a progress token of its own, but does not tell the caller which.
fn use_callers_progress_token(request: &mut ClientRequest) {
    if let ClientRequest::CallToolRequest(call) = request
        && let Some(token) = call.params.meta.take().and_then(|meta| meta.get_progress_token())
    {
        request.get_meta_mut().set_progress_token(token);
    }
}

impl Transport<RoleClient> for TrackedTransport {
    type Error = WireError;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), WireError>> + Send + 'static {
        let (mut opened, mut cancelled) = (None, None);
        match &mut message {
            JsonRpcMessage::Request(sent)
                if matches!(sent.request, ClientRequest::CallToolRequest(_)) =>
            {
                use_callers_progress_token(&mut sent.request);
                self.traffic.open_calls.send_if_modified(|calls| calls.insert(sent.id.clone()));
                opened = Some(sent.id.clone());
            }
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(notice) = &sent.notification {
                    cancelled.clone_from(&notice.params.request_id);
                }
            }
            _ => {}
        }
        let traffic = self.traffic.clone();
        let sending = match &mut self.inner {
            AnyTransport::Stdio(stdio) => stdio.send(message).err_into().boxed(),
            AnyTransport::Http(http) => http.send(message).boxed(),
            AnyTransport::Sse(legacy) => legacy.send(message).boxed(),
        };
        sending.inspect(move |sent| {
            traffic.finish_call(cancelled.or(opened.filter(|_| sent.is_err())).as_ref());
        })
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let received = match &mut self.inner {
            AnyTransport::Stdio(stdio) => stdio.receive().await.ok_or(None),
            AnyTransport::Http(http) => http.receive().await.ok_or(None),
            AnyTransport::Sse(legacy) => legacy.receive().await.map_err(Some),
        };
        let mut message = received.map_err(|cause| self.traffic.end.get_or_init(|| cause)).ok()?;
        match &mut message {
            JsonRpcMessage::Response(response) => {
                self.traffic.finish_call(Some(&response.id));
                super::content::repair_result(&mut response.result);
            }
            JsonRpcMessage::Error(error) => self.traffic.finish_call(error.id.as_ref()),
            JsonRpcMessage::Notification(notice) => match &notice.notification {
                ServerNotification::ToolListChangedNotification(_)
                | ServerNotification::ResourceListChangedNotification(_)
                | ServerNotification::PromptListChangedNotification(_) => {
                    self.traffic.link.note_change();
                }
                ServerNotification::ProgressNotification(it) => {
                    self.traffic.link.report(&it.params)
                }
                _ => {}
            },
            JsonRpcMessage::Request(_) => {}
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), WireError> {
        match &mut self.inner {
            AnyTransport::Stdio(stdio) => Ok(stdio.close().await?),
            AnyTransport::Http(http) => http.close().await,
            AnyTransport::Sse(_) => Ok(()),
        }
    }
}
