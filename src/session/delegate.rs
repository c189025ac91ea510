//! `delegate`: runs a sub-agent as a session inside the call. It works in its parent's workspace,
//! under its parent's hooks, permissions, budget and abort.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::changes::ChangeRecorder;
use super::context::SessionContext;
use super::handle::{Command, Handle, Sink};
use super::options::Options;
use super::run_once::drive;
use super::settings::Settings;
use crate::agent::{Agent, SubAgent};
use crate::journal::Kind;
use crate::observe::telemetry;
use crate::policy::{PermissionMode, Trust};
use crate::protocol::{
    Access, Costs, Message, Object, Prompt, Result, Subtype, ToolFilter, ToolSpec, bail,
};
use crate::tools::{self, Context, Output, Tool};

/// What a session shares with its sub-agents.
pub(super) struct SubAgentContext {
    pub context: Arc<SessionContext>,
    /// All but the built-in ones, which a sub-agent gets afresh.
    pub tools: Vec<Arc<dyn Tool>>,
    pub costs: Arc<Mutex<Costs>>,
    pub trust: Trust,
    pub changes: Option<Arc<ChangeRecorder>>,
    pub models: Mutex<Vec<String>>,
    /// The sub-agents that the user has named, for `explicit` delegation.
    pub named: Mutex<HashSet<String>>,
    pub start: StartSubAgent,
}

/// Makes a session a sub-agent's.
pub(super) struct Parent {
    pub shared: Arc<SubAgentContext>,
    pub sub_agent: SubAgent,
}

pub(super) struct SubAgentRun {
    pub settings: Settings,
    pub parent: Parent,
    pub span: Option<telemetry::Parent>,
}

/// Passed in, since the code that starts a session is built on this file.
pub(super) type StartSubAgent = fn(SubAgentRun, Sink) -> Handle;

impl SubAgentContext {
    /// A sub-agent has its parent's limits and its own, and none of the client's other options.
    fn settings_for(
        &self,
        SubAgent { limits, .. }: &SubAgent,
        only_tools: Option<&[String]>,
    ) -> Settings {
        let own = &*self.context.settings;
        let (given, is_read_only) = (&own.options, limits.is_read_only);
        let options = Options {
            max_turns: limits.max_turns,
            // A client that turns the search off does so for sub-agents too.
            web_search: given.web_search.filter(|is_on| !is_on),
            permission_mode: if is_read_only {
                PermissionMode::Plan
            } else {
                PermissionMode::Default
            },
            approver: given.approver,
            caller: given.caller,
            kind: Kind::SubAgent,
            test_run: given.test_run.clone(),
            persist_session: Some(own.keeps_journal()),
            ..Options::default()
        };
        let added = [limits.tools.clone(), ToolFilter::new(only_tools, &[])];
        let filters =
            own.filters.iter().cloned().chain(added).filter(|it| !it.is_empty()).collect();
        // The answer is stored already.
        let trust = if self.trust == Trust::Declared { Trust::Given } else { self.trust };
        Settings { scaffolds: false, trust, filters, options, ..own.clone() }
    }

    /// Notes which sub-agents a user's message names.
    pub fn note_user_text(&self, text: &str) {
        self.named.lock().extend(self.named_in(text).map(|agent| agent.name.clone()));
    }

    fn named_in<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a SubAgent> {
        let words = |text: &str| {
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
        };
        let text = words(text);
        self.context.agent.sub_agents.iter().filter(move |agent| {
            [&agent.name, &agent.alias].iter().any(|name| text.contains(&words(name)))
        })
    }

