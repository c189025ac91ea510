//! What a client may ask of a session. The names and the comments are those of `query()`, whose
//! types are generated from them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::approval::Approval;
use super::test_run::TestRun;
use crate::folders::{Caller, Location};
use crate::journal::Kind;
use crate::observe::telemetry;
use crate::policy::{Approver, PermissionMode, Trust};
use crate::protocol::{CallId, Constraints, Effort, Object, Permissions, ToolFilter};
use crate::remote;
use crate::sandbox;
use crate::tools::HostedDefinition;

/// The options of a session that are plain data.
#[derive(Default, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "DataOptions", optional_fields))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    /// The agent: its folder, or a git URL with an optional `#ref`. See `docs/workspaces.md`.
    pub agent: Option<String>,
    /// The workspace, where tools act. Default: `dir`, else the current folder.
    pub cwd: Option<PathBuf>,
    /// The folder for journals, snapshots and caches. Default: the agent's `.gitagent/`.
    pub state_dir: Option<PathBuf>,
    /// Both the agent and the workspace. It must hold an `agent.yaml`. The default is the
    /// workspace, where a default agent runs if there is no `agent.yaml`.
    pub dir: Option<PathBuf>,
    /// Loads the agent from this commit, branch or tag. See `docs/versions.md`.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Any text. That user's memory, learned skills, sessions and files are private. See `docs/users.md`.
    pub user: Option<String>,
    /// With `user`: `false` keeps the agent's own memory out of the prompt and from every tool. Default: `true`.
    pub shared_memory: Option<bool>,
    /// By provider, such as `{ openai: "…" }`. They win over every variable, and no tool gets them.
    #[cfg_attr(test, ts(type = "Record<string, string>"))]
    pub api_keys: BTreeMap<String, String>,
    /// `provider:id`, or `provider:id@base-url`. Wins over `agent.yaml`.
    pub model: Option<String>,
    /// How hard the model thinks. Wins over `model.constraints.effort` in `agent.yaml`.
    pub effort: Option<Effort>,
    /// Merged deeply into the body of each request to the preferred model's provider.
    #[cfg_attr(test, ts(type = "Record<string, any>"))]
    pub provider_options: Object,
    /// Sent with each request to the preferred model's provider. A value may use `${VAR}`.
    #[cfg_attr(test, ts(type = "Record<string, string>"))]
    pub headers: BTreeMap<String, String>,
    /// Lets the model use its provider's own web search. Wins over `model.web_search`.
    pub web_search: Option<bool>,
    /// The name of a file `config/<env>.yaml`, not variables. Default: `GITAGENT_ENV`.
    pub env: Option<String>,
    /// Replaces the whole system prompt, even when empty.
    pub system_prompt: Option<String>,
    /// Added to the system prompt after a blank line.
    pub system_prompt_suffix: Option<String>,
    /// Entries as in the manifest's `mcp_servers`. They replace those of the same name.
    #[cfg_attr(test, ts(type = "Record<string, Record<string, any>>"))]
    pub mcp_servers: Value,
    /// Leaves out all built-in tools.
    pub replace_builtin_tools: bool,
    /// Offers only the tools of these names, whatever their origin. `[]` leaves none.
    pub allowed_tools: Option<Vec<String>>,
    /// Never offers these tools. Wins over `allowedTools`.
    pub disallowed_tools: Vec<String>,
    /// The most model replies for one prompt. Default: `runtime.max_turns`, else 200.
    pub max_turns: Option<NonZeroU32>,
    /// No request is made once this much is spent. Refused for a model with no known price.
    pub max_budget_usd: Option<f64>,
    /// Used in place of a new UUID. It resumes nothing.
    pub session_id: Option<String>,
    /// Goes on with a stored session: its whole id. If `sessionId` is the same, the session is
    /// started if there is none. See `docs/sessions.md`.
    pub resume: Option<String>,
    /// With `resume`: the answers for deferred calls, by `toolCallId`.
    #[cfg_attr(
        test,
        ts(
            type = r#"Record<string, { behavior: "allow" | "deny", message?: string, updatedInput?: Record<string, any> }>"#
        )
    )]
    pub approvals: BTreeMap<CallId, Approval>,
    /// Goes on with the last session in this workspace, or starts one if there is none.
    pub r#continue: bool,
    /// With `resume` or `continue`: goes on in a copy, under a new id.
    pub fork_session: bool,
    /// `continue`, and the list of sessions, pass over a `"schedule"`. Default: `"user"`.
    #[serde(rename = "sessionKind")]
    #[cfg_attr(test, ts(type = r#""user" | "schedule""#))]
    pub kind: Kind,
    /// Asks for a final answer that is JSON of this schema. The parsed value is `structuredOutput`
    /// on the last assistant message. A model that misses is asked again, twice at most.
    pub output_format: Option<OutputFormat>,
    /// `false` writes no journal. Default: `true`.
    pub persist_session: Option<bool>,
    /// `acceptEdits`: `write` and `edit` of the project's own files need no approval. `plan`: nothing
    /// may be changed. `bypassPermissions`: nothing asks. Hooks apply in every mode.
    pub permission_mode: PermissionMode,
    /// They join those of `agent.yaml`. See `docs/permissions.md`.
    pub permissions: Option<Permissions>,
    /// Works in a clone, on a session branch that is pushed at the end. See `docs/repo-mode.md`.
    pub repo: Option<remote::Options>,

    // The SDK works out the rest from options that are not plain data.
    #[cfg_attr(test, ts(skip))]
    pub sandbox: Option<sandbox::Options>,
    #[cfg_attr(test, ts(skip))]
    pub constraints: Constraints,
    #[cfg_attr(test, ts(skip))]
    pub tools: Vec<HostedDefinition>,
    /// The names of the SDK hooks that the host handles.
    #[cfg_attr(test, ts(skip))]
    pub hooks: Vec<String>,
    #[cfg_attr(test, ts(skip))]
    pub unknown_options: Vec<UnknownOption>,
    /// The host's active span.
    #[cfg_attr(test, ts(skip))]
    pub parent_span: Option<telemetry::Parent>,
    #[cfg_attr(test, ts(skip))]
    pub approver: Approver,
    #[cfg_attr(test, ts(skip))]
    pub purpose: Purpose,
    #[cfg_attr(test, ts(skip))]
    pub trust: Trust,
    /// The output's schema is a library's, which may demand more than its JSON form does.
    #[cfg_attr(test, ts(skip))]
    pub checks_output: bool,
    /// The host has a `store`, which answers `Request::Store`.
    #[cfg_attr(test, ts(skip))]
    pub has_store: bool,
    #[serde(skip)]
    pub user_folder: Option<PathBuf>,
    #[serde(skip)]
    pub caller: Caller,
    /// A client that is not the terminal answers `Request::Question`.
    #[serde(skip)]
    pub shows_questions: bool,
    #[serde(skip)]
    pub test_run: Option<Arc<TestRun>>,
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
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OutputFormat {
    JsonSchema {
        #[cfg_attr(test, ts(type = "Record<string, any>"))]
        schema: Value,
    },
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
    pub fn at(
        Location { agent, cwd, state_dir, dir, reference, user, user_folder, shared_memory }: Location,
    ) -> Self {
        Self {
            agent,
            cwd,
            state_dir,
            dir,
            reference,
            user,
            user_folder,
            shared_memory,
            ..Self::default()
        }
    }

    pub(super) fn tool_filter(&self) -> ToolFilter {
        ToolFilter::new(self.allowed_tools.as_deref(), &self.disallowed_tools)
    }

    pub fn location(&self) -> Location {
        Location {
            agent: self.agent.clone(),
            cwd: self.cwd.clone(),
            state_dir: self.state_dir.clone(),
            dir: self.dir.clone(),
            reference: self.reference.clone(),
            user: self.user.clone(),
            user_folder: self.user_folder.clone(),
            shared_memory: self.shared_memory,
        }
    }
}
