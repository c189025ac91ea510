//! A session's MCP servers, and the tools of theirs that it may offer.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::outlet::Outlet;
use super::{Options, Session};
use crate::agent::{Agent, Runner};
use crate::env::secret_rules;
use crate::http::Http;
use crate::mcp::{self, Declared, Transport};
use crate::protocol::ToolFilter;
use crate::tools::Tool;
use crate::workspace::Workspace;

pub(super) struct Servers {
    connected: mcp::Servers,
    /// They also apply to lists that come later.
    filters: Vec<ToolFilter>,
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
        Some(Self { connected, filters: options.tool_filters() })
    }

    pub fn tools(&mut self) -> Vec<Box<dyn Tool>> {
        let mut tools = self.connected.tools();
        tools.retain(|tool| self.filters.iter().all(|it| it.allows(&tool.spec().name, &[])));
        tools
    }

    /// With the tools that the filters leave out.
    pub fn all_names(&mut self) -> Vec<String> {
        self.connected.tools().iter().map(|tool| tool.spec().name.clone()).collect()
    }

    pub async fn close(mut self) {
        self.connected.close().await;
    }
}

/// The files that the servers are started with.
pub(super) fn program_files(agent: &Agent, options: &Options, dir: &Path) -> Vec<PathBuf> {
    let servers = mcp::declared(&agent.manifest_json["mcp_servers"], &options.mcp_servers).servers;
    let named = servers.iter().flat_map(|server| match &server.transport {
        Transport::Stdio { command, args, cwd, .. } => {
            let folder = dir.join(cwd.as_deref().unwrap_or_default());
            std::iter::once(command).chain(args).map(|word| folder.join(word)).collect()
        }
        _ => Vec::new(),
    });
    named.filter(|path| path.is_file()).collect()
}

/// The keys that are written in the entries of servers and of tools that make requests.
pub(super) fn written_secrets(agent: &Agent, options: &Options) -> Vec<(String, String)> {
    let servers = mcp::declared(&agent.manifest_json["mcp_servers"], &options.mcp_servers).servers;
    let of_servers = servers.iter().flat_map(|server| match &server.transport {
        Transport::Stdio { env, .. } => env,
        Transport::Http { headers, .. } | Transport::Sse { headers, .. } => headers,
    });
    let tools = agent.tools.iter().chain(agent.plugins.iter().flat_map(|plugin| &plugin.tools));
    let of_tools = tools.flat_map(|tool| match &tool.runner {
        Runner::Http { headers, .. } | Runner::Mcp { headers, .. } => headers.as_slice(),
        _ => &[],
    });
    let settings = of_servers.chain(of_tools);
    settings.flat_map(|(name, value)| secret_rules::in_setting(name, value)).collect()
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
