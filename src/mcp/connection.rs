//! One connection to one server, from handshake to shutdown, and its error messages.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::DynamicTransportError;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::DropGuard;

use super::endpoint::{self, Endpoint, OVERSIZED_ANSWER, WireError};
use super::handler::{Era, Handler};
use super::incoming::INVALID_ANSWER;
use super::legacy::LegacySse;
use super::link::Link;
use super::oauth::Authorizer;
use super::server::{Pairs, Server, Transport};
use super::subscription;
use super::wire::{AnyTransport, TrackedTransport, TransportState};
use crate::env::{Env, Secrets};
use crate::files::{self, text};
use crate::http::Http;
use crate::process::{self, Ending, LongRunningChild};
use crate::protocol::{Result, bail};
use crate::workspace::Workspace;

const EXEMPT: &str = "`sandbox: false` on the server runs it outside the sandbox";
/// The only variables of the query's environment that a server's process inherits.
const BASE_VARIABLES: [&str; 11] = [
    "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "USER",
];
/// Programs on Windows find the system and their own files by these.
#[rustfmt::skip]
const WINDOWS_VARIABLES: [&str; 14] = [
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
];
const KEPT_STDERR_BYTES: usize = 8 << 10;
const MAX_QUOTE_CHARS: usize = 1_000;
/// How long to wait for cancellations to be sent, and then again for the transport to close.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// How `initialize` is refused by a server that knows only 2026-07-28.
const OTHER_ERA_CODES: [ErrorCode; 4] = [
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::INVALID_PARAMS,
];

/// Makes requests, and answers what the server needs to know for them.
pub(super) type Requester = OwnedRwLockReadGuard<RunningService<RoleClient, Handler>>;

pub(super) struct Connection {
    pub peer: Peer<RoleClient>,
    service: Arc<RwLock<RunningService<RoleClient, Handler>>>,
    subscription: Mutex<Option<DropGuard>>,
    diagnostics: Diagnostics,
}

/// All that it takes to connect. The variables of `server` must be filled in already.
pub(super) struct Target<'a> {
    pub server: &'a Server,
    pub link: &'a Arc<Link>,
    pub http: &'a Http,
    pub workspace: &'a Workspace,
    pub deadline: Instant,
}

pub(super) struct Refusal {
    pub cause: String,
    /// The server has answered that it does not know this way to start.
    pub is_other_era: bool,
}

impl<T: Into<crate::protocol::Error>> From<T> for Refusal {
    fn from(cause: T) -> Self {
        Self { cause: cause.into().message, is_other_era: false }
    }
}

/// The state needed to explain why a server stopped responding.
struct Diagnostics {
    traffic: Arc<TransportState>,
    child: Option<LongRunningChild>,
    env: Env,
    secrets: Secrets,
}

