//! What a client may ask of a session. The names and the comments are those of `query()`, whose
//! types are generated from them.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::folders::{Caller, Location};
use crate::journal::Kind;
use crate::observe::telemetry;
use crate::policy::{Approver, PermissionMode, Trust};
use crate::protocol::Constraints;
use crate::remote;
use crate::sandbox;
use crate::tools::HostedDefinition;

#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    pub agent: Option<String>,
    pub cwd: Option<PathBuf>,
    pub state_dir: Option<PathBuf>,
    pub dir: Option<PathBuf>,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub model: Option<String>,
    /// The name of a file in `config/`.
    pub env: Option<String>,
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
    pub r#continue: bool,
    pub fork_session: bool,
    /// `continue` only takes a user's session.
    #[serde(rename = "sessionKind")]
    pub kind: Kind,
    pub constraints: Constraints,
    pub output_format: Option<OutputFormat>,
    pub persist_session: Option<bool>,
    pub permission_mode: PermissionMode,
    /// The host's active span.
    pub parent_span: Option<telemetry::Parent>,
    pub approver: Approver,
    pub purpose: Purpose,
    pub trust: Trust,
    pub repo: Option<remote::Options>,
    pub sandbox: Option<sandbox::Options>,
    #[serde(skip)]
    pub caller: Caller,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    #[default]
    Converse,
    /// The client only sends `Command::Call`s, so no key is needed.
    CallsOnly,
    /// The session only opens, and describes the agent in `Event::Inspected`.
    Inspect,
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
    pub(super) within: String,
    pub(super) name: String,
    /// The keys that the object may have.
    pub(super) known: Vec<String>,
}

impl Options {
    /// For the agent and the folders at `location`.
    pub fn at(Location { agent, cwd, state_dir, dir, reference }: Location) -> Self {
        Self { agent, cwd, state_dir, dir, reference, ..Self::default() }
    }

    pub fn location(&self) -> Location {
        Location {
            agent: self.agent.clone(),
            cwd: self.cwd.clone(),
            state_dir: self.state_dir.clone(),
            dir: self.dir.clone(),
            reference: self.reference.clone(),
        }
    }
}
