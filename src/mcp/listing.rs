//! What a server offers. Lists are read as plain JSON, page by page, so that one bad entry or a
//! list that never ends costs no more than it must.

use std::collections::HashSet;

use rmcp::model::{ClientRequest, ErrorCode, PaginatedRequestParams, RequestOptionalParam};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::client::ServerClient;
use super::connection::{Connection, timeout_message};
use crate::protocol::{Result, ToolSpec};
use crate::tools::Access;
use crate::workspace::Workspace;

const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1_000;
const MAX_LIST_BYTES: usize = 8 << 20;

pub(super) struct Listing {
    pub tools: Vec<Listed>,
    pub has_resources: bool,
}

#[derive(Clone)]
pub(super) struct Listed {
    /// With the server's own name for the tool.
    pub spec: ToolSpec,
    pub access: Access,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Tools,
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
        let (request, key): (ClientRequest, _) = match kind {
            Kind::Tools => {
                (ClientRequest::ListToolsRequest(RequestOptionalParam::with_param(params)), "tools")
            }
            Kind::Resources => (
                ClientRequest::ListResourcesRequest(RequestOptionalParam::with_param(params)),
                "resources",
            ),
            Kind::Templates => (
                ClientRequest::ListResourceTemplatesRequest(RequestOptionalParam::with_param(
                    params,
                )),
                "resourceTemplates",
            ),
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
    pub async fn read(
        client: &ServerClient,
        connection: &Connection,
        deadline: Instant,
        workspace: &Workspace,
    ) -> Result<Self> {
        let reader = Reader { client, connection, deadline, workspace };
        let mut tools = Vec::new();
        let (ending, resources) = tokio::join!(reader.tools(&mut tools), reader.has_resources());
        match ending {
            Err(cause) if tools.is_empty() => return Err(cause),
            Err(cause) => client.warn(&format!(
                "offers only the {} tools that it listed first: {cause}",
                tools.len()
            )),
            Ok(()) => {}
        }
        let warn = |cause| client.warn(&format!("offers no resources: {cause}"));
        Ok(Self { tools, has_resources: resources.map_err(warn).unwrap_or(false) })
    }
}

struct Reader<'a> {
    client: &'a ServerClient,
    connection: &'a Connection,
    deadline: Instant,
    workspace: &'a Workspace,
}

impl Reader<'_> {
    async fn page(&self, kind: Kind, cursor: Option<String>) -> Result<Page> {
        match timeout_at(self.deadline, Page::read(&self.connection.peer, kind, cursor)).await {
            Ok(Ok(page)) => Ok(page),
            Ok(Err(error)) => Err(self.connection.explain(error, self.workspace).await.into()),
            Err(_) => Err(timeout_message(self.client.server.timeout).into()),
        }
    }

    async fn tools(&self, tools: &mut Vec<Listed>) -> Result<()> {
        let (mut names, mut bytes, mut cursor) = (HashSet::new(), 0, None);
        for _ in 0..MAX_PAGES {
            let page = self.page(Kind::Tools, cursor).await?;
            for entry in page.entries {
                bytes += entry.to_string().len();
                if bytes > MAX_LIST_BYTES {
                    return Err(
                        format!("its list is larger than {} MiB", MAX_LIST_BYTES >> 20).into()
                    );
                }
                match Listed::read(entry, self.client.server.trusts_hints) {
                    None => self.client.warn("lists a tool without a name, which is left out"),
                    Some(tool) if !names.insert(tool.spec.name.clone()) => {}
                    Some(_) if tools.len() == MAX_TOOLS => {
                        return Err(format!("it has more than {MAX_TOOLS} tools").into());
                    }
                    Some(tool) => tools.push(tool),
                }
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

impl Listed {
    fn read(mut entry: Value, trusts_hints: bool) -> Option<Self> {
        let name = entry["name"].as_str().filter(|name| !name.is_empty())?.to_owned();
        let description = entry["description"].as_str().or(entry["title"].as_str());
        let description = description.unwrap_or_default().to_owned();
        let mut parameters = match entry["inputSchema"].take() {
            Value::Object(schema) => schema,
            _ => Default::default(),
        };
        parameters.entry("type").or_insert_with(|| "object".into());
        // The hint comes from the server, so it skips approval only if the server is trusted.
        let access = match entry["annotations"]["readOnlyHint"] == true {
            true if trusts_hints => Access::ReadOnly,
            true => Access::Concurrent,
            false => Access::Changes,
        };
        Some(Self { spec: ToolSpec { name, description, parameters: parameters.into() }, access })
    }
}
