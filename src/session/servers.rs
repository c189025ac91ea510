//! A session's MCP servers: which there are, and connecting to them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::opener::Opener;
use super::test_run::TestRun;
use crate::agent::{Agent, Runner};
use crate::env::{Env, secret_rules};
use crate::files;
use crate::folders::MCP_FILE;
use crate::mcp::{self, Declared, Person, Server, Servers, SignInUse, Transport};
use crate::protocol::Result;
use crate::workspace::Workspace;

/// Of two servers with one name, the option's wins over the agent's, and that over the workspace's.
#[derive(Default)]
pub(super) struct ServerList(pub Vec<Server>);

impl Opener {
    pub(super) fn list_servers(&self, agent: &Agent, env: &Env) -> Result<ServerList> {
        let folders = &self.settings.folders;
        let mut list = self.own_servers(agent, &self.settings.trust_subject());
        let Some((dir, written)) = folders.workspace_servers() else { return Ok(list) };
        let written =
            written.inspect_err(|it| self.events.warn(&it.to_string())).unwrap_or_default();
        let mut theirs = self.declared(&written, &Value::Null, dir);
        theirs.retain(|server| list.0.iter().all(|own| own.name != server.name));

        let parts: Vec<_> =
            theirs.iter().map(|server| format!("MCP server {}", server.name)).collect();
        if self.trusts_project(dir, MCP_FILE, &parts, env)? {
            self.grant_sign_ins(&mut theirs, &project_owner(dir));
            list.0.extend(theirs);
        }
        Ok(list)
    }

    /// Those of the agent and of the option. They use the sign-ins of `owner`.
    pub(super) fn own_servers(&self, agent: &Agent, owner: &str) -> ServerList {
        let (written, option) = (&agent.manifest.mcp_servers, &self.settings.options.mcp_servers);
        let folders = &self.settings.folders;
        let mut servers = self.declared(written, option, &folders.workspace);
        if folders.is_separate() {
            let of_option = mcp::declared(&Value::Null, option).servers;
            let of_agent = mcp::declared(written, &Value::Null).servers.into_iter();
            for own in of_agent.filter(|own| of_option.iter().all(|it| it.name != own.name)) {
                if let Some(place) = servers.iter_mut().find(|it| it.name == own.name) {
                    *place = starting_in(own, folders.home.running_dir());
                }
            }
        }
        self.grant_sign_ins(&mut servers, owner);
        ServerList(servers)
    }

    /// A sign-in is the operator's own account, which the agent's users get only if the entry says so.
    fn grant_sign_ins(&self, servers: &mut [Server], owner: &str) {
        let has_user = self.settings.folders.home.user.is_some();
        for server in servers {
            server.sign_in = match has_user && !server.oauth.is_shared {
                true => SignInUse::Withheld,
                false => SignInUse::Of(owner.into()),
            };
        }
    }

    fn declared(&self, written: &Value, option: &Value, dir: &Path) -> Vec<Server> {
        let Declared { servers, problems, .. } = mcp::declared(written, option);
        problems.iter().for_each(|problem| self.events.warn(&problem.message));
        servers.into_iter().map(|server| starting_in(server, dir)).collect()
    }
}

/// Whose sign-ins the servers in the `.mcp.json` of this folder use.
pub fn project_owner(dir: &Path) -> String {
    files::real_path(dir).join(MCP_FILE).to_string_lossy().into_owned()
}

/// A server's `cwd` counts from the folder that declares it, unless it starts with `~` or a variable.
fn starting_in(mut server: Server, dir: &Path) -> Server {
    if let Transport::Stdio { cwd, .. } = &mut server.transport
        && !cwd.as_ref().is_some_and(|cwd| cwd.starts_with(['~', '$']))
    {
        *cwd = Some(dir.join(cwd.take().unwrap_or_default()).to_string_lossy().into_owned());
    }
    server
}

impl ServerList {
    /// Gives the names of the servers that it has left out.
    pub fn skip_unless_allowed(&mut self, test: &TestRun) -> Vec<String> {
        self.0.extract_if(.., |it| !test.allows_server(&it.name)).map(|it| it.name).collect()
    }

    /// The files that the servers are started with.
    pub fn program_files(&self) -> Vec<PathBuf> {
        let named = self.0.iter().flat_map(|server| match &server.transport {
            Transport::Stdio { command, args, cwd: Some(cwd), .. } => {
                std::iter::once(command).chain(args).map(|word| Path::new(cwd).join(word)).collect()
            }
            _ => Vec::new(),
        });
        named.filter(|path| path.is_file()).collect()
    }

    /// The keys that are written in these entries, and in those of tools that make requests.
    pub fn written_secrets(&self, agent: &Agent) -> Vec<(String, String)> {
        let of_servers = self.0.iter().flat_map(|server| match &server.transport {
            Transport::Stdio { env, .. } => env,
            Transport::Remote { headers, .. } => headers,
        });
        let of_tools = agent.all_tools().flat_map(|tool| match &tool.runner {
            Runner::Http { headers, .. } | Runner::Mcp { headers, .. } => headers.as_slice(),
            Runner::Script { .. } => &[],
        });
        let settings = of_servers.chain(of_tools);
        let of_clients = self.0.iter().filter_map(|server| server.oauth.client_secret.as_ref());
        let settings = settings.map(|(name, value)| (name.as_str(), value));
        let settings = settings.chain(of_clients.map(|secret| ("CLIENT_SECRET", secret)));
        settings.flat_map(|(name, value)| secret_rules::in_setting(name, value)).collect()
    }

    /// `None` if there is no server, or after an abort.
    pub async fn connect(self, opener: &Opener, workspace: &Workspace) -> Option<Servers> {
        let Opener { settings, services, events, abort } = opener;
        if self.0.is_empty() {
            return None;
        }
        let person = || Person::new(services.host.clone(), workspace.secrets.clone());
        let person = settings.can_ask_user().then(person);
        let (filters, warn) = (settings.filters.clone(), &events.warner());
        let connecting = Servers::connect(self.0, workspace, &services.http, person, filters, warn);
        abort.run_until_cancelled(connecting).await
    }
}
