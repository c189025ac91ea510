//! Gathers a session's tools and hooks from every origin.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::context::WorkSite;
use super::delegate::{Delegate, Parent, SubAgentContext};
use super::events::EventSink;
use super::prepare::Prepared;
use super::resume::Records;
use super::services::Services;
use super::settings::Settings;
use super::system_prompt::Remembered;
use crate::agent::{
    Agent, Definition, HookEntry, MAX_LISTED_SKILLS, Plugin, Runner, SubAgent, ToolFile, ToolNames,
};
use crate::files::off_thread;
use crate::hooks::{AgentHook, AgentHooks, Feedback, HookSessionInfo, Hooks, SdkHooks};
use crate::host::Request;
use crate::mcp;
use crate::mcp::Servers;
use crate::memory::{Layer, PluginLayers};
use crate::policy::Policy;
use crate::protocol::{HookKind, Permissions, Result, covers_tool, split_rule};
use crate::tools::{self, Declared, Hosted, HostedDefinition, Tool, Toolbox};

const PLUGIN_TIMEOUT: Duration = Duration::from_secs(30);

/// What a plugin's entry module registered.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Registration {
    tools: Vec<HostedDefinition>,
    hooks: Vec<RegisteredHook>,
    prompt: String,
    layers: Vec<Value>,
}

#[derive(Deserialize)]
struct RegisteredHook {
    event: String,
    index: usize,
}

/// What the plugins add, beyond the prompt text and layers that join each `Plugin`.
#[derive(Default)]
pub(super) struct Extensions {
    /// Each with the key of its plugin.
    tools: Vec<(String, Arc<dyn Tool>)>,
    hooks: Vec<AgentHook>,
    pub layers: Vec<Layer>,
}

pub(super) struct ToolSetup<'a> {
    pub settings: &'a Settings,
    pub services: &'a Services,
    pub events: &'a EventSink,
    pub site: &'a WorkSite,
    pub parent: Option<&'a Parent>,
    pub jobs: Arc<tools::Jobs>,
    /// A permission rule is about `web_fetch`.
    pub has_fetch_rule: bool,
}

