//! A client's options, checked and resolved once. Nothing changes them afterwards.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde_json::Value;

use super::events::EventSink;
use super::options::{Options, OutputFormat, Purpose, UnknownOption};
use super::repo::Repo;
use crate::env::Env;
use crate::files::yaml::is_near_key;
use crate::folders::{Caller, Choice, Folders};
use crate::journal::Kind;
use crate::policy::{Approver, PermissionMode, Trust, UNTRUSTED_DIR};
use crate::protocol::{
    Constraints, ErrorKind, Object, Permissions, Result, SessionId, ToolFilter, split_rule,
};
use crate::sandbox;
use crate::tools::HostedDefinition;

#[derive(Clone)]
pub(super) struct Settings {
    pub caller: Caller,
    pub purpose: Purpose,
    pub folders: Folders,
    pub reference: Option<String>,
    /// The name of a file in `config/`.
    pub environment: Option<String>,
    /// In repo mode, the clone that is the workspace.
    pub clone: Option<Arc<Repo>>,
    /// Creates the files that the agent lacks, once nothing else stands in the way of a run.
    pub scaffolds: bool,
    /// In the agent's code.
    pub trust: Trust,
    /// In the project's servers, sub-agents and commands.
    pub workspace_trust: Trust,
    pub model: ModelSettings,
    pub tools: ToolSettings,
    pub journal: JournalSettings,
}

#[derive(Default, Clone)]
pub(super) struct ModelSettings {
    pub spec: Option<String>,
    pub constraints: Constraints,
    pub provider_options: Object,
    pub headers: BTreeMap<String, String>,
    pub web_search: Option<bool>,
    pub system_prompt: Option<String>,
    pub system_prompt_suffix: Option<String>,
    pub output_format: Option<OutputFormat>,
    pub max_turns: Option<NonZeroU32>,
    pub max_budget_usd: Option<f64>,
}

#[derive(Default, Clone)]
pub(super) struct ToolSettings {
    pub hosted: Vec<HostedDefinition>,
    pub mcp_servers: Value,
    pub replaces_built_in: bool,
    /// The client's own filter.
    pub filter: ToolFilter,
    /// Those of the sessions above this one.
    pub inherited_filters: Vec<ToolFilter>,
    /// The names of the SDK hooks that the host handles.
    pub hooks: Vec<String>,
    pub permission_mode: PermissionMode,
    pub permissions: Option<Permissions>,
    pub approver: Approver,
    pub sandbox: Option<sandbox::Options>,
}

#[derive(Default, Clone)]
pub(super) struct JournalSettings {
    /// The stored session to go on from.
    pub earlier: Option<Earlier>,
    pub forks: bool,
    /// In place of a new UUID.
    pub id: Option<SessionId>,
    pub kind: Kind,
    pub is_kept: bool,
}

#[derive(Clone)]
pub(super) enum Earlier {
    Named(String),
    Latest,
}

/// Refuses options that contradict each other, before anything is cloned or written.
pub(super) fn check(options: &Options, events: &EventSink) -> Result<()> {
    let refuse = |cause: &str| Err(ErrorKind::Usage.error(cause));
    for UnknownOption { within, name, known } in &options.unknown_options {
        // A near miss is an error, since the run would lack a restriction that was meant.
        if let Some(meant) = known.iter().find(|meant| is_near_key(name, meant)) {
            return refuse(&format!("Invalid option {within}{name}: it is called {meant}"));
        }
        events.warn(&format!("There is no option {within}{name}, so it has no effect"));
    }
    if let Some(cause) = options
        .permissions
        .iter()
        .flat_map(Permissions::rules)
        .find_map(|rule| split_rule(rule).err())
    {
        return refuse(&format!("Invalid option permissions: {cause}"));
    }
    match (&options.resume, options.r#continue) {
        (Some(_), true) => refuse("The options resume and continue are mutually exclusive"),
        (None, false) if options.fork_session => {
            refuse("The option forkSession needs resume or continue")
        }
        _ => Ok(()),
    }
}

