//! What a server offers. Lists are read as plain JSON, page by page, so that one bad entry or a
//! list that never ends costs no more than it must.

use std::collections::HashSet;
use std::sync::Arc;

use rmcp::model::{
    ErrorCode, ListPromptsRequest, ListResourceTemplatesRequest, ListResourcesRequest,
    ListToolsRequest, PaginatedRequestParams,
};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::client::ServerClient;
use super::connection::{Connection, timeout_message};
use super::names::Names;
use super::prompts::ServerPrompt;
use super::tool::ServerTool;
use crate::env::Secrets;
use crate::files::text;
use crate::protocol::{Result, bail};
use crate::workspace::Workspace;

const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1_000;
const MAX_PROMPTS: usize = 1_000;
const MAX_INSTRUCTION_CHARS: usize = 2_000;
const MAX_LIST_BYTES: usize = 8 << 20;

pub(super) struct Listing {
    pub client: Arc<ServerClient>,
    /// With the server's own names.
    tools: Vec<ServerTool>,
    prompts: Vec<ServerPrompt>,
    pub protocol: Option<String>,
    /// How the server wants its tools to be used. Masked, and cut to its limit.
    pub instructions: String,
    pub has_resources: bool,
    /// The client's change count when the lists were requested.
    pub listed_at: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

#[derive(Default)]
pub(super) struct Page {
    pub entries: Vec<Value>,
    pub next: Option<String>,
}

impl Page {
    /// A server that does not know the method has none of that kind.
    pub async fn read(
        peer: &Peer<RoleClient>,
        kind: Kind,
        cursor: Option<String>,
    ) -> Result<Self, ServiceError> {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let (request, key) = match kind {
            Kind::Tools => (ListToolsRequest::with_param(params).into(), "tools"),
            Kind::Prompts => (ListPromptsRequest::with_param(params).into(), "prompts"),
            Kind::Resources => (ListResourcesRequest::with_param(params).into(), "resources"),
            Kind::Templates => {
                (ListResourceTemplatesRequest::with_param(params).into(), "resourceTemplates")
            }
        };
        let result = match peer.send_request(request).await {
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return Ok(Self::default());
            }
            result => result?,
        };
        let mut page = serde_json::to_value(result).unwrap_or_default();
        let Some(Value::Array(entries)) = page.get_mut(key).map(Value::take) else {
            return Err(ServiceError::UnexpectedResponse);
        };
        let next = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty());
        Ok(Self { entries, next: next.map(str::to_owned) })
    }
}

impl Listing {
    /// Fails only if the list of tools breaks off before its first tool.
    pub async fn read(client: &Arc<ServerClient>, workspace: &Workspace) -> Result<Self> {
        let deadline = Instant::now() + client.server.timeout;
        let reader = Reader { client, connection: client.connection(workspace).await?, deadline };
        let listed_at = client.changes();
        let (mut tools, mut prompts) = (Vec::new(), Vec::new());
        let (ending, resources, prompts_ending) = tokio::join!(
            reader.tools(&mut tools),
            reader.has_resources(),
            reader.prompts(&mut prompts, &workspace.secrets)
        );
        match ending {
            Err(cause) if tools.is_empty() => return Err(cause),
            Err(cause) => client.warn(&format!(
                "offers only the {} tools that it listed first: {cause}",
                tools.len()
            )),
            Ok(()) => {}
        }
        let warn = |cause| client.warn(&format!("offers no resources: {cause}"));
        let has_resources = resources.map_err(warn).unwrap_or(false);
        if let Err(cause) = prompts_ending {
            client.warn(&format!("offers only {} prompts: {cause}", prompts.len()));
        }
        let info = reader.connection.peer.peer_info();
        let written = info.as_ref().and_then(|it| it.instructions.as_deref()).unwrap_or_default();
        let instructions =
            text::abridge(workspace.secrets.mask(written).trim(), MAX_INSTRUCTION_CHARS)
                .into_owned();
        let protocol = info.map(|it| it.protocol_version.to_string());
        Ok(Self {
            client: client.clone(),
            tools,
            prompts,
            protocol,
            instructions,
            has_resources,
            listed_at,
        })
    }

