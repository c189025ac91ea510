//! What a user can do with servers outside a session: see how each one is, sign in and sign out.

use std::sync::Arc;

use futures_util::future::join_all;
use serde::Serialize;

use super::client::ServerClient;
use super::listing::Listing;
use super::names::Names;
use super::oauth::{self, Browser, SignInFile};
use super::prompts::PromptCommand;
use super::server::{Server, SignInUse, Transport, parse_url};
use crate::env::{Env, secret_rules};
use crate::http::Http;
use crate::protocol::{Result, bail};
use crate::workspace::Workspace;

/// What came of connecting to an MCP server.
#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "McpServerStatus"))]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub name: String,
    /// The program, or the origin and path of the URL. The rest of either may hold a key.
    pub target: String,
    pub state: State,
    /// Why it is not connected.
    pub problem: Option<String>,
    /// The version of MCP that it speaks with Gitagent.
    pub protocol: Option<String>,
    /// It is remote, and its entry has no `Authorization` header.
    pub can_sign_in: bool,
    pub is_signed_in: bool,
    pub tools: Vec<String>,
    pub prompts: Vec<PromptCommand>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "McpServerState"))]
#[serde(rename_all = "camelCase")]
pub enum State {
    Connected,
    NeedsSignIn,
    #[default]
    Failed,
}

impl Status {
    /// For an entry that cannot be read.
    pub fn misconfigured(name: String, cause: &str) -> Self {
        Self { name, problem: Some(format!("its entry is wrong: {cause}")), ..Self::default() }
    }
}

/// Connects to each server as a session would, and closes it again.
pub async fn statuses(
    servers: Vec<Server>,
    workspace: &Workspace,
    http: &Http,
    warn: &(dyn Fn(&str) + Sync),
) -> Vec<Status> {
    let status = async |server| {
        let client = Arc::new(ServerClient::new(server, http.clone(), None));
        let status = status(&client, workspace).await;
        client.close().await;
        client.take_warnings().iter().for_each(|it| warn(&workspace.secrets.mask(it)));
        status
    };
    join_all(servers.into_iter().map(status)).await
}

async fn status(client: &Arc<ServerClient>, workspace: &Workspace) -> Status {
    let Workspace { env, secrets, .. } = workspace;
    let listed = Listing::read(client, workspace).await;
    let server = client.filled_in(env);
    let url = server.transport.url().and_then(|url| parse_url(url).ok());
    let file = server.owner().map(|owner| SignInFile::of(owner, &server.name, env, secrets));
    // As it is written, since a variable in it may be a key.
    let written = client.server.transport.url().and_then(|url| parse_url(url).ok());
    let path = written.as_ref().map_or("", |url| url.path().trim_end_matches('/'));
    let path = path.replace("%7B", "{").replace("%7D", "}");
    let target = match (&server.transport, &url) {
        (Transport::Stdio { command, .. }, _) => command.clone(),
        (_, url) => url.iter().map(|url| url.origin().ascii_serialization() + &path).collect(),
    };
    let mut status = Status {
        name: server.name.clone(),
        target: secrets.mask(&target).into(),
        state: State::Connected,
        can_sign_in: file.is_some(),
        is_signed_in: match file.zip(url) {
            Some((file, url)) => file.has_token(&url).await,
            None => false,
        },
        ..Status::default()
    };
    match listed {
        Ok(listing) => {
            let (listings, names) = (std::slice::from_ref(&listing), &mut Names::default());
            status.tools =
                Listing::tools(listings, names).into_iter().map(|it| it.spec.name).collect();
            status.prompts = Listing::prompts(listings).into_iter().map(|it| it.command).collect();
            status.protocol = listing.protocol;
        }
        Err(cause) => {
            let is_refused = status.can_sign_in && client.link.challenge.lock().is_some();
            status.state = if is_refused { State::NeedsSignIn } else { State::Failed };
            status.problem = Some(secrets.mask(&cause.message).into());
        }
    }
    status
}

/// Replaces the server's sign-in, once the user has finished a new one.
pub async fn log_in(
    server: Server,
    browser: &dyn Browser,
    workspace: &Workspace,
    http: &Http,
) -> Result<()> {
    let Workspace { env, secrets, .. } = workspace;
    let file = match (server.owner(), server.transport.url()) {
        (Some(owner), _) => SignInFile::of(owner, &server.name, env, secrets),
        (None, None) => bail!(Usage, "it is a program on this machine. Give it its keys in `env`"),
        (None, _) => bail!(Usage, "its entry has an Authorization header, which is used instead"),
    };
    // How a server refuses a stranger says where to sign in, and for which scopes.
    let stranger = Server { sign_in: SignInUse::None, ..server };
    let client = Arc::new(ServerClient::new(stranger, http.clone(), None));
    let listed = Listing::read(&client, workspace).await;
    client.close().await;
    let challenge = client.link.challenge.lock().clone();
    if challenge.is_none() {
        listed?;
    }
    let Server { transport, oauth, .. } = client.filled_in(env);
    secrets.add(secret_rules::in_setting(
        "CLIENT_SECRET",
        oauth.client_secret.as_deref().unwrap_or(""),
    ));
    if oauth.client_id.as_ref().is_some_and(String::is_empty) {
        bail!(Usage, "`oauth.clientId` names a variable that is not set");
    }
    let url = parse_url(transport.url().unwrap_or_default())?;
    oauth::log_in(url, &oauth, challenge, &file, browser, (http, workspace)).await
}

/// Deletes the sign-in that `owner` has for its server of that name, and says whether it had one.
pub async fn log_out(owner: &str, name: &str, env: &Env) -> Result<bool> {
    SignInFile::of(owner, name, env, &env.secrets()).remove().await
}
