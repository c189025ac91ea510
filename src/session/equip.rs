//! Gathers a session's tools and hooks from every origin.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Options;
use super::delegate::Parent;
use super::outlet::Outlet;
use super::prepare::Prepared;
use crate::agent::{Definition, MAX_LISTED_SKILLS, Plugin, Runner, ToolFile, ToolNames};
use crate::hooks::{AgentHook, AgentHooks, Feedback, Hooks, SdkHooks, Standing};
use crate::host::{Host, Request};
use crate::http::Http;
use crate::mcp;
use crate::memory::Layer;
use crate::protocol::HookKind;
use crate::tools::{self, Declared, Hosted, HostedDefinition, Tool};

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
    layers: Vec<Layer>,
}

pub(super) struct Equipper<'a> {
    pub options: &'a Options,
    pub host: &'a Arc<dyn Host>,
    pub http: &'a Http,
    pub outlet: &'a Outlet,
}

impl Equipper<'_> {
    /// Runs the entry modules, in order. One that fails leaves its plugin's declared parts.
    pub async fn extend(&self, prepared: &mut Prepared, abort: &CancellationToken) -> Extensions {
        let mut extensions = Extensions::default();
        let timeout = prepared.agent.manifest.timeout();
        for plugin in &mut prepared.agent.plugins {
            let registered =
                abort.run_until_cancelled(self.register(plugin)).await.unwrap_or_default();
            let declared = plugin.tools.iter().map(|file| self.declared(file, timeout));
            let hosted = registered
                .tools
                .into_iter()
                // A plugin's tools are the agent's own, and count for a rewind as its scripts do.
                .map(|it| HostedDefinition { is_destructive: !it.is_read_only, ..it })
                .map(|definition| Arc::new(Hosted::from(definition)) as _);
            extensions.tools.extend(declared.chain(hosted).map(|tool| (plugin.key.clone(), tool)));

            extensions.hooks.extend(
                plugin.hooks.iter().map(|entry| AgentHook::Script(Box::new(entry.clone()))),
            );
            for RegisteredHook { event, index } in registered.hooks {
                match HookKind::parse(&event) {
                    Some(kind) => extensions.hooks.push(AgentHook::Handler {
                        kind,
                        index,
                        plugin: plugin.key.clone(),
                    }),
                    None => self.warn(
                        plugin,
                        &format!("there is no event `{event}`, so its handler never runs"),
                    ),
                }
            }
            plugin.prompt = format!("{}\n\n{}", plugin.prompt, registered.prompt).trim().to_owned();
            plugin.memory_layers.extend(registered.layers);
            let layers = plugin
                .memory_layers
                .iter()
                .map(|layer| Layer::of_plugin(layer).inspect_err(|cause| self.warn(plugin, cause)));
            extensions.layers.extend(layers.flatten());
        }
        prepared.policy.is_restricted |= extensions
            .hooks
            .iter()
            .any(|hook| matches!(hook, AgentHook::Handler { kind, .. } if kind.is_guard()));
        if let Some((layers, _)) = &mut prepared.memory {
            layers.extend(&extensions.layers);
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
        let answer = tokio::time::timeout(PLUGIN_TIMEOUT, self.host.ask_for(request)).await;
        let answer = answer.unwrap_or_else(|_| {
            Err(format!("it did not finish in {} s", PLUGIN_TIMEOUT.as_secs()))
        });
        answer.unwrap_or_else(|cause| {
            self.outlet.warn(&format!("{}: the plugin's entry failed: {cause}", entry.display()));
            Registration::default()
        })
    }

    fn warn(&self, plugin: &Plugin, cause: &str) {
        self.outlet.warn(&format!("{}: {cause}", plugin.root.show("plugin.yaml")));
    }

    fn declared(&self, file: &ToolFile, default_timeout: Duration) -> Arc<dyn Tool> {
        let mut tool = Declared::new(file.clone(), default_timeout, self.http.clone());
        if let Runner::Mcp { url, headers } = &file.runner {
            let (timeout, access) =
                (file.timeout.unwrap_or(default_timeout), tool.access(&Default::default()));
            tool.remote = Some(mcp::remote_tool(
                tool.spec().clone(),
                url.clone(),
                headers.clone(),
                timeout,
                access,
                self.http,
            ));
        }
        Arc::new(tool)
    }

    pub fn built_in(&self, prepared: &Prepared, extensions: &Extensions) -> Vec<Box<dyn Tool>> {
        let Prepared { agent, workspace, memory, .. } = prepared;
        if self.options.replace_builtin_tools {
            return Vec::new();
        }
        let mut tools: Vec<Box<dyn Tool>> = vec![
            Box::new(tools::Cli::new(agent.manifest.timeout(), workspace.shell_name())),
            Box::new(tools::Mounted::new(agent.mounts.clone())),
            Box::new(tools::Write),
            Box::new(tools::Edit),
        ];
        // The default agent keeps no file of its own.
        if agent.has_manifest {
            let shown = memory.as_ref().filter(|_| self.options.system_prompt.is_none());
            let shown = shown
                .map(|(layers, excerpt)| (layers.working().path.clone(), excerpt.text.clone()));
            tools.push(Box::new(tools::Memory::new(shown, extensions.layers.clone())));
        }
        if agent.has_manifest && !workspace.is_remote() {
            tools.push(Box::new(tools::CapturePhoto));
            tools.push(Box::new(tools::TaskTracker::new(agent.library.clone(), self.http.clone())));
            tools.push(Box::new(tools::SkillLearner::new(agent.library.clone())));
        }
        if !workspace.is_remote() {
            tools.push(Box::new(tools::Grep));
            tools.push(Box::new(tools::Glob));
        }
        if agent.skills.len() > MAX_LISTED_SKILLS && !workspace.is_remote() {
            tools.push(Box::new(tools::SkillSearch::new(agent.library.clone())));
        }
        tools
    }

    /// The declarative tools, then the plugins'. A plugin cannot take over a name.
    pub fn added(
        &self,
        prepared: &Prepared,
        extensions: &Extensions,
        built_in: &[Box<dyn Tool>],
    ) -> Vec<Arc<dyn Tool>> {
        let timeout = prepared.agent.manifest.timeout();
        let mut tools: Vec<_> =
            prepared.agent.tools.iter().map(|file| self.declared(file, timeout)).collect();
        for (plugin, tool) in &extensions.tools {
            let name = &tool.spec().name;
            if built_in
                .iter()
                .map(|tool| tool.spec())
                .chain(tools.iter().map(|tool| tool.spec()))
                .any(|spec| spec.name == *name)
            {
                self.outlet.warn(&format!(
                    "The plugin {plugin}'s tool \"{name}\" is left out, since that name is taken"
                ));
            } else {
                tools.push(tool.clone());
            }
        }
        tools
    }

    /// Warns of each name in a guard or a tool list that is none of `tools`.
    pub fn check_tool_names(&self, prepared: &Prepared, tools: &[&str]) {
        let tools = ToolNames::new(tools.iter().copied(), false);
        for cause in tools.check_filter(&self.options.tool_filter()) {
            self.outlet.warn(&format!("The tool filter {cause}"));
        }
        let mut problems = prepared.agent.check_tool_names(&tools);
        if let Some(Parent { sub_agent, .. }) = &self.options.parent
            && matches!(sub_agent.definition, Definition::Folder(_))
        {
            problems.extend(sub_agent.limits.check(&tools));
        }
        problems.iter().for_each(|problem| self.outlet.warn(&problem.to_string()));
    }

    pub fn hooks(&self, prepared: &Prepared, extensions: Extensions) -> Hooks {
        let Prepared { id, agent, workspace, .. } = prepared;
        let name = &agent.manifest.name;
        let own = agent.hooks.iter().map(|entry| AgentHook::Script(Box::new(entry.clone())));
        let all: Vec<_> = own.chain(extensions.hooks).collect();
        let warner = self.outlet.warner();
        let standing = Standing {
            session_id: id.clone(),
            agent_name: name.clone(),
            model: String::new(),
            turn: 0,
            permission_mode: prepared.policy.mode.name(),
            is_resumed: prepared.records.past.is_some(),
        };
        let parent = self.options.parent.as_ref().map(|parent| parent.heritage.hooks.clone());
        Hooks {
            sdk: SdkHooks::new(self.host, &self.options.hooks, id, name),
            agent: (!all.is_empty()).then(|| {
                Arc::new(AgentHooks::new(
                    all,
                    standing,
                    workspace.clone(),
                    self.host.clone(),
                    warner,
                ))
            }),
            feedback: parent
                .as_ref()
                .map_or_else(Feedback::default, |it| it.feedback.for_sub_agent()),
            parent,
        }
    }
}
