//! Puts the stored token on each request to a server. A request that is refused with 401 was not
//! acted on, so it is sent once more after a refresh.

use std::collections::HashMap;
use std::sync::Arc;

use http::{HeaderName, HeaderValue, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::auth::{AuthError, WWWAuthenticateParams};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use url::Url;

use super::refresh::refresh;
use super::requests::Requests;
use super::store::SignInFile;
use crate::http::Http;
use crate::mcp::endpoint::{MAX_MESSAGE_BYTES, WireError};
use crate::mcp::incoming::sifted_events;
use crate::mcp::link::Link;
use crate::mcp::server::{Server, SignInUse};
use crate::protocol::Result;
use crate::workspace::{Pending, Workspace};

const NOT_FOR_USERS: &str = "it needs a sign-in, and a session with a user gets none unless the entry has `oauth: { shared: true }`";

pub(in crate::mcp) struct Authorizer {
    /// `None` if no sign-in may be used.
    file: Option<SignInFile>,
    is_withheld: bool,
    /// Then a refusal may be about a key in them.
    has_headers: bool,
    /// The command that signs in.
    command: String,
    requests: Requests,
    refreshes: Pending,
    link: Arc<Link>,
}

impl Authorizer {
    pub fn new(
        server: &Server,
        url: &Url,
        link: &Arc<Link>,
        http: &Http,
        Workspace { env, secrets, refreshes, .. }: &Workspace,
    ) -> Self {
        let (http, env) = (http.clone(), env.clone());
        Self {
            file: server.owner().map(|owner| SignInFile::of(owner, &server.name, &env, secrets)),
            is_withheld: server.sign_in == SignInUse::Withheld && server.can_sign_in(),
            has_headers: !server.transport.headers().is_empty(),
            command: server.login_command(),
            requests: Requests { server: url.clone(), http, env, resource: None },
            refreshes: refreshes.clone(),
            link: link.clone(),
        }
    }

    /// `send` is given the token. The file is read each time, so a sign-in or a sign-out in another
    /// process counts at once.
    pub async fn send<T, F: Future<Output = Result<T, WireError>>>(
        &self,
        send: impl Fn(Option<String>) -> F,
    ) -> Result<T, WireError> {
        let token = self.token().await.map_err(|cause| refusal(cause.message))?;
        let mut error = match send(token.clone()).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        if let Some((file, stale)) = self.file.as_ref().zip(token.as_ref())
            && is_unauthorized(&error)
        {
            let fresh = refresh(file, &self.requests, stale, self.refreshes.clone())
                .await
                .map_err(|cause| {
                    let advice = format!("If that lasts, run `{}`", self.command);
                    refusal(format!("its token could not be refreshed ({cause}). {advice}"))
                })?;
            if fresh.is_some() {
                error = match send(fresh).await {
                    Ok(answer) => return Ok(answer),
                    Err(error) => error,
                };
            }
        }
        Err(self.explain(error, token.is_some()).await)
    }

    async fn token(&self) -> Result<Option<String>> {
        let Some(file) = &self.file else { return Ok(None) };
        let Some(sign_in) = file.read(&self.requests.server).await? else { return Ok(None) };
        if let Some(token) = sign_in.access_token.as_ref().filter(|_| sign_in.is_due())
            && let Ok(Some(fresh)) =
                refresh(file, &self.requests, token, self.refreshes.clone()).await
        {
            return Ok(Some(fresh));
        }
        // If the refresh has failed, the token may still be good, and the server will say.
        Ok(sign_in.access_token)
    }

    /// Says what to do about an error that a sign-in would mend.
    async fn explain(&self, error: WireError, had_token: bool) -> WireError {
        let challenge = error.auth_challenge().unwrap_or_default();
        let demand = WWWAuthenticateParams::parse(challenge, &self.requests.server);
        if !is_unauthorized(&error) && !demand.is_insufficient_scope() {
            return error;
        }
        *self.link.challenge.lock() = Some(challenge.into());
        let Some(file) = &self.file else {
            return if self.is_withheld { refusal(NOT_FOR_USERS.into()) } else { error };
        };
        let cause = match demand.scope {
            _ if !had_token && self.has_headers => {
                "it refuses the key in `headers`, or needs a sign-in (HTTP 401)".into()
            }
            _ if !had_token => "it needs a sign-in (HTTP 401)".into(),
            _ if is_unauthorized(&error) => "its sign-in has expired or was revoked".into(),
            None => "its sign-in does not allow this".into(),
            Some(scopes) => match self.demand(file, &scopes).await {
                Ok(()) => format!("its sign-in lacks the scope {scopes}"),
                Err(cause) => format!("its demand for the scope {scopes} cannot be kept: {cause}"),
            },
        };
        refusal(format!("{cause}. Run `{}`", self.command))
    }

    /// Makes the next sign-in ask for these too.
    async fn demand(&self, file: &SignInFile, scopes: &str) -> Result<()> {
        let locked = file.lock().await?;
        let Some(mut sign_in) = file.read(&self.requests.server).await? else { return Ok(()) };
        sign_in.add_scopes(scopes.split_whitespace());
        locked.write(&sign_in).await
    }
}

fn refusal(words: String) -> WireError {
    WireError::Auth(AuthError::OAuthError(words))
}

/// A 401 without a challenge comes in two other forms.
fn is_unauthorized(error: &WireError) -> bool {
    match error {
        WireError::AuthRequired(_) => true,
        WireError::Client(error) => error.status() == Some(StatusCode::UNAUTHORIZED),
        WireError::UnexpectedServerResponse(answer) => answer.starts_with("HTTP 401"),
        _ => false,
    }
}

/// For rmcp's streamable HTTP transport. Its own `AuthClient` refreshes a refused token even when
/// another process already has.
#[derive(Clone)]
pub(in crate::mcp) struct BearerClient {
    pub client: reqwest::Client,
    pub authorizer: Arc<Authorizer>,
}

type Headers = HashMap<HeaderName, HeaderValue>;

impl StreamableHttpClient for BearerClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, WireError> {
        let post = |token| {
            let mut limits = StreamableHttpResponseLimits::default();
            limits.max_sse_event_size = MAX_MESSAGE_BYTES;
            limits.max_json_response_size = MAX_MESSAGE_BYTES;
            self.client.post_message_with_response_limits(
                uri.clone(),
                message.clone(),
                session.clone(),
                token,
                headers.clone(),
                limits,
            )
        };
        Ok(match (self.authorizer.send(post).await?, message) {
            (
                StreamableHttpPostResponse::Sse(events, session),
                ClientJsonRpcMessage::Request(call),
            ) => StreamableHttpPostResponse::Sse(sifted_events(events, Some(call.id)), session),
            (answer, _) => answer,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, WireError> {
        let get = |token| {
            self.client.get_stream_with_max_sse_event_size(
                uri.clone(),
                session.clone(),
                last_event.clone(),
                token,
                headers.clone(),
                MAX_MESSAGE_BYTES,
            )
        };
        Ok(sifted_events(self.authorizer.send(get).await?, None))
    }

    /// It starts no refresh, whose result a process that is about to exit might not get to store.
    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), WireError> {
        let Authorizer { file, requests, .. } = &*self.authorizer;
        let sign_in = match file {
            Some(file) => file.read(&requests.server).await.ok().flatten(),
            None => None,
        };
        let token = sign_in.and_then(|it| it.access_token);
        self.client.delete_session(uri, session, token, headers).await
    }
}
