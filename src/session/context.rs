//! What stays the same for the whole of an open session. Its parts and its sub-agents share it.

use std::sync::Arc;

use super::events::EventSink;
use super::services::Services;
use super::settings::Settings;
use crate::agent::Agent;
use crate::folders::{AgentHome, Folders};
use crate::git::Provenance;
use crate::hooks::Hooks;
use crate::memory::ProjectMemory;
use crate::model::Overrides;
use crate::policy::{PermissionMode, Policy};
use crate::protocol::{ErrorContext, ErrorKind, Result, SessionId, covers_tool};
use crate::remote::without_model;
use crate::sandbox::ActiveSandbox;
use crate::workspace::Workspace;

pub(super) struct SessionContext {
    pub id: SessionId,
    pub settings: Arc<Settings>,
    pub services: Services,
    pub events: EventSink,
    pub agent: Arc<Agent>,
    pub site: Arc<WorkSite>,
    pub hooks: Arc<Hooks>,
    pub policy: Policy,
    pub budget_usd: Option<f64>,
    /// The `providerOptions` and `headers` of this session and of those above it.
    pub overrides: Arc<[Overrides]>,
    pub wants_web_search: bool,
    /// How many sessions are above this one.
    pub depth: usize,
}

/// Where a session works. A sub-agent works where its parent does.
pub(super) struct WorkSite {
    /// With the agent's version, if it comes from a commit.
    pub folders: Folders,
    pub home: Arc<AgentHome>,
    pub project: ProjectMemory,
    pub workspace: Arc<Workspace>,
    /// For MCP servers and other tools that reach outside. It is `workspace`, except in a test,
    /// whose sandbox has no network and which lets them out by name.
    pub outside: Arc<Workspace>,
    pub sandbox: Option<ActiveSandbox>,
}

impl SessionContext {
    pub fn is_sub_agent(&self) -> bool {
        self.depth > 0
    }

    /// Whether the provider's web search is on now. Warns if it is wanted but not allowed.
    pub fn check_web_search(&self) -> bool {
        let filters = &self.settings.filters;
        let mut banned = filters.iter().flat_map(|filter| &filter.disallowed);
        let is_forbidden =
            self.policy.denies("web_fetch") || banned.any(|name| covers_tool(name, "web_fetch"));
        let place = match self.policy.mode() {
            _ if !self.wants_web_search => return false,
            _ if is_forbidden => "a session that forbids web_fetch",
            PermissionMode::Plan => "plan mode",
            _ if !self.site.workspace.allows_network() => "a sandbox without network",
            _ => return true,
        };
        self.events.warn(&format!("Web search is off in {place}"));
        false
    }

    pub fn note_changed_files(&self) {
        self.services.store.iter().for_each(|store| store.note_changed_files());
    }

    /// Returns once the store, if there is one, has all that has happened so far. In repo mode the
    /// files go first, so that no result is stored whose work is only on this machine.
    pub async fn save(&self) -> Result<()> {
        let Some(store) = &self.services.store else { return Ok(()) };
        if let Some(repo) = self.settings.clone.as_ref().filter(|_| store.has_changed_files()) {
            let _only_one = repo.pushing.lock().await;
            repo.checkout.add_secrets(&self.site.workspace.secrets);
            let provenance = Provenance { session: self.id.clone(), ..without_model("") };
            repo.checkout.push_work(provenance).await.kind(ErrorKind::Storage)?;
        }
        store.save().await
    }

    pub fn max_turns(&self) -> u32 {
        self.settings.options.max_turns.map_or(self.agent.manifest.max_turns(), Into::into)
    }
}
