//! What stays the same for the whole of an open session. Its parts and its sub-agents share it.

use std::sync::Arc;

use super::events::EventSink;
use super::services::Services;
use super::settings::Settings;
use crate::agent::Agent;
use crate::folders::{AgentHome, Folders};
use crate::hooks::Hooks;
use crate::memory::ProjectMemory;
use crate::policy::Policy;
use crate::sandbox::ActiveSandbox;
use crate::workspace::Workspace;

pub(super) struct SessionContext {
    pub id: String,
    pub settings: Settings,
    pub services: Services,
    pub events: EventSink,
    pub agent: Arc<Agent>,
    pub site: Arc<WorkSite>,
    pub hooks: Arc<Hooks>,
    pub policy: Policy,
    pub budget_usd: Option<f64>,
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
    pub sandbox: Option<ActiveSandbox>,
}

impl SessionContext {
    pub fn is_sub_agent(&self) -> bool {
        self.depth > 0
    }

    pub fn max_turns(&self) -> u32 {
        self.settings.model.max_turns.map_or(self.agent.manifest.max_turns(), Into::into)
    }
}
