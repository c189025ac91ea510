//! A session's MCP servers, and the tools of theirs that it may offer.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::outlet::Outlet;
use super::{Options, Session};
use crate::http::Http;
use crate::mcp::{self, Declared};
use crate::tools::Tool;
use crate::workspace::Workspace;

pub(super) struct Servers {
    connected: mcp::Servers,
    /// Says which tools are allowed, of lists that come later too.
    options: Options,
}

impl Servers {
    /// `written` is the manifest's `mcp_servers`. `None` if there is no server, or after an abort.
    pub async fn connect(
        written: &Value,
        options: &Options,
        workspace: &Workspace,
        http: &Http,
        abort: &CancellationToken,
        outlet: &Outlet,
    ) -> Option<Self> {
        let Declared { servers, mut problems } = mcp::declared(written, &options.mcp_servers);
        problems.drain(..).for_each(|problem| outlet.warn(&problem));
        if servers.is_empty() || options.inspect {
            return None;
        }
        let connecting = mcp::Servers::connect(servers, workspace, http, &mut problems);
        let connected = abort.run_until_cancelled(connecting).await?;
        problems.iter().for_each(|problem| outlet.warn(problem));
        Some(Self { connected, options: options.clone() })
    }

    pub fn tools(&mut self) -> Vec<Box<dyn Tool>> {
        let mut tools = self.connected.tools();
        tools.retain(|tool| self.options.allows(&tool.spec().name));
        tools
    }

    pub async fn close(mut self) {
        self.connected.close().await;
    }
}

impl Session {
    /// Brings what servers have changed into the model's next request.
    pub(super) async fn refresh_tools(&mut self) {
        let Some(servers) = &mut self.servers else { return };
        let mut warnings = Vec::new();
        if servers.connected.refresh(&self.workspace, &mut warnings).await
            && let Some(specs) = self.toolbox.replace_live(servers.tools())
        {
            self.gauge.refit(self.models.set_tools(specs));
        }
        warnings.iter().for_each(|warning| self.outlet.warn(warning));
    }
}
