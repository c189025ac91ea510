//! Offers the tools and resources of Model Context Protocol servers as [`Tool`]s. A server that
//! cannot be used costs a warning and nothing else, and with no server nothing is started.

mod client;
mod config;
mod connection;
mod content;
mod endpoint;
mod legacy;
mod listing;
mod names;
mod resources;
mod tool;
mod variables;
mod wire;

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::Instant;

pub use config::{Declared, Server, Transport, declared};
pub use names::Names;
pub use tool::remote_tool;

use crate::http::Http;
use crate::tools::Tool;
use crate::workspace::Workspace;
use client::ServerClient;
use listing::Listing;
use tool::ServerTool;

use crate::protocol::Result;

/// One session's servers. Dropping it kills their processes, while [`Servers::close`] lets them
/// exit cleanly.
#[derive(Default)]
pub struct Servers {
    listed_servers: Vec<ListedServer>,
    names: Names,
}

struct ListedServer {
    client: Arc<ServerClient>,
    listing: Listing,
    /// The client's change count when `listing` was requested.
    listed_at: u64,
}

impl Servers {
    /// Connects to all servers concurrently. Dropping the future stops everything that it has
    /// started.
    pub async fn connect(
        servers: Vec<Server>,
        workspace: &Workspace,
        http: &Http,
        warnings: &mut Vec<String>,
    ) -> Self {
        let clients: Vec<_> = servers
            .into_iter()
            .map(|server| Arc::new(ServerClient::new(server, http.clone())))
            .collect();
        let joined =
            join_all(clients.iter().map(|client| ListedServer::list(client, workspace))).await;
        let mut listed_servers = Vec::new();
        for (client, server) in clients.iter().zip(joined) {
            warnings.extend(client.take_warnings());
            match server {
                Ok(server) => listed_servers.push(server),
                Err(cause) => warnings.push(config::skipped(client.name(), &cause.message)),
            }
        }
        Self { listed_servers, names: Names::default() }
    }

    /// Lists again the servers that have announced a change, and says whether there were any.
    /// If the future is dropped, the next call does the work.
    pub async fn refresh(&mut self, workspace: &Workspace, warnings: &mut Vec<String>) -> bool {
        let is_stale = |server: &&mut ListedServer| server.listed_at != server.client.changes();
        let stale: Vec<_> = self.listed_servers.iter_mut().filter(is_stale).collect();
        let fresh =
            join_all(stale.iter().map(|server| ListedServer::list(&server.client, workspace)))
                .await;
        let has_listed = !stale.is_empty();
        for (server, fresh) in stale.into_iter().zip(fresh) {
            match fresh {
                Ok(fresh) => *server = fresh,
                Err(cause) => {
                    server.listed_at = server.client.changes();
                    server.client.warn(&format!("keeps its earlier list of tools: {cause}"));
                }
            }
        }
        warnings
            .extend(self.listed_servers.iter().flat_map(|server| server.client.take_warnings()));
        has_listed
    }

    /// In the order of the servers. A tool keeps its name for the whole session.
    pub fn tools(&mut self) -> Vec<Box<dyn Tool>> {
        let listed = || {
            self.listed_servers.iter().flat_map(|server| {
                server.listing.tools.iter().map(move |tool| (&server.client, tool))
            })
        };
        let pairs: Vec<_> =
            listed().map(|(client, tool)| (client.name(), &*tool.spec.name)).collect();
        let mut tools: Vec<Box<dyn Tool>> = Vec::new();
        for ((client, tool), name) in listed().zip(self.names.assign(&pairs)) {
            tools.push(Box::new(ServerTool::new(name, tool.clone(), client.clone())));
        }
        let holders = self.listed_servers.iter().filter(|server| server.listing.has_resources);
        tools.extend(resources::tools(holders.map(|server| server.client.clone()).collect()));
        tools
    }

    /// Closes all connections and processes concurrently, within a time limit.
    pub async fn close(&mut self) {
        join_all(self.listed_servers.iter().map(|server| server.client.close())).await;
        self.listed_servers.clear();
    }
}

impl ListedServer {
    async fn list(client: &Arc<ServerClient>, workspace: &Workspace) -> Result<Self> {
        let deadline = Instant::now() + client.server.timeout;
        let connection = client.connection(workspace).await?;
        let listed_at = client.changes();
        let listed = Listing::read(client, &connection, deadline, workspace).await;
        Ok(Self { client: client.clone(), listing: listed?, listed_at })
    }
}