    /// The tools of these servers, under the names by which the model knows them.
    pub fn tools(listings: &[Self], names: &mut Names) -> Vec<ServerTool> {
        let listed = || listings.iter().flat_map(|listing| &listing.tools);
        let pairs: Vec<_> = listed().map(|it| (it.client.name(), &*it.name_on_server)).collect();
        let mut tools: Vec<_> = listed().cloned().collect();
        tools.iter_mut().zip(names.assign(&pairs)).for_each(|(it, name)| it.spec.name = name);
        tools
    }

    /// The prompts of these servers, which are named as tools are.
    pub fn prompts(listings: &[Self]) -> Vec<ServerPrompt> {
        let listed = || listings.iter().flat_map(|listing| &listing.prompts);
        let pairs: Vec<_> = listed().map(|it| (it.client.name(), &*it.name_on_server)).collect();
        let (mut prompts, names) =
            (Vec::from_iter(listed().cloned()), Names::default().assign(&pairs));
        prompts.iter_mut().zip(names).for_each(|(it, name)| it.command.name = name);
        prompts
    }
}

struct Reader<'a> {
    client: &'a Arc<ServerClient>,
    connection: Arc<Connection>,
    deadline: Instant,
}

impl Reader<'_> {
    async fn page(&self, kind: Kind, cursor: Option<String>) -> Result<Page> {
        match timeout_at(self.deadline, Page::read(&self.connection.peer, kind, cursor)).await {
            Ok(Ok(page)) => Ok(page),
            Ok(Err(error)) => Err(self.connection.explain(error).await.into()),
            Err(_) => Err(timeout_message(self.client.server.timeout).into()),
        }
    }

    async fn tools(&self, tools: &mut Vec<ServerTool>) -> Result<()> {
        let mut names = HashSet::new();
        let take = |entry| {
            match ServerTool::read(entry, self.client) {
                None => self.client.warn("lists a tool without a name, which is left out"),
                Some(tool) if !names.insert(tool.spec.name.clone()) => {}
                Some(_) if tools.len() == MAX_TOOLS => bail!("it has more than {MAX_TOOLS} tools"),
                Some(tool) => tools.push(tool),
            }
            Ok(())
        };
        self.each(Kind::Tools, take).await
    }

    async fn prompts(&self, prompts: &mut Vec<ServerPrompt>, secrets: &Secrets) -> Result<()> {
        if self.connection.peer.peer_info().is_none_or(|it| it.capabilities.prompts.is_none()) {
            return Ok(());
        }
        let mut names = HashSet::new();
        let take = |entry| {
            let prompt = ServerPrompt::read(&entry, self.client, secrets);
            let prompt = prompt.filter(|it| names.insert(it.name_on_server.clone()));
            if prompt.is_some() && prompts.len() == MAX_PROMPTS {
                bail!("that is the limit");
            }
            prompts.extend(prompt);
            Ok(())
        };
        self.each(Kind::Prompts, take).await
    }

    async fn each(&self, kind: Kind, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let (mut bytes, mut cursor) = (0, None);
        for _ in 0..MAX_PAGES {
            let page = self.page(kind, cursor).await?;
            for entry in page.entries {
                bytes += entry.to_string().len();
                if bytes > MAX_LIST_BYTES {
                    bail!("its list is larger than {} MiB", MAX_LIST_BYTES >> 20);
                }
                take(entry)?;
            }
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
        Err(format!("its list has not ended after {MAX_PAGES} pages").into())
    }

    /// Some frameworks declare the capability for every server, so it proves nothing.
    async fn has_resources(&self) -> Result<bool> {
        let info = self.connection.peer.peer_info();
        if info.is_some_and(|info| info.capabilities.resources.is_some()) {
            for kind in [Kind::Resources, Kind::Templates] {
                let page = self.page(kind, None).await?;
                if !page.entries.is_empty() || page.next.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
