//! A sign-in: the authorization code flow with PKCE. rmcp does the discovery, the registration and
//! the checks of state and issuer.

use std::time::Duration;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig,
};
use tokio::time::sleep;
use url::Url;

use super::callback::{Callback, parameter};
use super::requests::Requests;
use super::store::{SignIn, SignInFile};
use crate::files::text;
use crate::http::Http;
use crate::mcp::server::OAuth;
use crate::protocol::{Result, bail};
use crate::workspace::Workspace;

const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REASON_CHARS: usize = 300;
/// A program that always gives the same wrong address must not be asked without end.
const MAX_PASTES: usize = 20;

/// How a client takes the user to the authorization server.
#[async_trait]
pub trait Browser: Send + Sync {
    /// `url` is always http or https. A browser on another machine cannot reach the callback, so
    /// this may return the address that it ended at. It is dropped when the sign-in ends.
    /// If that is the wrong address, it is called again with the `problem`, and only asks again.
    async fn open(&self, url: &str, problem: Option<&str>) -> Result<Option<String>>;
}

/// `challenge` is the `WWW-Authenticate` of the server's refusal, if it has refused.
pub(in crate::mcp) async fn log_in(
    url: Url,
    settings: &OAuth,
    challenge: Option<String>,
    file: &SignInFile,
    browser: &dyn Browser,
    (http, workspace): (&Http, &Workspace),
) -> Result<()> {
    let (http, env) = (http.clone(), workspace.env.clone());
    let requests = Requests { server: url.clone(), http, env, resource: None };
    requests.check(&url)?;
    let explain = |error: AuthError| requests.explain(&error);
    let mut manager = requests.manager().await?;
    if let Some(issuer) = &settings.issuer {
        manager.set_expected_issuer(issuer).map_err(explain)?;
    }
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
    let found = found.map_err(explain)?;
    if challenge.is_none() && !found.source.is_discovered() {
        bail!(Usage, "it asks for no sign-in");
    }
    let metadata = found.metadata;
    let page = Url::parse(&metadata.authorization_endpoint);
    requests.check(&page.map_err(|_| "its authorization endpoint is not an address")?)?;
    manager.set_metadata(metadata.clone());

    let mut sign_in =
        SignIn { url: url.to_string(), authorization_server: metadata, ..SignIn::default() };
    sign_in.scopes = match &settings.scopes {
        scopes if scopes.is_empty() => manager.select_initial_scopes(&[]).await,
        scopes => scopes.clone(),
    };
    let issuer = sign_in.authorization_server.issuer.clone();
    let earlier = file.read(&url).await?.filter(|it| it.authorization_server.issuer == issuer);
    // Scopes that the entry names are a limit.
    if let Some(earlier) = earlier.filter(|_| settings.scopes.is_empty()) {
        sign_in.add_scopes(earlier.scopes.iter().map(String::as_str));
    }
    let callback = Callback::listen(settings.callback_port).await?;
    let scopes: Vec<_> = sign_in.scopes.iter().map(String::as_str).collect();
    let client = match known_client(settings, &sign_in.authorization_server, &callback.address)? {
        Some(client) => manager.configure_client(client.clone()).map(|()| client),
        None => manager.register_client("Gitagent", callback.address.as_str(), &scopes).await,
    };
    let client = client.map_err(explain)?;
    let page = manager.get_authorization_url(&scopes).await.map_err(explain)?;
    let page = Url::parse(&page).map_err(|error| error.to_string())?;
    (sign_in.client_id, sign_in.client_secret) = (client.client_id, client.client_secret);
    // rmcp's own parameters come last, after any that the endpoint has itself.
    let own = |name: &str| page.query_pairs().filter(|(key, _)| key == name).last();
    let [state, resource] = ["state", "resource"].map(|name| own(name).unwrap_or_default().1);
    sign_in.resource = resource.into();

    let (returned, visit) = tokio::select! {
        biased;
        pasted = pasted(browser, &page, &state) => (pasted?, None),
        visit = callback.visit(&state) => visit.map(|visit| (visit.url.clone(), Some(visit)))?,
        () = sleep(TIMEOUT) => bail!("it was not finished in {} minutes", TIMEOUT.as_secs() / 60),
    };
    let outcome = finish(&returned, &state, sign_in, &manager, &requests, file).await;
    match (visit, &outcome) {
        (None, _) => {}
        (Some(visit), Ok(())) => {
            visit.answer("200 OK", "Gitagent is signed in. You can close this page.").await;
        }
        (Some(visit), Err(cause)) => {
            visit.answer("400 Bad Request", &format!("The sign-in failed: {cause}")).await;
        }
    }
    outcome
}

/// `None` if Gitagent has to register itself.
fn known_client(
    settings: &OAuth,
    metadata: &AuthorizationMetadata,
    callback: &Url,
) -> Result<Option<OAuthClientConfig>> {
    let takes_document = metadata.additional_fields.get("client_id_metadata_document_supported");
    let document = settings.client_metadata_url.as_ref();
    let document = document.filter(|_| takes_document.is_some_and(|it| *it == true));
    let Some(id) = settings.client_id.as_ref().or(document) else {
        if metadata.registration_endpoint.is_none() {
            bail!("it registers no clients. Register one by hand, and set `oauth.clientId`");
        }
        return Ok(None);
    };
    let mut client = OAuthClientConfig::new(id, callback.as_str());
    client.client_secret = settings.client_secret.clone().filter(|it| !it.is_empty());
    Ok(Some(client))
}

/// Never returns if the client has nothing to paste.
async fn pasted(browser: &dyn Browser, page: &Url, state: &str) -> Result<Url> {
    const WRONG: &str = "That is not the address at which this sign-in ended. Paste it again.";
    // The address of the page itself has the state too.
    let is_last = |url: &Url| {
        parameter(url, "state").as_deref() == Some(state)
            && parameter(url, "code").or(parameter(url, "error")).is_some()
    };
    for attempt in 0..MAX_PASTES {
        let Some(text) = browser.open(page.as_str(), (attempt > 0).then_some(WRONG)).await? else {
            return std::future::pending().await;
        };
        if let Some(url) = Url::parse(text.trim()).ok().filter(is_last) {
            return Ok(url);
        }
    }
    bail!("that is not the address at which this sign-in ended")
}

async fn finish(
    returned: &Url,
    state: &str,
    mut sign_in: SignIn,
    manager: &AuthorizationManager,
    requests: &Requests,
    file: &SignInFile,
) -> Result<()> {
    let Some(code) = parameter(returned, "code") else {
        let reason = ["error", "error_description"].map(|name| parameter(returned, name));
        let reason = text::one_line(&Vec::from_iter(reason.into_iter().flatten()).join(": "));
        bail!(Auth, "no access was granted ({})", text::head(&reason, MAX_REASON_CHARS));
    };
    let issuer = parameter(returned, "iss");
    let tokens = manager.exchange_code_for_token_with_issuer(&code, state, issuer.as_deref()).await;
    sign_in.take_tokens(&tokens.map_err(|error| requests.explain(&error))?);
    file.lock().await?.write(&sign_in).await
}
