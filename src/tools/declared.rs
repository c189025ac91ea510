//! A tool that an agent or a plugin declares in YAML: a script, or an HTTP request.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use serde_json::Value;
use url::Url;

use super::cli::{OutputKind, format_output};
use super::{Access, Context, Output, Tool};
use crate::agent::{Launch, Runner, ToolFile};
use crate::env::Env;
use crate::files::text;
use crate::http::{self, Http};
use crate::process::{Captured, Ending, Finished};
use crate::protocol::{Error, Object, Result, ToolSpec};
use crate::workspace::Script;

/// Enough to find `text` or `result` in. What is shown is capped as for `cli`.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

pub struct Declared {
    spec: ToolSpec,
    file: ToolFile,
    timeout: Duration,
    http: Http,
    /// The tool that does the work, for one that is on an MCP server.
    pub remote: Option<Arc<dyn Tool>>,
}

impl Declared {
    pub fn new(file: ToolFile, default_timeout: Duration, http: Http) -> Self {
        let spec = super::spec(&file.name, &file.description, file.schema.clone());
        Self { spec, timeout: file.timeout.unwrap_or(default_timeout), file, http, remote: None }
    }

    fn failure(&self, what: impl std::fmt::Display) -> Error {
        format!("Tool \"{}\" {what}", self.spec.name).into()
    }

    fn timed_out(&self) -> Error {
        self.failure(format!("timed out after {}s", self.timeout.as_secs_f64()))
    }

    async fn run_script(
        &self,
        launch: &Launch,
        cwd: &std::path::Path,
        args: Object,
        context: &Context,
    ) -> Result<String> {
        let input = Value::from(args).to_string().into_bytes();
        let (argv, timeout) = (&launch.argv, self.timeout);
        let script = Script { argv, cwd, input, timeout, keep: MAX_OUTPUT_BYTES };
        let finished = context.workspace.run(script).await;
        let Finished { ending, stdout, stderr, .. } = finished.map_err(|error| {
            self.failure(format!("failed to start: {}: {error}", launch.argv[0]))
        })?;
        match ending {
            Ending::Exited(0) => extract_result(stdout, OutputKind::Terminal, context).await,
            Ending::Exited(code) => {
                // Scripts often print their error as their result.
                let message = if stderr.bytes.is_empty() { stdout } else { stderr };
                let message = format_output(message, OutputKind::Terminal, context).await?;
                Err(self.failure(format!("exited with code {code}: {}", message.trim())))
            }
            Ending::Signalled(signal) => Err(self.failure(format!("was killed by {signal}"))),
            Ending::TimedOut => Err(self.timed_out()),
        }
    }

    async fn send(&self, request: Request, context: &Context) -> Result<String> {
        let workspace = &context.workspace;
        if !workspace.allows_network() {
            return Err(self.failure("needs the network, which the sandbox does not allow"));
        }
        // `Http::send` would repeat a request whose connection broke, and the server may have acted.
        let failed = |cause: String| self.failure(format!("failed: {cause}"));
        let env = &workspace.env;
        let client = self.http.client(request.url(), env).map_err(|it| failed(it.to_string()))?;
        let sent = client.execute(request).await;
        let mut response = sent.map_err(|error| failed(http::describe(&error, env)))?;
        let bytes = http::read_whole(&mut response, MAX_OUTPUT_BYTES).await;
        let Some(bytes) = bytes.map_err(|error| failed(http::root_cause(&error)))? else {
            let limit = MAX_OUTPUT_BYTES >> 20;
            return Err(self.failure(format!("got a response over the limit of {limit} MB")));
        };
        let body = Captured::new(bytes, MAX_OUTPUT_BYTES);
        if response.status().is_success() {
            return extract_result(body, OutputKind::Data, context).await;
        }
        let body = format_output(body, OutputKind::Data, context).await?;
        Err(self.failure(format!("got HTTP {}: {}", response.status().as_u16(), body.trim())))
    }
}

#[async_trait]
impl Tool for Declared {
    fn reaches_outside(&self) -> bool {
        !matches!(self.file.runner, Runner::Script { .. })
    }

    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn forwards_arguments(&self) -> bool {
        true
    }

    fn access(&self, _: &Object) -> Access {
        if self.file.is_read_only { Access::ReadOnly } else { Access::Changes }
    }

    fn requires_confirmation(&self) -> bool {
        self.file.requires_confirmation
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let text = match &self.file.runner {
            Runner::Script { launch, cwd } => {
                let cwd = cwd.as_ref().unwrap_or(&context.workspace.dir);
                self.run_script(launch, cwd, args, context).await
            }
            Runner::Http { url, method, headers } => {
                let request = request(url, method, headers, args, &context.workspace.env)
                    .map_err(|cause| self.failure(format!("failed to start: {cause}")))?;
                let sent = tokio::time::timeout(self.timeout, self.send(request, context)).await;
                sent.map_err(|_| self.timed_out())?
            }
            Runner::Mcp { .. } => {
                let remote = self.remote.as_ref().ok_or_else(|| self.failure("has no server"))?;
                return remote.call(args, context).await;
            }
        };
        text.map(Output::from)
    }
}

fn request(
    url: &str,
    method: &str,
    headers: &[(String, String)],
    args: Object,
    env: &Env,
) -> Result<Request> {
    let method: Method =
        method.parse().map_err(|_| format!("\"{method}\" is not an HTTP method"))?;
    let url = Url::parse(&env.expand(url)).map_err(|error| format!("its url: {error}"))?;
    let mut request = Request::new(method, url);
    if matches!(*request.method(), Method::GET | Method::DELETE | Method::HEAD) {
        for (name, value) in &args {
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                request.url_mut().query_pairs_mut().append_pair(name, &as_text(item));
            }
        }
    } else {
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() = Some(Value::from(args).to_string().into());
    }
    for (name, value) in headers {
        let header =
            name.parse::<HeaderName>().ok().zip(env.expand(value).parse::<HeaderValue>().ok());
        let (name, value) = header.ok_or_else(|| format!("the header {name} is not valid"))?;
        request.headers_mut().insert(name, value);
    }
    Ok(request)
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The output's `text` or `result`, if it is a JSON object that has one; else the output itself.
async fn extract_result(output: Captured, kind: OutputKind, context: &Context) -> Result<String> {
    let json: Value = serde_json::from_str(&text::decode(&output.bytes).text).unwrap_or_default();
    let fields = [&json["text"], &json["result"]];
    if let Some(field) = fields.into_iter().find(|value| !value.is_null() && *value != "") {
        let field = Captured::new(as_text(field).into_bytes(), MAX_OUTPUT_BYTES);
        return format_output(field, OutputKind::Data, context).await;
    }
    match format_output(output, kind, context).await?.trim() {
        "" => Ok("(no output)".into()),
        text => Ok(text.to_owned()),
    }
}
