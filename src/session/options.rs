//! What a client may ask of a session. The names are those of `query()`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::delegate::Parent;
use super::repo::Repo;
use crate::env::Precedence;
use crate::files::yaml::is_near_key;
use crate::journal::Kind;
use crate::observe::telemetry;
use crate::policy::{Approver, PermissionMode, Trust};
use crate::protocol::{Constraints, covers_tool};
use crate::remote;
use crate::sandbox;
use crate::tools::HostedDefinition;

#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    pub dir: Option<PathBuf>,
    pub model: Option<String>,
    /// The name of a file in `config/`.
    pub env: Option<String>,
    /// The commit, branch or tag that the agent is loaded from.
    #[serde(rename = "ref")]
    pub version: Option<String>,
    pub system_prompt: Option<String>,
    pub system_prompt_suffix: Option<String>,
    pub tools: Vec<HostedDefinition>,
    /// Shaped like the manifest's `mcp_servers`. A bad entry is a warning.
    pub mcp_servers: Value,
    pub replace_builtin_tools: bool,
    pub allowed_tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// The names of the SDK hooks that the host handles.
    pub hooks: Vec<String>,
    /// The names of its other functions in `hooks`, which nothing calls.
    pub stray_hooks: Vec<String>,
    pub max_turns: Option<NonZeroU32>,
    pub max_budget_usd: Option<f64>,
    pub session_id: Option<String>,
    /// A stored session's id, or the start of it.
    pub resume: Option<String>,
    pub r#continue: bool,
    pub fork_session: bool,
    /// `continue` only takes a user's session.
    #[serde(rename = "sessionKind")]
    pub kind: Kind,
    pub constraints: Constraints,
    pub output_format: Option<OutputFormat>,
    pub persist_session: Option<bool>,
    pub permission_mode: PermissionMode,
    /// The host's active span, or that of the call which starts this session.
    pub parent_span: Option<telemetry::Parent>,
    pub approver: Approver,
    /// Only opens the agent, and describes it in `Event::Inspected`.
    pub inspect: bool,
    /// For a session that makes no request, only `Command::Call`s.
    pub keyless: bool,
    pub trust: Trust,
    #[serde(skip)]
    pub parent: Option<Parent>,
    pub repo: Option<remote::Options>,
    /// What `repo` becomes once it is cloned.
    #[serde(skip)]
    pub cloned: Option<Arc<Repo>>,
    pub sandbox: Option<sandbox::Options>,
    /// Creates the files that the agent lacks, once nothing else stands in the way of a run.
    #[serde(skip)]
    pub scaffold: bool,
    #[serde(skip)]
    pub precedence: Precedence,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OutputFormat {
    JsonSchema { schema: Value },
}

impl Options {
    /// Names in the tool filters that look like a slip for one of `tools`, or like a pattern.
    pub(super) fn doubts(&self, tools: &[&str]) -> impl Iterator<Item = String> {
        let allowed =
            self.allowed_tools.iter().flatten().filter(|name| !tools.contains(&name.as_str()));
        let banned = self
            .disallowed_tools
            .iter()
            .filter(|name| !tools.iter().any(|tool| covers_tool(name, tool)));
        let filters = allowed.chain(banned).filter_map(|name| {
            let hint = match tools.iter().find(|tool| is_near_key(name, tool)) {
                Some(tool) => format!("did you mean {tool}?"),
                None => name.contains('*').then(|| "give whole names, not patterns".to_owned())?,
            };
            Some(format!("The tool filter \"{name}\" matches no tool; {hint}"))
        });
        let strays = self
            .stray_hooks
            .iter()
            .map(|name| format!("There is no hook called {name}, so hooks.{name} never runs"));
        filters.chain(strays).filter(|_| self.parent.is_none())
    }

    pub(super) fn allows(&self, tool: &str) -> bool {
        self.allowed_tools.as_ref().is_none_or(|names| names.iter().any(|name| name == tool))
            && !self.disallowed_tools.iter().any(|name| covers_tool(name, tool))
    }
}