impl Settings {
    pub fn resolve(options: Options, clone: Option<Arc<Repo>>, env: &Env) -> Result<Self> {
        let mut location = options.location();
        let has_agent = filled(location.agent.clone()).is_some();
        if let Some(clone) = &clone {
            let dir = Some(clone.checkout.dir.clone());
            (location.cwd, location.dir) = (dir.clone(), dir.filter(|_| !has_agent));
        }
        let folders = Folders::resolve(&location, options.caller, env)?;
        let is_cloned_agent = clone.is_some() && !has_agent;
        let scaffolds = options.reference.is_none()
            && match (options.caller, folders.choice) {
                _ if is_cloned_agent => true,
                _ if options.kind != Kind::User || folders.home.learns_elsewhere() => false,
                (Caller::Sdk, _) | (_, Choice::Named) => false,
                (_, Choice::HomeAgent) => !folders.home.has_manifest(),
                (_, Choice::Dir) => options.sandbox.is_none(),
                (_, Choice::Found) => options.sandbox.is_none() && !folders.is_separate(),
            };
        let of_clone = options.repo.as_ref().map(|repo| options.trust.for_clone(repo.trust));
        let trust = match of_clone.filter(|_| is_cloned_agent) {
            Some(trust) => trust,
            // The web UI passes the answer that it was given to all the sessions that it starts.
            None if options.trust == Trust::Given
                && env.get(UNTRUSTED_DIR) == Some(&folders.home.name()) =>
            {
                Trust::Withheld
            }
            None => options.trust.for_agent(&folders),
        };
        Ok(Self {
            caller: options.caller,
            purpose: options.purpose,
            folders,
            reference: options.reference,
            environment: filled(options.env),
            clone,
            scaffolds,
            trust,
            workspace_trust: of_clone.unwrap_or(options.trust.for_stranger()),
            model: ModelSettings {
                spec: filled(options.model),
                constraints: Constraints { effort: options.effort, ..options.constraints },
                provider_options: options.provider_options,
                headers: options.headers,
                web_search: options.web_search,
                system_prompt: options.system_prompt,
                system_prompt_suffix: options.system_prompt_suffix,
                output_format: options.output_format,
                max_turns: options.max_turns,
                max_budget_usd: options.max_budget_usd,
            },
            tools: ToolSettings {
                hosted: options.tools,
                mcp_servers: options.mcp_servers,
                replaces_built_in: options.replace_builtin_tools,
                filter: ToolFilter::new(
                    options.allowed_tools.as_deref(),
                    &options.disallowed_tools,
                ),
                inherited_filters: Vec::new(),
                hooks: options.hooks,
                permission_mode: options.permission_mode,
                permissions: options.permissions,
                approver: options.approver,
                sandbox: options.sandbox,
            },
            journal: JournalSettings {
                earlier: (options.resume.map(Earlier::Named))
                    .or(options.r#continue.then_some(Earlier::Latest)),
                forks: options.fork_session,
                id: filled(options.session_id).map(Into::into),
                kind: options.kind,
                is_kept: options.persist_session.unwrap_or(true)
                    && options.purpose != Purpose::Inspect,
            },
        })
    }

    /// The clone, if the agent is the one that it holds.
    pub fn cloned_agent(&self) -> Option<&Repo> {
        self.clone.as_deref().filter(|_| !self.folders.is_separate())
    }

    /// What the user trusts or does not, for the agent's code.
    pub fn trust_subject(&self) -> String {
        self.cloned_agent()
            .map_or_else(|| self.folders.home.name(), |it| it.checkout.access.url.clone())
    }

    /// Whether a person at a terminal can answer the model's questions.
    pub fn can_ask_user(&self) -> bool {
        self.caller == Caller::Command
            && self.tools.approver == Approver::Person
            && self.journal.kind == Kind::User
    }

    pub fn is_inspection(&self) -> bool {
        self.purpose == Purpose::Inspect
    }

    /// Whether they limit what the model may do.
    pub fn restricts(&self) -> bool {
        !self.tools.filters().is_empty()
            || self.tools.hooks.iter().any(|name| name == "preToolUse" || name == "preQuery")
            || self.trust == Trust::Withheld
    }
}

impl ToolSettings {
    /// A tool must pass each.
    pub fn filters(&self) -> Vec<ToolFilter> {
        let all = self.inherited_filters.iter().chain([&self.filter]);
        all.filter(|filter| !filter.is_empty()).cloned().collect()
    }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
