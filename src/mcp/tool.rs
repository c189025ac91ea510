//! A server's tool as a [`Tool`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::CallToolRequestParams;

use super::client::ServerClient;
use super::config::{MAX_TIMEOUT, Pairs, Server, Transport};
use super::content;
use super::listing::Listed;
use crate::http::Http;
use crate::protocol::{Object, Result, ToolSpec};
use crate::tools::{Access, Context, Output, Tool};

pub(super) struct ServerTool {
    spec: ToolSpec,
    name_on_server: String,
    access: Access,
    client: Arc<ServerClient>,
}

impl ServerTool {
    pub fn new(
        name: String,
        Listed { mut spec, access }: Listed,
        client: Arc<ServerClient>,
    ) -> Self {
        let name_on_server = std::mem::replace(&mut spec.name, name);
        Self { spec, name_on_server, access, client }
    }
}

/// The tool of the spec's name on a streamable HTTP server, which is first contacted when the tool
/// is called. `${VAR}` in `url` and `headers` is filled in then. `timeout` limits connecting, and
/// each call.
pub fn remote_tool(
    spec: ToolSpec,
    url: String,
    headers: Pairs,
    timeout: Duration,
    access: Access,
    http: &Http,
) -> Box<dyn Tool> {
    let (name, timeout) = (spec.name.clone(), timeout.min(MAX_TIMEOUT));
    let transport = Transport::Http { url, headers };
    let server = Server {
        name: name.clone(),
        transport,
        timeout,
        call_timeout: timeout,
        is_exempt: false,
        trusts_hints: false,
    };
    let client = Arc::new(ServerClient::new(server, http.clone()));
    Box::new(ServerTool::new(name, Listed { spec, access }, client))
}

#[async_trait]
impl Tool for ServerTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn forwards_arguments(&self) -> bool {
        true
    }

    fn access(&self, _: &Object) -> Access {
        self.access
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let params = CallToolRequestParams::new(self.name_on_server.clone()).with_arguments(args);
        let call = |peer: rmcp::Peer<rmcp::RoleClient>| async move { peer.call_tool(params).await };
        let result = self.client.ask(&context.workspace, call).await?;
        let is_error = result.is_error == Some(true);
        let output = content::of_call(result, &context.workspace.secrets);
        if is_error { Err(output.text.into()) } else { Ok(output) }
    }
}
