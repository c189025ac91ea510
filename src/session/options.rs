//! What a client may ask of a session. The names are those of `query()`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::delegate::Parent;
use super::outlet::Outlet;
use super::repo::Repo;
use crate::env::Precedence;
use crate::files::yaml::is_near_key;
use crate::journal::{Kind, Match};
use crate::observe::telemetry;
use crate::policy::{Approver, PermissionMode, Trust};
use crate::protocol::{Constraints, ToolFilter};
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
    pub unknown_options: Vec<UnknownOption>,
    pub max_turns: Option<NonZeroU32>,
    pub max_budget_usd: Option<f64>,
    pub session_id: Option<String>,
    /// A stored session's id.
    pub resume: Option<String>,
    #[serde(skip)]
    pub resume_match: Match,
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

/// A key that the host passed to `query()` and that is not an option.
#[derive(Clone, Deserialize)]
pub struct UnknownOption {
    /// The path of the object that holds it, such as `hooks.`. Empty for the options themselves.
    within: String,
    name: String,
    /// The keys that the object may have.
    known: Vec<String>,
}

impl Options {
    /// A near miss of an option is an error, since the run would lack a restriction that was meant.
    pub(super) fn check_names(&self, outlet: &Outlet) -> Result<(), String> {
        for UnknownOption { within, name, known } in &self.unknown_options {
            if let Some(meant) = known.iter().find(|meant| is_near_key(name, meant)) {
                return Err(format!("Invalid option {within}{name}: it is called {meant}"));
            }
            outlet.warn(&format!("There is no option {within}{name}, so it has no effect"));
        }
        Ok(())
    }

    pub(super) fn tool_filter(&self) -> ToolFilter {
        ToolFilter::new(self.allowed_tools.as_deref(), &self.disallowed_tools)
    }

    /// A tool must pass each: this session's own, and those of the sessions above it.
    pub(super) fn tool_filters(&self) -> Vec<ToolFilter> {
        let above = self.parent.iter().flat_map(Parent::tool_filters);
        above.chain([self.tool_filter()]).filter(|filter| !filter.is_empty()).collect()
    }

    /// Whether these options limit what the model may do.
    pub(super) fn restricts(&self) -> bool {
        !self.tool_filters().is_empty()
            || self.hooks.iter().any(|name| name == "preToolUse" || name == "preQuery")
            || self.trust == Trust::Withheld
    }
}
