//! The agent's MCP servers outside a session: how they are, and the sign-ins to them.

use tokio_util::sync::CancellationToken;

use super::Service;
use crate::mcp::{self, Browser, Status, Unused};
use crate::protocol::{Error, ErrorContext, ErrorKind, Result, bail};
use crate::session::{self, DeclaredServers, Opener, Services};

impl Service {
    /// Connects to each server that is trusted, which starts those that are programs.
    pub async fn mcp_servers(
        &self,
        services: Services,
        cancel: CancellationToken,
    ) -> Result<Vec<Status>> {
        let http = services.http.clone();
        let DeclaredServers { servers, unused, workspace } =
            self.declared_servers(services, &cancel).await?;
        let statuses = mcp::statuses(servers, &workspace, &http, &*self.warn);
        let statuses = cancel.run_until_cancelled(statuses).await;
        workspace.refreshes.finish().await;
        let misconfigured = unused.into_iter().filter_map(|(name, why)| match why {
            Unused::Misconfigured(cause) => Some(Status::misconfigured(name, &cause)),
            Unused::Disabled | Unused::Untrusted => None,
        });
        Ok(statuses.ok_or_else(Error::aborted)?.into_iter().chain(misconfigured).collect())
    }

    /// Returns once the user has signed in and the tokens are stored.
    pub async fn mcp_login(
        &self,
        name: &str,
        browser: &dyn Browser,
        services: Services,
        cancel: CancellationToken,
    ) -> Result<()> {
        self.refuse_user_sign_in()?;
        let http = services.http.clone();
        let DeclaredServers { servers, unused, workspace } =
            self.declared_servers(services, &cancel).await?;
        let failed = format!("Cannot sign in to MCP server {name:?}");
        match unused.iter().find(|(other, _)| other == name).map(|(_, why)| why) {
            Some(Unused::Disabled) => bail!(Usage, "{failed}: its entry is disabled"),
            Some(Unused::Misconfigured(cause)) => bail!(Usage, "{failed}: {cause}"),
            Some(Unused::Untrusted) => {
                bail!("{failed}: the folder that declares it is not trusted")
            }
            None => {}
        }
        let Some(server) = servers.iter().find(|server| server.name == name) else {
            let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            let agent = self.folders.home.shown();
            bail!(
                NotFound,
                "The agent in {agent} has no MCP server {name:?}. Its trusted ones are: {names}. \
                 For another agent's, give the same --dir or --agent as when you run it."
            );
        };
        let signing_in = mcp::log_in(server.clone(), browser, &workspace, &http);
        let outcome = cancel.run_until_cancelled(signing_in).await.ok_or_else(Error::aborted)?;
        let outcome = outcome.map_err(|it| it.reword(|cause| workspace.secrets.mask(cause).into()));
        outcome.kind(ErrorKind::Auth).context(failed)
    }

    /// Says whether there was a sign-in. It runs nothing, so it needs no trust, and the server need
    /// not be declared any more.
    pub async fn mcp_logout(&self, name: &str) -> Result<bool> {
        self.refuse_user_sign_in()?;
        let project = self.folders.workspace_servers().map(|(dir, _)| session::project_owner(dir));
        let mut has_removed = false;
        for owner in std::iter::once(self.folders.home.name()).chain(project) {
            has_removed |= mcp::log_out(&owner, name, &self.env).await?;
        }
        Ok(has_removed)
    }

    fn refuse_user_sign_in(&self) -> Result<()> {
        if self.subject.location.user.is_some() {
            bail!(Usage, "A sign-in to an MCP server belongs to the agent, so name no user");
        }
        Ok(())
    }

    async fn declared_servers(
        &self,
        services: Services,
        cancel: &CancellationToken,
    ) -> Result<DeclaredServers> {
        let (warn, steps) = (self.warn.clone(), Opener::declared_servers);
        Opener::without_session(
            self.options(),
            services,
            move |text| warn(text),
            cancel.clone(),
            steps,
        )
        .await
    }
}
