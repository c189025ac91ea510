//! What a session can call: its toolbox, and the servers and sub-agents behind it.

use std::sync::Arc;

use super::context::SessionContext;
use super::delegate::SubAgentContext;
use crate::mcp::Servers;
use crate::protocol::{History, ToolSpec};
use crate::tools::Toolbox;

pub(super) struct Tools {
    pub toolbox: Toolbox,
    pub servers: Option<Servers>,
    /// Set if the agent has sub-agents.
    pub sub_agents: Option<Arc<SubAgentContext>>,
}

impl Tools {
    /// Gives the new list if a server has changed its tools, or the model has found others.
    pub async fn refresh(
        &mut self,
        session: &SessionContext,
        history: &History,
    ) -> Option<Arc<[ToolSpec]>> {
        let mut previous = None;
        if let Some(servers) = &mut self.servers
            && servers.refresh(&session.site.outside, &session.events.warner()).await
        {
            previous = Some(self.toolbox.specs());
            self.toolbox.replace_live(servers.tools());
        }
        let may_differ = self.toolbox.list_found(history) || previous.is_some();
        may_differ.then(|| self.toolbox.specs()).filter(|specs| Some(specs) != previous.as_ref())
    }

    pub fn note_user_text(&self, text: &str) {
        self.sub_agents.iter().for_each(|sub_agents| sub_agents.note_user_text(text));
    }

    pub async fn close(&mut self) {
        if let Some(servers) = self.servers.take() {
            servers.close().await;
        }
    }
}
