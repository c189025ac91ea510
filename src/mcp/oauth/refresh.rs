//! Replaces an access token. Many servers take a refresh token once, and end the sign-in if it comes
//! again, so the read, the request and the write all happen under the file's lock.

use rmcp::transport::auth::{
    AuthError, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, OAuthTokenResponse,
    StoredCredentials,
};
use serde_json::json;

use super::requests::Requests;
use super::store::{SignIn, SignInFile};
use crate::protocol::{Error, Result};
use crate::workspace::Pending;

/// The token to use in place of `stale`, or `None` if only a new sign-in helps.
pub(super) async fn refresh(
    file: &SignInFile,
    requests: &Requests,
    stale: &str,
    pending: Pending,
) -> Result<Option<String>> {
    let (file, requests, stale) = (file.clone(), requests.clone(), stale.to_owned());
    // A task of its own, since a call that is cancelled halfway would lose the new refresh token.
    let task = tokio::spawn(async move {
        let locked = file.lock().await?;
        let Some(mut sign_in) = file.read(&requests.server).await? else { return Ok(None) };
        // Another process or call was first.
        if sign_in.access_token.as_ref() != Some(&stale) {
            return Ok(sign_in.access_token);
        }
        let _unsaved = pending.begin().await.ok_or_else(Error::aborted)?;
        match exchange(&sign_in, requests).await? {
            Some(response) => sign_in.take_tokens(&response),
            None => (sign_in.access_token, sign_in.refresh_token) = (None, None),
        }
        locked.write(&sign_in).await?;
        Ok(sign_in.access_token)
    });
    task.await.map_err(|panic| format!("Internal error: {panic}"))?
}

/// It goes to the authorization server of the sign-in, whichever the MCP server names by now.
async fn exchange(sign_in: &SignIn, requests: Requests) -> Result<Option<OAuthTokenResponse>> {
    let SignIn { client_id, authorization_server: metadata, .. } = sign_in;
    let requests = Requests { resource: Some(sign_in.resource.clone()), ..requests };
    let mut manager = requests.manager().await?;
    let tokens = serde_json::from_value(json!({
        "token_type": "bearer",
        "access_token": sign_in.access_token,
        "refresh_token": sign_in.refresh_token,
    }))?;
    let issuer = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
    let stored = StoredCredentials::new(client_id.clone(), Some(tokens), Vec::new(), None);
    let mut client = OAuthClientConfig::new(client_id, &sign_in.url);
    client.client_secret.clone_from(&sign_in.client_secret);
    let refreshed = async {
        let store = InMemoryCredentialStore::new();
        store.save(stored.with_issuer(Some(issuer))).await?;
        manager.set_credential_store(store);
        manager.set_metadata(metadata.clone());
        manager.configure_client(client)?;
        manager.refresh_token().await
    };
    match refreshed.await {
        Ok(response) => Ok(Some(response)),
        Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
        // The server has forgotten the client, and a new sign-in registers another.
        Err(AuthError::TokenRefreshFailed(cause)) if cause.contains("invalid_client") => Ok(None),
        Err(error) => Err(requests.explain(&error)),
    }
}