impl Connection {
    pub async fn open(target: &Target<'_>, era: Era) -> Result<Self, Refusal> {
        let Target { server, link, http, workspace, deadline } = *target;
        let limit = server.timeout;
        let traffic = Arc::new(TransportState { link: link.clone(), ..Default::default() });
        let (env, secrets) = (workspace.env.clone(), workspace.secrets.clone());
        let mut diagnostics = Diagnostics { traffic: traffic.clone(), child: None, env, secrets };
        let inner = match &server.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let (child, stdin, stdout) =
                    start(command, args, env, cwd.as_deref(), server.is_exempt, workspace).await?;
                diagnostics.child = Some(child);
                AnyTransport::stdio(stdin, stdout)
            }
            _ if !server.is_exempt && !workspace.allows_network() => {
                bail!("the sandbox has no network; {EXEMPT}");
            }
            Transport::Remote { url, headers, is_sse } => {
                let endpoint = Endpoint::new(url, headers, http, &workspace.env)?;
                let authorizer =
                    Authorizer::new(server, &endpoint.url, link, http, workspace).into();
                if *is_sse {
                    let opening = timeout_at(deadline, LegacySse::open(endpoint, authorizer));
                    let opened = opening.await.map_err(|_| timeout_message(limit))?;
                    AnyTransport::Sse(Box::new(opened.map_err(|it| diagnostics.explain_wire(&it))?))
                } else {
                    AnyTransport::http(endpoint, authorizer)
                }
            }
        };
        let lifecycle = match era {
            Era::Handshake => ClientLifecycleMode::Initialize,
            Era::Stateless => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
        };
        let handshake = Handler::new(server, link, workspace, era)
            .serve_with_lifecycle(TrackedTransport { inner, traffic }, lifecycle);
        let outcome = timeout_at(deadline, handshake).await;
        let is_other_era = matches!(&outcome, Ok(Err(ClientInitializeError::JsonRpcError(error)))
            if OTHER_ERA_CODES.contains(&error.code));
        let cause = match outcome {
            Ok(Ok(service)) => {
                let (peer, service) = (service.peer().clone(), Arc::new(RwLock::new(service)));
                return Ok(Self { peer, service, subscription: Mutex::default(), diagnostics });
            }
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => {
                diagnostics.explain_send(&error).await
            }
            Ok(Err(ClientInitializeError::ConnectionClosed(_))) => diagnostics.explain_end().await,
            Ok(Err(ClientInitializeError::NoCompatibleProtocolVersion {
                server_supported,
                ..
            })) => {
                let versions = Vec::from_iter(server_supported.iter().map(ToString::to_string));
                let versions = diagnostics.quote(&versions.join(", "));
                format!("it offers no version of MCP that Gitagent can use, only: {versions}")
            }
            Ok(Err(error)) => diagnostics.quote(&format!("the handshake failed: {error}")),
            Err(_) => timeout_message(limit) + &diagnostics.stop_and_quote_stderr().await,
        };
        // The next attempt starts it again, and two must not run at once.
        if let Some(child) = diagnostics.child.filter(|_| is_other_era) {
            child.stop().await;
        }
        Err(Refusal { cause, is_other_era })
    }

    pub async fn listen_for_changes(&self) {
        let listening = subscription::listen(&self.peer, &self.diagnostics.traffic.link).await;
        *self.subscription.lock() = listening;
    }

    pub async fn requester(&self) -> Requester {
        self.service.clone().read_owned().await
    }

    pub fn has_ended(&self) -> bool {
        self.diagnostics.traffic.end.get().is_some() || self.peer.is_transport_closed()
    }

    pub async fn explain(&self, error: ServiceError) -> String {
        match error {
            // These are our own words, so the server gave no code.
            ServiceError::McpError(error)
                if [INVALID_ANSWER, OVERSIZED_ANSWER].contains(&&*error.message) =>
            {
                error.message.into()
            }
            ServiceError::McpError(error) => {
                self.diagnostics.quote(&format!("{} (error {})", error.message, error.code.0))
            }
            ServiceError::TransportSend(error) => self.diagnostics.explain_send(&error).await,
            ServiceError::TransportClosed => self.diagnostics.explain_end().await,
            ServiceError::UnexpectedResponse => INVALID_ANSWER.into(),
            ServiceError::ResponseTooLarge { .. } => OVERSIZED_ANSWER.into(),
            other => self.diagnostics.quote(&other.to_string()),
        }
    }

    /// Shuts down gracefully. A server that is too slow is abandoned, or killed if it is a child
    /// process.
    pub async fn close(&self) {
        self.subscription.lock().take();
        if !self.has_ended() {
            let mut calls = self.diagnostics.traffic.open_calls.subscribe();
            timeout(CLOSE_TIMEOUT, calls.wait_for(HashSet::is_empty)).await.ok();
        }
        if let Ok(mut service) = timeout(CLOSE_TIMEOUT, self.service.write()).await {
            service.close_with_timeout(CLOSE_TIMEOUT).await.ok();
        }
        if let Some(child) = &self.diagnostics.child {
            child.stop().await;
        }
    }
}

impl Diagnostics {
    /// Shortens text from a server for a message. It masks first, since a cut could split a secret.
    fn quote(&self, words: &str) -> String {
        text::head(&text::one_line(&self.secrets.mask(words)), MAX_QUOTE_CHARS).to_owned()
    }