impl ToolSetup<'_> {
    /// Runs the entry modules, in order. One that fails leaves its plugin's declared parts.
    pub async fn run_plugins(
        &self,
        prepared: &mut Prepared,
        abort: &CancellationToken,
    ) -> Extensions {
        let mut extensions = Extensions::default();
        let timeout = prepared.agent.manifest.timeout();
        for plugin in &mut prepared.agent.plugins {
            let registered =
                abort.run_until_cancelled(self.register(plugin)).await.unwrap_or_default();
            let declared = plugin.tools.iter().map(|file| self.declared(file, timeout));
            // A plugin's tools are the agent's own, and count for a rewind as its scripts do.
            let own =
                |it: HostedDefinition| HostedDefinition { is_destructive: !it.is_read_only, ..it };
            let hosted = registered.tools.into_iter().map(|it| hosted(own(it)));
            extensions.tools.extend(declared.chain(hosted).map(|tool| (plugin.key.clone(), tool)));

            extensions.hooks.extend(plugin.hooks.iter().map(script_hook));
            for RegisteredHook { event, index } in registered.hooks {
                let Some(kind) = HookKind::parse(&event) else {
                    let cause = format!("there is no event `{event}`, so its handler never runs");
                    self.warn(plugin, &cause);
                    continue;
                };
                prepared.admission.policy.is_restricted |= kind.is_guard();
                extensions.hooks.push(AgentHook::Handler {
                    kind,
                    index,
                    plugin: plugin.key.clone(),
                });
            }
            plugin.prompt = format!("{}\n\n{}", plugin.prompt, registered.prompt).trim().to_owned();
            plugin.memory_layers.extend(registered.layers);
            let layers = plugin.memory_layers.iter().map(|layer| {
                Layer::of_plugin(layer).inspect_err(|cause| self.warn(plugin, &cause.message))
            });
            let layers: Vec<_> = layers.flatten().collect();
            extensions.layers.extend(layers.iter().cloned());
            if plugin.entry.is_some() {
                let (state, key) = (self.site.home.state.clone(), plugin.key.clone());
                // The `memory` commands run no plugin. Without this note, they warn of it.
                off_thread(move || PluginLayers::note(&state, &key, &layers).ok()).await;
            }
        }

        extensions
    }

    async fn register(&self, plugin: &Plugin) -> Registration {
        let Some(entry) = plugin.entry.clone() else { return Registration::default() };
        let request = Request::LoadPlugin {
            id: plugin.id.clone(),
            dir: plugin.root.dir.clone(),
            entry: entry.clone(),
            config: plugin.config.clone(),
        };
        let answer =
            tokio::time::timeout(PLUGIN_TIMEOUT, self.services.host.ask_for(request)).await;
        let answer = answer.unwrap_or_else(|_| {
            Err(format!("it did not finish in {} s", PLUGIN_TIMEOUT.as_secs()).into())
        });
        answer.unwrap_or_else(|cause| {
            self.events.warn(&format!("{}: the plugin's entry failed: {cause}", entry.display()));
            Registration::default()
        })
    }

    fn warn(&self, plugin: &Plugin, cause: &str) {
        self.events.warn(&format!("{}: {cause}", plugin.root.show("plugin.yaml")));
    }

    fn declared(&self, file: &ToolFile, default_timeout: Duration) -> Arc<dyn Tool> {
        let mut tool = Declared::new(file.clone(), default_timeout, self.services.http.clone());
        if let Runner::Mcp { url, headers } = &file.runner {
            let (timeout, http) = (file.timeout.unwrap_or(default_timeout), &self.services.http);
            let (spec, access) = (tool.spec().clone(), tool.access(&Default::default()));
            tool.remote =
                Some(mcp::remote_tool(spec, url.clone(), headers.clone(), timeout, access, http));
        }
        Arc::new(tool)
    }

    /// In the order in which they are offered. `share` gets the tools that sub-agents inherit.
    /// `skipped` names the servers that a test did not start.
    pub fn toolbox(
        &self,
        agent: &Agent,
        extensions: &Extensions,
        memory: &Option<Remembered>,
        mut servers: Option<&mut Servers>,
        skipped: &[String],
        share: impl FnOnce(Vec<Arc<dyn Tool>>) -> Arc<SubAgentContext>,
    ) -> Result<(Toolbox, Option<Arc<SubAgentContext>>)> {
        let options = &self.settings.options;
        let mut tools = self.built_in(agent, extensions, memory.as_ref());
        let mut added = self.parent.map(|parent| parent.shared.tools.clone()).unwrap_or_default();
        added.extend(self.added(agent, extensions, &tools));

        let mut hosted: Vec<_> = options.tools.iter().cloned().map(hosted).collect();
        let unfiltered = servers.as_mut().map(|it| it.all_tools()).unwrap_or_default();
        let served = servers.map(Servers::tools).unwrap_or_default();
        let test = self.settings.test_run();
        if let Some(test) = test {
            let all = tools.iter().chain(&added).chain(&served);
            let known: Vec<_> = all.map(|tool| tool.spec().name.as_str()).collect();
            hosted.extend(test.stand_ins(&known, skipped));
        }
        let sub_agents = (!agent.sub_agents.is_empty() && !options.replace_builtin_tools)
            .then(|| share([&added[..], &served, &hosted].concat()));
        tools.extend(sub_agents.clone().and_then(Delegate::new).map(|tool| Arc::new(tool) as _));
        tools.extend(added);
        let all: Vec<_> = [&unfiltered[..], &tools, &hosted].concat();
        let names: Vec<_> = all.iter().map(|tool| tool.spec().name.as_str()).collect();
        self.check_tool_names(agent, &names);
        // A sub-agent that is a folder has tools of its own, which are not known yet.
        let is_folder = |it: &SubAgent| matches!(it.definition, Definition::Folder(_));
        if self.parent.is_none() && !agent.sub_agents.iter().any(is_folder) {
            test.map_or(Ok(()), |test| test.check_mocks(&names))?;
        }
        let filters = &self.settings.filters;
        for list in [&mut tools, &mut hosted] {
            list.retain(|tool| {
                filters.iter().all(|filter| filter.allows(&tool.spec().name, &names))
            });
        }
        // A list of allowed tools need not name the search, which finds only those.
        let mut banned = filters.iter().flat_map(|filter| &filter.disallowed);
        let may_search = !banned.any(|name| covers_tool(name, tools::TOOL_SEARCH));
        Ok((Toolbox::new(tools, served, hosted, may_search), sub_agents))
    }

    fn built_in(
        &self,
        agent: &Agent,
        extensions: &Extensions,
        memory: Option<&Remembered>,
    ) -> Vec<Arc<dyn Tool>> {
        let workspace = &self.site.workspace;
        if self.settings.options.replace_builtin_tools {
            return Vec::new();
        }
        let is_user = self.site.home.user.is_some();
        let offers_shell = !is_user || self.site.sandbox.is_some() || self.settings.names_shell;
        let has_shell =
            offers_shell && self.settings.filters.iter().all(|it| it.allows("cli", &[]));
        let jobs = (has_shell && !workspace.is_remote()).then(|| self.jobs.clone());
        let (library, is_local) = (&agent.library, !workspace.is_remote());
        let shell = tools::Cli::new(agent.manifest.timeout(), workspace.shell_name(), jobs.clone());
        let mut tools: Vec<Arc<dyn Tool>> =
            Vec::from_iter(offers_shell.then(|| Arc::new(shell) as _));
        tools.push(Arc::new(tools::read(agent.mounts.clone())));
        tools.push(Arc::new(tools::write()));
        tools.push(Arc::new(tools::edit()));
        // The default agent keeps no file of its own.
        if agent.has_manifest {
            let shown = memory.filter(|_| self.settings.options.system_prompt.is_none());
            let (shown, project) =
                (shown.map(Remembered::texts).unwrap_or_default(), self.site.project.clone());
            tools.push(Arc::new(tools::memory(shown, project, extensions.layers.clone())));
        }
        if agent.has_manifest && is_local {
            tools.extend((!is_user).then(|| Arc::new(tools::capture_photo(&self.site.home)) as _));
            tools.push(Arc::new(tools::task_tracker(library.clone(), self.services.http.clone())));
            tools.push(Arc::new(tools::skill_learner(library.clone())));
        }
        if is_local {
            let budget = &self.services.cache_budget;
            let folders = Arc::new(tools::FolderListings::new(budget));
            tools.push(Arc::new(tools::grep(folders.clone(), budget)));
            tools.push(Arc::new(tools::glob(folders)));
        }
        tools.extend(jobs.map(|jobs| Arc::new(tools::job(jobs)) as _));
        let is_confined = !has_shell || !workspace.allows_network();
        if !is_user || self.has_fetch_rule {
            tools.push(Arc::new(tools::WebFetch { is_confined }));
        }
        if self.settings.can_ask_user() {
            tools.push(Arc::new(tools::ask_user()));
        }
        if agent.skills.len() > MAX_LISTED_SKILLS && is_local {
            tools.push(Arc::new(tools::skill_search(library.clone())));
        }
        tools
    }

    /// The declarative tools, then the plugins'. A plugin cannot take over a name.
    fn added(
        &self,
        agent: &Agent,
        extensions: &Extensions,
        built_in: &[Arc<dyn Tool>],
    ) -> Vec<Arc<dyn Tool>> {
        let timeout = agent.manifest.timeout();
        let mut tools: Vec<_> =
            agent.tools.iter().map(|file| self.declared(file, timeout)).collect();
        for (plugin, tool) in &extensions.tools {
            let name = &tool.spec().name;
            if built_in.iter().chain(&tools).any(|other| other.spec().name == *name) {
                self.events.warn(&format!(
                    "The plugin {plugin}'s tool \"{name}\" is left out, since that name is taken"
                ));
            } else {
                tools.push(tool.clone());
            }
        }
        tools
    }

    /// Warns of each name in a guard or a tool list that is none of `tools`.
    fn check_tool_names(&self, agent: &Agent, tools: &[&str]) {
        let tools = ToolNames::new(tools.iter().copied(), false);
        for cause in tools.check_filter(&self.settings.options.tool_filter()) {
            self.events.warn(&format!("The tool filter {cause}"));
        }
        let permissions =
            self.settings.options.permissions.iter().chain([&agent.manifest.permissions]);
        for rule in permissions.flat_map(Permissions::rules) {
            if let Some(cause) = split_rule(rule).ok().and_then(|(tool, _)| tools.check(tool)) {
                self.events.warn(&format!("In the permission rules, {cause}"));
            }
        }
        let mut problems = agent.check_tool_names(&tools);
        if let Some(Parent { sub_agent, .. }) = self.parent
            && matches!(sub_agent.definition, Definition::Folder(_))
        {
            problems.extend(sub_agent.limits.check(&tools));
        }
        problems.iter().for_each(|problem| self.events.warn(&problem.to_string()));
    }

    pub fn hooks(
        &self,
        agent: &Agent,
        records: &Records,
        policy: &Policy,
        extensions: &Extensions,
    ) -> Hooks {
        let (name, host) = (&agent.manifest.name, &self.services.host);
        let own = agent.hooks.iter().map(script_hook);
        let all: Vec<_> = own.chain(extensions.hooks.iter().cloned()).collect();
        let session_info = |policy: Policy| HookSessionInfo {
            session_id: records.id.clone(),
            agent_name: name.clone(),
            model: String::new(),
            turn: 0,
            permission_mode: Box::new(move || policy.mode()),
            is_resumed: records.past.is_some(),
        };
        let parent = self.parent.map(|parent| parent.shared.context.hooks.clone());
        let (workspace, warn) = (self.site.workspace.clone(), self.events.warner());
        Hooks {
            sdk: SdkHooks::new(host, &self.settings.options.hooks, &records.id, name),
            agent: (!all.is_empty()).then(|| {
                let session_info = session_info(policy.clone());
                Arc::new(AgentHooks::new(all, session_info, workspace, host.clone(), warn))
            }),
            feedback: parent
                .as_ref()
                .map_or_else(Feedback::default, |it| it.feedback.for_sub_agent()),
            parent,
        }
    }
}

fn script_hook(entry: &HookEntry) -> AgentHook {
    AgentHook::Script(Box::new(entry.clone()))
}

fn hosted(definition: HostedDefinition) -> Arc<dyn Tool> {
    Arc::new(Hosted::from(definition))
}
