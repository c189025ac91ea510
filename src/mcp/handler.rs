//! Answers what a server asks of us: roots, and questions for the user. rmcp refuses the rest.

#![expect(deprecated, reason = "roots are deprecated in 2026-07-28, but servers still use them")]

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rmcp::model::{
    ClientConfig, CustomRequest, CustomResult, ElicitRequestParams, ElicitResult,
    ElicitationAction, ErrorCode, Implementation, ListRootsResult, ProtocolVersion, Root,
};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::json;
use url::Url;

use super::incoming::INVALID_REQUEST;
use super::link::Link;
use super::server::{Server, Transport};
use crate::files;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub(super) enum Era {
    /// Up to 2025-11-25, a connection starts with `initialize`.
    Handshake,
    /// From 2026-07-28 on, each request says who sends it.
    Stateless,
}

pub(super) struct Handler {
    name: String,
    roots: Vec<PathBuf>,
    link: Arc<Link>,
    era: Era,
}

impl Handler {
    /// The variables of `server` must be filled in already.
    pub fn new(server: &Server, link: &Arc<Link>, workspace: &Workspace, era: Era) -> Self {
        Self { name: server.name.clone(), roots: roots(server, workspace), link: link.clone(), era }
    }
}

/// Servers such as the official one for files let roots replace the folders in their arguments, so
/// by default one that was given a folder gets none. A remote one has no use for our paths.
fn roots(server: &Server, Workspace { dir, env, .. }: &Workspace) -> Vec<PathBuf> {
    match (&server.roots, &server.transport) {
        (Some(roots), _) => {
            roots.iter().map(|it| files::real_path(&env.resolve(dir, it))).collect()
        }
        (None, Transport::Stdio { command, args, cwd, .. }) => {
            let cwd = env.resolve(dir, cwd.as_deref().unwrap_or("."));
            // A folder may also be in `--root=data`, or in a line for a shell.
            let lines = || args.iter().chain([command]).map(String::as_str);
            let mut words = lines().chain(lines().flat_map(|it| it.split([' ', '=', '"', '\''])));
            let has_folder = words.any(|it| !it.is_empty() && env.resolve(&cwd, it).is_dir());
            Vec::from_iter((!has_folder).then(|| dir.clone()))
        }
        (None, _) => Vec::new(),
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = json!({ "elicitation": { "form": {}, "url": {} } });
        // From 2026-07-28 on, a server fails a call for which it may not ask.
        if !self.roots.is_empty() || matches!(self.era, Era::Stateless) {
            capabilities["roots"] = json!({});
        }
        let capabilities = serde_json::from_value(capabilities).unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("gitagent", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        let root = |path: &PathBuf| {
            Some(Root::new(Url::from_file_path(path).ok()?).with_name(files::name_of(path)))
        };
        Ok(ListRootsResult::new(self.roots.iter().filter_map(root).collect()))
    }

    /// The user is asked only while a request waits for the server, and the question ends with it.
    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let mut waiting = self.link.waiting.subscribe();
        let is_idle = waiting.borrow().is_empty();
        let Some(person) = self.link.person.as_ref().filter(|_| !is_idle) else {
            self.link.has_declined.store(true, Ordering::Relaxed);
            return Ok(ElicitResult::new(ElicitationAction::Decline));
        };
        let ended = async { drop(waiting.wait_for(HashMap::is_empty).await) };
        let cancelled = ElicitResult::new(ElicitationAction::Cancel);
        Ok(tokio::select! {
            answer = person.elicit(&self.name, request) => answer,
            () = ended => cancelled,
            () = context.ct.cancelled() => cancelled,
        })
    }

    /// A request that we know also comes here if its parameters cannot be read.
    async fn on_custom_request(
        &self,
        CustomRequest { method, .. }: CustomRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match method.as_str() {
            "elicitation/create" | "roots/list" | "ping" => {
                ErrorData::invalid_params(format!("Invalid parameters of {method}"), None)
            }
            INVALID_REQUEST => ErrorData::invalid_request("Invalid request", None),
            _ => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None),
        })
    }
}
