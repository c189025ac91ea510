//! `delegate`: runs a sub-agent as a session inside the call. It works in its parent's workspace,
//! under its parent's hooks, permissions, budget and abort.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::changes::ChangeRecorder;
use super::load::load;
use super::models::{Lineup, Wanted};
use super::outlet::Outlet;
use super::prepare::{Opening, Prepared};
use super::resume::Records;
use super::trust::{admit, parts_needing_trust};
use super::{Command, Options, Services};
use crate::agent::{Agent, Compliance, Definition, Delegation, Library, Site, SubAgent};
use crate::hooks::Hooks;
use crate::policy::{PermissionMode, Policy, Trust};
use crate::protocol::{Access, Costs, Message, Object, Prompt, Subtype, ToolFilter, ToolSpec};
use crate::sandbox::Place;
use crate::source::Source;
use crate::tools::{self, Context, Output, Tool};
use crate::workspace::Workspace;

/// What a session passes on to its sub-agents.
pub(super) struct Heritage {
    pub hooks: Arc<Hooks>,
    /// All but the built-in ones, which a sub-agent gets afresh.
    pub tools: Vec<Arc<dyn Tool>>,
    pub costs: Arc<Mutex<Costs>>,
    sub_agents: Vec<SubAgent>,
    delegation: Delegation,
    /// The sub-agents that the user has named, for `explicit` delegation.
    named: Mutex<HashSet<String>>,
    library: Library,
    compliance: Compliance,
    workspace: Arc<Workspace>,
    watcher: Option<Arc<ChangeRecorder>>,
    place: Option<Place>,
    models: Mutex<Vec<String>>,
    budget_usd: Option<f64>,
    policy: Policy,
    tool_filters: Vec<ToolFilter>,
    /// What a sub-agent's options start from.
    options: Options,
    services: Services,
    outlet: Outlet,
    depth: usize,
}

/// Makes a session a sub-agent's.
#[derive(Clone)]
pub struct Parent {
    pub(super) heritage: Arc<Heritage>,
    pub(super) sub_agent: SubAgent,
}

impl Parent {
    pub(super) fn tool_filters(&self) -> impl Iterator<Item = ToolFilter> {
        self.heritage.tool_filters.iter().chain([&self.sub_agent.limits.tools]).cloned()
    }
}

impl Heritage {
    pub fn new(
        prepared: &Prepared,
        options: &Options,
        services: &Services,
        hooks: &Arc<Hooks>,
        tools: Vec<Arc<dyn Tool>>,
        costs: Arc<Mutex<Costs>>,
        outlet: &Outlet,
    ) -> Self {
        let Prepared { agent, workspace, lineup, budget_usd, policy, trust, .. } = prepared;
        Self {
            hooks: hooks.clone(),
            tools,
            costs,
            sub_agents: agent.sub_agents.clone(),
            delegation: agent.delegation.clone(),
            named: Mutex::default(),
            library: agent.library.clone(),
            compliance: agent.compliance.clone(),
            workspace: workspace.clone(),
            watcher: prepared.records.watcher(),
            place: prepared.place.clone(),
            models: Mutex::new(lineup.specs().to_vec()),
            budget_usd: *budget_usd,
            policy: *policy,
            tool_filters: options.tool_filters(),
            options: Options {
                persist_session: options.persist_session,
                permission_mode: options.permission_mode,
                approver: options.approver,
                cloned: options.cloned.clone(),
                trust: if *trust == Trust::Declared { Trust::Given } else { *trust },
                ..Options::default()
            },
            services: services.clone(),
            outlet: outlet.clone(),
            depth: options.parent.as_ref().map_or(0, |parent| parent.heritage.depth + 1),
        }
    }

    pub fn set_models(&self, specs: &[String]) {
        *self.models.lock() = specs.to_vec();
    }

    /// Notes which sub-agents a user's message names.
    pub fn hear(&self, text: &str) {
        self.named.lock().extend(self.named_in(text).map(|agent| agent.name.clone()));
    }