    fn explain_wire(&self, error: &WireError) -> String {
        self.quote(&endpoint::explain(error, &self.env))
    }

    async fn explain_send(&self, error: &DynamicTransportError) -> String {
        match error.error.downcast_ref::<WireError>().filter(|_| self.child.is_none()) {
            Some(error) => self.explain_wire(error),
            None => self.explain_end().await,
        }
    }

    async fn explain_end(&self) -> String {
        if let Some(Some(error)) = self.traffic.end.get() {
            return self.explain_wire(error);
        }
        let Some(child) = &self.child else { return "it closed the connection".into() };
        let how = match child.stop().await.as_ref().and_then(|exit| exit.ending.as_ref()) {
            Some(Ending::Exited(code)) => format!("it exited with code {code}"),
            Some(Ending::Signalled(signal)) => format!("it was killed by {signal}"),
            _ => "it closed the connection".into(),
        };
        how + &self.stop_and_quote_stderr().await
    }

    /// Stops the child, if there is one, and returns the end of its stderr as a sentence to append.
    async fn stop_and_quote_stderr(&self) -> String {
        let Some(child) = &self.child else { return String::new() };
        let Some(exit) = child.stop().await else { return String::new() };
        let stderr = String::from_utf8_lossy(&exit.stderr.bytes);
        let masked = self.secrets.mask(&stderr);
        // The cut may have gone through a secret, whose rest no mask matches.
        let unsure = if exit.stderr.truncated { self.secrets.longest() } else { 0 };
        let words = text::one_line(&masked[masked.ceil_char_boundary(unsure)..]);
        match text::tail(&words, MAX_QUOTE_CHARS) {
            "" => String::new(),
            words => format!(". Its last output: {words}"),
        }
    }
}

async fn start(
    program: &str,
    args: &[String],
    variables: &Pairs,
    cwd: Option<&str>,
    is_exempt: bool,
    workspace: &Workspace,
) -> Result<(LongRunningChild, ChildStdin, ChildStdout)> {
    let Workspace { dir, env, secrets, children, .. } = workspace;
    let cwd = env.resolve(dir, cwd.unwrap_or("."));
    if !cwd.is_dir() {
        bail!("its `cwd`, {}, is not a folder", cwd.display());
    }
    let path = if program.contains(std::path::is_separator) {
        env.resolve(&cwd, program)
    } else {
        PathBuf::from(program)
    };
    let argv: Vec<_> =
        std::iter::once(path.to_string_lossy().into_owned()).chain(args.iter().cloned()).collect();
    let confined = if is_exempt { None } else { workspace.confined_command(&argv, &cwd).await };
    let command = match confined.transpose().map_err(|error| format!("{error}; {EXEMPT}"))? {
        Some(command) => Ok(command),
        None => process::program(&argv, &cwd, &own_env(env, variables)),
    };
    let started = command.and_then(|mut command| {
        command.envs(variables.iter().cloned());
        LongRunningChild::start(command, KEPT_STDERR_BYTES + secrets.longest(), children)
    });
    started.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::NotFound if program.contains(' ') => "; put its arguments in `args`",
            ErrorKind::NotFound => "; install it, or correct `command`",
            _ => "",
        };
        format!("it cannot be started ({}){advice}", files::describe(&error, program)).into()
    })
}

/// With the server's own `PATH`, if it has one, since that is where its program is looked for.
fn own_env(env: &Env, variables: &Pairs) -> Env {
    let names = BASE_VARIABLES.iter().chain(WINDOWS_VARIABLES.iter().filter(|_| cfg!(windows)));
    let base = names.filter_map(|name| Some((*name, env.get(name)?)));
    let mut own = Env::default();
    for (name, value) in base.chain(variables.iter().map(|(name, value)| (&**name, &**value))) {
        own.set(name, value.into());
    }
    own
}

pub(super) fn timeout_message(limit: Duration) -> String {
    format!("it did not answer within {} ms (timeoutMs)", limit.as_millis())
}
