//! Two tools through which the model lists and reads the resources of any server that has some.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::ReadResourceRequestParams;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};

use super::client::ServerClient;
use super::connection::Requester;
use super::content;
use super::listing::{Kind, Page};
use crate::protocol::{Object, Result, ToolSpec};
use crate::tools::{self, Access, Context, Output, Tool};

const LIST: &str = "list_mcp_resources";
const READ: &str = "read_mcp_resource";
const MAX_TEMPLATE_PAGES: usize = 10;

struct ResourceTool {
    spec: ToolSpec,
    clients: Arc<[Arc<ServerClient>]>,
}

pub(super) fn tools(clients: Arc<[Arc<ServerClient>]>) -> Vec<Arc<dyn Tool>> {
    if clients.is_empty() {
        return Vec::new();
    }
    let servers: Vec<_> = clients.iter().map(|client| client.name()).collect();
    let tool =
        |name, description, (field, meaning): (&str, &str), required: Value| -> Arc<dyn Tool> {
            let properties = json!({
                "server": { "type": "string", "enum": servers },
                field: { "type": "string", "description": meaning },
            });
            let schema =
                json!({ "type": "object", "properties": properties, "required": required });
            let spec = tools::spec(name, description, schema);
            Arc::new(ResourceTool { spec, clients: clients.clone() })
        };
    let lists = "List the resources (documents and data) and URI templates of an MCP server.";
    let cursor = ("cursor", "From the previous page, to get the next");
    let uri = ("uri", "A listed URI, or a template filled in");
    vec![
        tool(LIST, lists, cursor, json!(["server"])),
        tool(READ, "Read a resource of an MCP server.", uri, json!(["server", "uri"])),
    ]
}

#[async_trait]
impl Tool for ResourceTool {
    fn reaches_outside(&self) -> bool {
        true
    }

    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self, _: &Object) -> Access {
        Access::ReadOnly
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let field = |name| args.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let invalid = |cause| tools::invalid_arguments(&self.spec.name, cause);
        let client = self.clients.iter().find(|client| Some(client.name()) == field("server"));
        let client =
            client.ok_or_else(|| invalid("`server` names no server that has resources"))?;
        let workspace = &context.workspace;
        if self.spec.name == LIST {
            let cursor = field("cursor").map(str::to_owned);
            let lines = client.ask(workspace, |server| list(server.peer().clone(), cursor)).await?;
            Ok(content::bounded(&lines, &workspace.secrets).into())
        } else {
            let uri = field("uri").ok_or_else(|| invalid("`uri` is empty"))?;
            let params = ReadResourceRequestParams::new(uri);
            let read = |server: Requester| async move { server.read_resource(params).await };
            Ok(content::of_resource(client.ask(workspace, read).await?, &workspace.secrets))
        }
    }
}

/// One page of resources, a line each. The templates come with the first.
async fn list(peer: Peer<RoleClient>, cursor: Option<String>) -> Result<Vec<String>, ServiceError> {
    let template_pages = if cursor.is_none() { MAX_TEMPLATE_PAGES } else { 0 };
    let page = Page::read(&peer, Kind::Resources, cursor).await?;
    let mut lines: Vec<_> = page.entries.iter().map(line).collect();
    let mut cursor = None;
    for _ in 0..template_pages {
        let templates = Page::read(&peer, Kind::Templates, cursor).await?;
        lines.extend(templates.entries.iter().map(|entry| format!("Template: {}", line(entry))));
        cursor = templates.next;
        if cursor.is_none() {
            break;
        }
    }
    lines.extend(cursor.map(|_| "[More templates are left out]".into()));
    lines.extend(page.next.map(|next| format!("For more, pass the cursor {}", json!(next))));
    Ok(lines)
}

fn line(entry: &Value) -> String {
    let keys = ["uri", "uriTemplate", "name", "mimeType", "description"];
    let fields = keys.iter().filter_map(|key| entry[key].as_str());
    fields.collect::<Vec<_>>().join(" | ")
}