    fn named_in<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a SubAgent> {
        let words = |text: &str| {
            format!(
                " {} ",
                text.to_lowercase()
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .collect::<Vec<_>>()
                    .join(" ")
            )
        };
        let text = words(text);
        self.sub_agents.iter().filter(move |agent| {
            [&agent.name, &agent.alias].iter().any(|name| text.contains(&words(name)))
        })
    }

    fn find(&self, name: &str) -> Result<&SubAgent, String> {
        self.sub_agents.iter().find(|agent| agent.is_called(name.trim())).ok_or_else(|| {
            let names: Vec<_> = self.sub_agents.iter().map(|agent| agent.name.as_str()).collect();
            format!("Unknown sub-agent \"{name}\". There are: {}", names.join(", "))
        })
    }

    /// The user's word comes first, then the router's, then the model's.
    async fn choose(
        self: &Arc<Self>,
        wanted: Option<&str>,
        task: &str,
        call_id: &str,
    ) -> Result<&SubAgent, String> {
        let wanted = wanted
            .filter(|name| !name.trim().is_empty())
            .map(|name| self.find(name))
            .transpose()?;
        let is_named = |agent: &SubAgent| self.named.lock().contains(&agent.name);
        let chosen = match wanted {
            Some(agent) if is_named(agent) => return Ok(agent),
            _ if self.delegation.is("router") => self.route(task, call_id).await?,
            wanted => wanted.ok_or("agent is required")?,
        };
        if (self.delegation.is("explicit") || chosen.settings.delegation.is("explicit"))
            && !is_named(chosen)
        {
            return Err(format!(
                "The sub-agent \"{}\" works only when the user names it. Do the task yourself.",
                chosen.name
            ));
        }
        Ok(chosen)
    }

    async fn route(self: &Arc<Self>, task: &str, call_id: &str) -> Result<&SubAgent, String> {
        let router = self.find(
            self.delegation.router.as_deref().ok_or("agent.yaml names no delegation.router")?,
        )?;
        let others = self.sub_agents.iter().filter(|agent| agent.name != router.name);
        let choices: String =
            others.map(|agent| format!("- {}: {}\n", agent.name, agent.description)).collect();
        let question = format!(
            "Choose who gets the task. Answer with one of these names alone.\n\n{choices}\n<task>\n{task}\n</task>"
        );
        let answer = self.run(router, question, Some(Vec::new()), call_id).await?;
        let named: Vec<_> =
            self.named_in(&answer).filter(|agent| agent.name != router.name).collect();
        match (self.find(&answer), named.as_slice()) {
            (Ok(agent), _) | (_, &[agent]) => Ok(agent),
            _ => Err(format!("The router chose no single sub-agent. It said: {answer}")),
        }
    }

    /// The sub-agent's final answer. Dropping the future aborts it.
    async fn run(
        self: &Arc<Self>,
        sub_agent: &SubAgent,
        task: String,
        only_tools: Option<Vec<String>>,
        call_id: &str,
    ) -> Result<String, String> {
        let limits = &sub_agent.limits;
        let mut options = Options {
            allowed_tools: only_tools,
            max_turns: limits.max_turns,
            ..self.options.clone()
        };
        if limits.is_read_only {
            options.permission_mode = PermissionMode::Plan;
        }
        options.parent_span = self.outlet.trace().parent_within(call_id);
        options.parent = Some(Parent { heritage: self.clone(), sub_agent: sub_agent.clone() });
        let name = &sub_agent.name;
        let pass_on = |message: &Message| {
            if let Message::System {
                subtype: Subtype::Warning | Subtype::Fallback | Subtype::Retry,
                content,
                ..
            } = message
            {
                self.outlet.warn(&format!("Sub-agent {name}: {content}"));
            }
        };
        let command = Command::Prompt { prompt: Prompt::text(task), echo: false };
        super::errand(options, self.services.clone(), command, &CancellationToken::new(), pass_on)
            .await
            .map_err(|cause| format!("The sub-agent \"{name}\" failed: {cause}"))
    }
}

