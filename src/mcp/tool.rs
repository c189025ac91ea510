//! A server's tool as a [`Tool`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, RequestMetaObject};
use serde_json::Value;

use super::client::ServerClient;
use super::connection::Requester;
use super::content;
use super::server::{MAX_TIMEOUT, OAuth, Pairs, Server, SignInUse, Transport};
use crate::files::text;
use crate::http::Http;
use crate::protocol::{Object, Result, ToolSpec};
use crate::tools::{Access, Context, Output, Tool};

const MAX_PROGRESS_CHARS: usize = 200;

#[derive(Clone)]
pub(super) struct ServerTool {
    pub spec: ToolSpec,
    pub name_on_server: String,
    access: Access,
    pub client: Arc<ServerClient>,
}

impl ServerTool {
    /// Reads an entry of the server's list. `None` if it has no name.
    pub fn read(mut entry: Value, client: &Arc<ServerClient>) -> Option<Self> {
        let name = entry["name"].as_str().filter(|name| !name.is_empty())?.to_owned();
        let description = entry["description"].as_str().or(entry["title"].as_str());
        let description = description.unwrap_or_default().to_owned();
        let mut parameters = match entry["inputSchema"].take() {
            Value::Object(schema) => schema,
            _ => Object::new(),
        };
        parameters.entry("type").or_insert_with(|| "object".into());
        // The hint comes from the server, so it skips approval only if the server is trusted.
        let access = match entry["annotations"]["readOnlyHint"] == true {
            true if client.server.trusts_hints => Access::ReadOnly,
            true => Access::Concurrent,
            false => Access::Changes,
        };
        let spec = ToolSpec { name: name.clone(), description, parameters: parameters.into() };
        Some(Self { spec, name_on_server: name, access, client: client.clone() })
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
) -> Arc<dyn Tool> {
    let (name, timeout) = (spec.name.clone(), timeout.min(MAX_TIMEOUT));
    let transport = Transport::Remote { url, headers, is_sse: false };
    let server = Server {
        name: name.clone(),
        transport,
        timeout,
        call_timeout: timeout,
        is_exempt: false,
        trusts_hints: false,
        roots: None,
        oauth: OAuth::default(),
        sign_in: SignInUse::None,
    };
    let client = Arc::new(ServerClient::new(server, http.clone(), None));
    Arc::new(ServerTool { spec, name_on_server: name, access, client })
}

#[async_trait]
impl Tool for ServerTool {
    fn reaches_outside(&self) -> bool {
        true
    }

    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn server(&self) -> Option<&str> {
        Some(self.client.name())
    }

    fn forwards_arguments(&self) -> bool {
        true
    }

    fn access(&self, _: &Object) -> Access {
        self.access
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let mut params =
            CallToolRequestParams::new(self.name_on_server.clone()).with_arguments(args);
        let call = |server: Requester, token| async move {
            params.meta = Some(RequestMetaObject::with_progress_token(token));
            server.call_tool(params).await
        };
        let reporter = context.clone();
        let report = Box::new(move |line: &str| {
            let line = text::one_line(&reporter.workspace.secrets.mask(line));
            reporter.progress(text::head(&line, MAX_PROGRESS_CHARS));
        });
        let result = self.client.ask_with_progress(&context.workspace, report, call).await?;
        let is_error = result.is_error == Some(true);
        let output = content::of_call(result, &context.workspace.secrets);
        if is_error { Err(output.text.into()) } else { Ok(output) }
    }
}