    fn find(&self, name: &str) -> Result<&SubAgent> {
        let all = &self.context.agent.sub_agents;
        all.iter().find(|agent| agent.is_called(name.trim())).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|agent| agent.name.as_str()).collect();
            format!("Unknown sub-agent \"{name}\". There are: {}", names.join(", ")).into()
        })
    }

    /// The user's word comes first, then the router's, then the model's.
    async fn choose(
        self: &Arc<Self>,
        wanted: Option<&str>,
        task: &str,
        call: &Context,
    ) -> Result<&SubAgent> {
        let wanted = wanted.filter(|name| !name.trim().is_empty());
        let wanted = wanted.map(|name| self.find(name)).transpose()?;
        let is_named = |agent: &SubAgent| self.named.lock().contains(&agent.name);
        let chosen = match wanted {
            Some(agent) if is_named(agent) => return Ok(agent),
            _ if self.context.agent.delegation.is("router") => self.route(task, call).await?,
            wanted => wanted.ok_or("agent is required")?,
        };
        if (self.context.agent.delegation.is("explicit")
            || chosen.settings.delegation.is("explicit"))
            && !is_named(chosen)
        {
            let name = &chosen.name;
            bail!(
                "The sub-agent \"{name}\" works only when the user names it. Do the task yourself."
            );
        }
        Ok(chosen)
    }

    async fn route(self: &Arc<Self>, task: &str, call: &Context) -> Result<&SubAgent> {
        let router = self.context.agent.delegation.router.as_deref();
        let router = self.find(router.ok_or("agent.yaml names no delegation.router")?)?;
        let others = self.context.agent.sub_agents.iter().filter(|agent| agent.name != router.name);
        let choices: String =
            others.map(|agent| format!("- {}: {}\n", agent.name, agent.description)).collect();
        let question = format!(
            "Choose who gets the task. Answer with one of these names alone.\n\n{choices}\n<task>\n{task}\n</task>"
        );
        let answer = self.run(router, question, Some(&[]), call).await?;
        let named: Vec<_> =
            self.named_in(&answer).filter(|agent| agent.name != router.name).collect();
        match (self.find(&answer), named.as_slice()) {
            (Ok(agent), _) | (_, &[agent]) => Ok(agent),
            _ => Err(format!("The router chose no single sub-agent. It said: {answer}").into()),
        }
    }

    /// The sub-agent's final answer. Dropping the future aborts it.
    async fn run(
        self: &Arc<Self>,
        sub_agent: &SubAgent,
        task: String,
        only_tools: Option<&[String]>,
        call: &Context,
    ) -> Result<String> {
        let (events, name) = (&self.context.events, &sub_agent.name);
        let run = SubAgentRun {
            settings: self.settings_for(sub_agent, only_tools),
            parent: Parent { shared: self.clone(), sub_agent: sub_agent.clone() },
            span: events.trace().parent_within(&call.call_id),
        };
        let mut pass_on = |message: &Message| match message {
            Message::ToolUse { tool_name, .. } => {
                call.progress(&format!("{name} calls {tool_name}"))
            }
            Message::System {
                subtype: Subtype::Warning | Subtype::Fallback | Subtype::Retry,
                content,
                ..
            } => {
                events.warn(&format!("Sub-agent {name}: {content}"));
            }
            _ => {}
        };
        let command = Command::Prompt { prompt: Prompt::text(task), echo: false };
        let never = CancellationToken::new();
        let (answer, _) =
            drive(|sink| (self.start)(run, sink), vec![command], &never, &mut pass_on).await;
        answer.map_err(|cause| format!("The sub-agent \"{name}\" failed: {cause}").into())
    }
}

pub(super) struct Delegate {
    spec: ToolSpec,
    sub_agents: Arc<SubAgentContext>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The sub-agent's name
    agent: Option<String>,
    /// All that it needs to know
    task: String,
}

impl Delegate {
    /// `None` at the depth limit.
    pub fn new(sub_agents: Arc<SubAgentContext>) -> Option<Self> {
        let is_routed = sub_agents.context.agent.delegation.is("router");
        let required: &[_] = if is_routed { &["task"] } else { &["agent", "task"] };
        let mut schema = tools::parameters::<Args>();
        schema["required"] = required.into();
        let description =
            "Hand a task to a sub-agent and get its answer. Calls in one reply run side by side.";
        let spec = tools::spec("delegate", description, schema);
        (sub_agents.context.depth < Agent::MAX_DEPTH).then_some(Self { spec, sub_agents })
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

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let Args { agent, task } = tools::arguments(&self.spec.name, args)?;
        let sub_agent = self.sub_agents.choose(agent.as_deref(), &task, context).await?;
        let answer = self.sub_agents.run(sub_agent, task, None, context).await?;
        Ok(answer.into())
    }
}