/// What `prepare` is to any other session.
pub(super) fn prepare(
    Parent { heritage, sub_agent }: &Parent,
    options: &Options,
    opening: &Opening,
) -> Result<Prepared, String> {
    let workspace = heritage.workspace.clone();
    opening.outlet.set_secrets(workspace.secrets.clone());
    let mut agent = match &sub_agent.definition {
        Definition::Folder(dir) => load(
            &Source::Folder(dir.clone()),
            Site { dir, home: &workspace.dir, env: &workspace.env, environment: None },
            opening,
        )?,
        Definition::Instructions(text) => {
            Agent::of_instructions(&sub_agent.name, &sub_agent.description, text)
        }
    };
    agent.inherit(&heritage.library, &heritage.compliance);
    let subject = options.trust_subject(&workspace.dir);
    let parts = parts_needing_trust(&agent);
    let (mut policy, trust) =
        admit(&mut agent, &parts, &subject, options, &workspace.env, opening)?;
    policy.lacks_guard |= heritage.policy.lacks_guard;
    policy.is_restricted |= heritage.policy.is_restricted;
    agent.findings.warnings().for_each(|warning| opening.outlet.warn(&warning));

    // The parent's models stand in, and come last, for one whose own cannot be used here.
    let own = [&sub_agent.settings.model, &agent.manifest.model]
        .into_iter()
        .find(|models| models.preferred.as_ref().is_some_and(|model| model != "inherit"));
    let own = own.into_iter().flat_map(|models| models.preferred.iter().chain(&models.fallback));
    let inherited = heritage.models.lock().clone();
    let models: Vec<_> = own.chain(&inherited).cloned().collect();
    let budget_usd = heritage.budget_usd;
    let resolve = |models: &[String]| {
        let wanted =
            Wanted { preferred: &models[0], fallback: &models[1..], budget_usd, needs_key: true };
        Lineup::resolve(wanted, &workspace.env, &mut |warning| opening.outlet.warn(warning))
    };
    let lineup = resolve(&models).or_else(|cause| {
        opening.outlet.warn(&format!("its parent's model is used. {cause}"));
        resolve(&inherited)
    })?;
    let id = uuid::Uuid::new_v4().to_string();
    let mut prepared = Prepared {
        id,
        agent,
        workspace,
        place: heritage.place.clone(),
        lineup,
        budget_usd,
        policy,
        trust,
        memory: None,
        records: Records::under(heritage.watcher.clone()),
        scaffolded: Vec::new(),
    };
    prepared.start_records(options, &opening.outlet)?;
    Ok(prepared)
}

pub(super) struct Delegate {
    spec: ToolSpec,
    heritage: Arc<Heritage>,
}

#[derive(Deserialize)]
struct Args {
    agent: Option<String>,
    task: String,
}

impl Delegate {
    /// `None` at the depth limit.
    pub fn new(heritage: Arc<Heritage>) -> Option<Self> {
        let required: &[_] =
            if heritage.delegation.is("router") { &["task"] } else { &["agent", "task"] };
        let schema = json!({
            "properties": {
                "agent": { "type": "string", "description": "The sub-agent's name" },
                "task": { "type": "string", "description": "All that it needs to know" },
            },
            "required": required,
        });
        let spec = tools::spec(
            "delegate",
            "Hand a task to a sub-agent and get its answer. Calls in one reply run side by side.",
            schema,
        );
        (heritage.depth < Agent::MAX_DEPTH).then_some(Self { spec, heritage })
    }
}

#[async_trait]
impl Tool for Delegate {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self, _: &Object) -> Access {
        Access::Delegates
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output, String> {
        let Args { agent, task } = tools::arguments(&self.spec, args)?;
        let sub_agent = self.heritage.choose(agent.as_deref(), &task, &context.call_id).await?;
        let answer = self.heritage.run(sub_agent, task, None, &context.call_id).await?;
        Ok(answer.into())
    }
}
