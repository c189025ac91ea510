//! Offers the tools and resources of Model Context Protocol servers as [`Tool`]s. A server that
//! cannot be used costs a warning and nothing else, and with no server nothing is started.

mod config;
mod connection;
mod content;
mod endpoint;
mod legacy;
mod link;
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
use link::Link;
use listing::Listing;
use tool::ServerTool;

/// One session's servers. Dropping it kills their processes; [`Servers::close`] is more polite.
#[derive(Default)]
pub struct Servers {
    members: Vec<Member>,
    names: Names,
}

struct Member {
    link: Arc<Link>,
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
        let links: Vec<_> =
            servers.into_iter().map(|server| Arc::new(Link::new(server, http.clone()))).collect();
        let joined = join_all(links.iter().map(|link| Member::list(link, workspace))).await;
        let mut members = Vec::new();
        for (link, member) in links.iter().zip(joined) {
            warnings.extend(link.take_warnings());
            match member {
                Ok(member) => members.push(member),
                Err(cause) => warnings.push(config::skipped(link.name(), &cause)),
            }
        }
        Self { members, names: Names::default() }
    }

    /// Lists again the servers that have announced a change, and says whether there were any.
    /// If the future is dropped, the next call does the work.
    pub async fn refresh(&mut self, workspace: &Workspace, warnings: &mut Vec<String>) -> bool {
        let is_stale = |member: &&mut Member| member.listed_at != member.link.changes();
        let stale: Vec<_> = self.members.iter_mut().filter(is_stale).collect();
        let fresh =
            join_all(stale.iter().map(|member| Member::list(&member.link, workspace))).await;
        let has_listed = !stale.is_empty();
        for (member, fresh) in stale.into_iter().zip(fresh) {
            match fresh {
                Ok(fresh) => *member = fresh,
                Err(cause) => {
                    member.listed_at = member.link.changes();
                    member.link.warn(&format!("keeps its earlier list of tools: {cause}"));
                }
            }
        }
        warnings.extend(self.members.iter().flat_map(|member| member.link.take_warnings()));
        has_listed
    }

    /// In the order of the servers. A tool keeps its name for the whole session.
    pub fn tools(&mut self) -> Vec<Box<dyn Tool>> {
        let listed = || {
            self.members.iter().flat_map(|member| {
                member.listing.tools.iter().map(move |tool| (&member.link, tool))
            })
        };
        let pairs: Vec<_> = listed().map(|(link, tool)| (link.name(), &*tool.spec.name)).collect();
        let mut tools: Vec<Box<dyn Tool>> = Vec::new();
        for ((link, tool), name) in listed().zip(self.names.assign(&pairs)) {
            tools.push(Box::new(ServerTool::new(name, tool.clone(), link.clone())));
        }
        let holders = self.members.iter().filter(|member| member.listing.has_resources);
        tools.extend(resources::tools(holders.map(|member| member.link.clone()).collect()));
        tools
    }

    /// Closes all connections and processes concurrently, within a time limit.
    pub async fn close(&mut self) {
        join_all(self.members.iter().map(|member| member.link.close())).await;
        self.members.clear();
    }
}

impl Member {
    async fn list(link: &Arc<Link>, workspace: &Workspace) -> Result<Self, String> {
        let deadline = Instant::now() + link.server.timeout;
        let connection = link.connection(workspace).await?;
        let listed_at = link.changes();
        let listed = Listing::read(link, &connection, deadline, workspace).await;
        Ok(Self { link: link.clone(), listing: listed?, listed_at })
    }
}
