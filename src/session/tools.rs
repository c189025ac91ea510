//! What a session can call: its toolbox, and the servers and sub-agents behind it.

use std::sync::Arc;

use super::context::SessionContext;
use super::delegate::SubAgentContext;
use super::servers::Servers;
use crate::protocol::ToolSpec;
use crate::tools::Toolbox;

pub(super) struct Tools {
    pub toolbox: Toolbox,
    pub servers: Option<Servers>,
    /// Set if the agent has sub-agents.
    pub sub_agents: Option<Arc<SubAgentContext>>,
}

impl Tools {
    /// Gives the new list if a server has changed its tools.
    pub async fn refresh(&mut self, session: &SessionContext) -> Option<Arc<[ToolSpec]>> {
        let changed =
            self.servers.as_mut()?.refresh(&session.site.outside, &session.events).await?;
        self.toolbox.replace_live(changed)
    }

    pub fn note_user_text(&self, text: &str) {
        self.sub_agents.iter().for_each(|sub_agents| sub_agents.note_user_text(text));
    }

    pub fn note_models(&self, specs: &[String]) {
        self.sub_agents.iter().for_each(|sub_agents| sub_agents.set_models(specs));
    }

    pub async fn close(&mut self) {
        if let Some(servers) = self.servers.take() {
            servers.close().await;
        }
    }
}
