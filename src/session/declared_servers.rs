//! The MCP servers that a session would start, for a client that manages them. It needs no model.

use std::collections::HashSet;

use serde_json::Value;

use super::opener::Opener;
use super::servers::ServerList;
use crate::mcp::{self, Server, Unused};
use crate::protocol::Result;
use crate::workspace::{AGENT_DIR, Workspace};

pub struct DeclaredServers {
    pub servers: Vec<Server>,
    /// The other entries, by name.
    pub unused: Vec<(String, Unused)>,
    /// Where the servers run.
    pub workspace: Workspace,
}

impl Opener {
    /// It may ask about trust.
    pub fn declared_servers(&self) -> Result<DeclaredServers> {
        let entered = self.enter()?;
        let (variables, settings) = (&entered.variables, &self.settings);
        let mut agent = self.load_main(&entered)?;
        let of_project = entered.folders.workspace_servers().and_then(|(_, it)| it.ok());
        let written = [&agent.manifest.mcp_servers, &of_project.unwrap_or_default()]
            .map(|it| mcp::declared(it, &Value::Null));
        let parts = entered.parts_needing_trust(Some(&agent));
        let (subject, mut env) = (settings.trust_subject(), variables.untrusted.clone());
        if self.settle_trust(settings.trust, &subject, &parts, &env)? {
            env = variables.trusted.clone();
        } else {
            agent.manifest.mcp_servers.take();
        }
        env.set(AGENT_DIR, entered.folders.home.files_dir().to_string_lossy().into_owned());
        let servers = self.list_servers(&agent, &env)?;
        let workspace = Workspace::new(entered.folders.workspace.clone(), env);
        workspace.secrets.add(servers.written_secrets(&agent));
        let ServerList(servers) = servers;
        let unused = written.into_iter().flat_map(|it| {
            it.servers.into_iter().map(|it| (it.name, Unused::Untrusted)).chain(it.unused)
        });
        let mut names: HashSet<_> = servers.iter().map(|it| it.name.clone()).collect();
        let unused = unused.filter(|(name, _)| names.insert(name.clone())).collect();
        Ok(DeclaredServers { servers, unused, workspace })
    }
}
