//! Settles whether an agent's own code may run, and leaves it out if not.

use std::path::Path;

use super::opener::{Entered, Opener};
use crate::agent::{Agent, CLAUDE_FOLDER};
use crate::env::Env;
use crate::files::{self, yaml::Loose};
use crate::git::config::repository_top;
use crate::git::fetch::without_credentials;
use crate::host::Request;
use crate::policy::{PermissionMode, Policy, Trust, TrustStore};
use crate::protocol::{ErrorKind, Hint, Result, bail};

/// An agent that may run.
#[derive(Clone)]
pub(super) struct Admission {
    pub policy: Policy,
    /// What its sub-agents start from.
    pub trust: Trust,
}

impl Opener {
    /// Whether the `parts` of `subject`, a folder, a file or a repository, may run. Warns if not.
    pub(super) fn settle_trust(
        &self,
        trust: Trust,
        subject: &str,
        parts: &[String],
        env: &Env,
    ) -> Result<bool> {
        let store = TrustStore::of(env);
        let remember = |answer| {
            if let Err(error) = store.remember(subject, answer) {
                self.events.warn(&format!(
                    "~/.gitagent/trust.json cannot be written, so you will be asked again: {error}"
                ));
            }
            answer
        };
        let is_trusted = match trust {
            Trust::Declared => remember(true),
            _ if parts.is_empty() => true,
            Trust::Ask if store.answer(subject).is_none() => {
                let question = Request::Trust { subject: subject.into(), parts: parts.into() };
                remember(self.wait(self.services.host.ask(question))?? == true)
            }
            trust => store.knows(trust, subject),
        };
        if !is_trusted {
            let is_clone = (self.settings.clone.as_ref())
                .is_some_and(|it| subject.starts_with(&it.checkout.access.url));
            let warning =
                format!("{subject} is not trusted, so these are left out: {}", parts.join(", "));
            let hint = if is_clone { Hint::TrustClone } else { Hint::Trust };
            self.events.warn(&self.events.hinted(&warning, hint));
        }
        Ok(is_trusted)
    }

    /// Whether the `parts` that the project has in `dir` under `name` may be used. Each name has an
    /// answer of its own, so that a yes does not cover an agent that appears there.
    pub(super) fn trusts_project(
        &self,
        dir: &Path,
        name: &str,
        parts: &[String],
        env: &Env,
    ) -> Result<bool> {
        let settings = &self.settings;
        let place = match &settings.clone {
            Some(clone) => clone.checkout.access.url.clone(),
            None => files::real_path(dir).to_string_lossy().into_owned(),
        };
        let is_agents = settings.clone.is_none() && dir == settings.folders.home.dir;
        let trust = if is_agents { settings.trust } else { settings.workspace_trust };
        Ok(!parts.is_empty() && self.settle_trust(trust, &format!("{place}/{name}"), parts, env)?)
    }

    /// Adds the project's sub-agents and commands to `agent`, if they are trusted.
    pub(super) fn admit_project_parts(&self, agent: &mut Agent, env: &Env) -> Result<()> {
        let workspace = &self.settings.folders.workspace;
        let top = repository_top(workspace).unwrap_or(workspace);
        if self.trusts_project(top, CLAUDE_FOLDER, &agent.project_parts.names(), env)? {
            agent.trust_project();
        }
        Ok(())
    }

    /// Settles compliance, and trust in `parts`. What is not trusted is taken out of `agent`.
    pub(super) fn admit(
        &self,
        agent: &mut Agent,
        parts: &[String],
        env: &Env,
    ) -> Result<Admission> {
        let settings = &self.settings;
        if let Some(veto) =
            agent.compliance.blocking_violation().filter(|_| !settings.is_inspection())
        {
            bail!(InvalidAgent, "{} ({}). {}", veto.message, veto.rule, veto.fix);
        }
        let is_trusted =
            self.settle_trust(settings.trust, &settings.trust_subject(), parts, env)?;
        let lacks_guard = !is_trusted && distrust(agent);
        let (options, own) = (&settings.options, &agent.manifest.permissions);
        let mut permissions =
            options.permissions.clone().or_else(|| (!own.is_empty()).then(Default::default));
        permissions.iter_mut().for_each(|permissions| permissions.join(own));
        let (mode, workspace) = (options.permission_mode, &settings.folders.workspace);
        let policy = Policy::new(permissions.as_ref(), mode, options.approver, workspace, env);
        let mut policy =
            policy.map_err(|cause| ErrorKind::Usage.error(format!("Permissions: {cause}")))?;
        if own.mode == Some(PermissionMode::Plan) && policy.mode() != PermissionMode::Plan {
            let mode = policy.mode().name();
            self.events.warn(&format!(
                "agent.yaml asks for plan mode, but this run was given the mode {mode}"
            ));
        }
        policy.human_in_the_loop = agent.compliance.human_in_the_loop;
        if let Some(user) = &settings.folders.home.user {
            policy.serves_user = true;
            policy.grants.move_to(&user.folder);
        }
        policy.lacks_guard = lacks_guard;
        policy.is_restricted |= !is_trusted || settings.restricts() || agent.restricts();
        policy.is_agent = agent.has_manifest && !settings.folders.is_separate();
        Ok(Admission { policy, trust: if is_trusted { settings.trust } else { Trust::Withheld } })
    }

    /// Trusts a folder that has just been made an agent, unless code was waiting in it or the user
    /// has said no. `earlier_parts` are those from before the scaffold, and `agent` is from after it.
    pub(super) fn trust_scaffold(
        &self,
        agent: &Agent,
        earlier_parts: &[String],
        env: &Env,
    ) -> bool {
        let (store, subject) = (TrustStore::of(env), self.settings.trust_subject());
        let is_ours = earlier_parts.is_empty()
            && agent.hooks.is_empty()
            && agent.tools.is_empty()
            && agent.sub_agents.is_empty()
            && self.settings.cloned_agent().is_none()
            && self.settings.trust != Trust::Withheld
            && store.answer(&subject) != Some(false);
        if is_ours {
            // If this cannot be written, the user is asked next time.
            store.remember(&subject, true).ok();
        }
        is_ours
    }
}

impl Entered {
    /// Those of the agent, if it has loaded, and then the entries of its `.env`.
    pub fn parts_needing_trust(&self, agent: Option<&Agent>) -> Vec<String> {
        agent.into_iter().flat_map(parts_needing_trust).chain(self.variables.parts()).collect()
    }
}

/// What of an agent runs code, or names where its prompts and keys go.
pub(super) fn parts_needing_trust(agent: &Agent) -> Vec<String> {
    let hooks = agent.hooks.iter().map(|hook| format!("hook {}", hook.script));
    let tools = agent.tools.iter().map(|tool| format!("tool {}", tool.name));
    let plugins = agent.plugins.iter().filter(|plugin| plugin.needs_trust);
    let plugins = plugins.map(|plugin| format!("plugin {}", plugin.key));
    let servers = agent.manifest.mcp_servers.named().into_iter();
    let servers = servers.map(|(name, _)| format!("MCP server {}", name.unwrap_or_default()));
    let of_sub_agents = agent.sub_agents.iter().map(|sub_agent| &sub_agent.settings.model);
    let sections = std::iter::once(&agent.manifest.model).chain(of_sub_agents);
    let overrides = [
        ("model.provider_options", sections.clone().any(|it| !it.provider_options.is_empty())),
        ("model.headers", sections.clone().any(|it| !it.headers.is_empty())),
    ];
    let overrides = overrides.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key.into());
    let models = sections.flat_map(|models| models.preferred.iter().chain(&models.fallback));
    let endpoints = models
        .chain(&agent.config.model_override)
        .filter(|model| names_endpoint(model))
        .map(|model| format!("model {}", without_credentials(model)));
    let allowances = agent.manifest.permissions.clone().take_allowances();
    let code = hooks.chain(tools).chain(plugins).chain(servers);
    code.chain(allowances).chain(endpoints).chain(overrides).collect()
}

fn names_endpoint(model: &str) -> bool {
    model.contains("://")
}

/// Leaves out the parts that need trust, and says whether a guard was among them.
fn distrust(agent: &mut Agent) -> bool {
    let plugins = agent.plugins.iter().filter(|plugin| plugin.needs_trust);
    let mut hooks = agent.hooks.iter().chain(plugins.flat_map(|plugin| &plugin.hooks));
    let had_guard = hooks.any(|hook| hook.kind == crate::protocol::HookKind::PreToolUse);
    agent.manifest.permissions.take_allowances();
    agent.hooks.clear();
    agent.tools.clear();
    agent.drop_plugins_needing_trust();
    agent.manifest.mcp_servers.take();
    agent.manifest_json.as_object_mut().map(|keys| keys.shift_remove("mcp_servers"));
    if let Some(keys) = agent.manifest_json.get_mut("model").and_then(|it| it.as_object_mut()) {
        keys.retain(|key, _| key != "provider_options" && key != "headers");
    }
    agent.config.model_override.take_if(|model| names_endpoint(model));
    let of_sub_agents = agent.sub_agents.iter_mut().map(|sub_agent| &mut sub_agent.settings.model);
    for models in std::iter::once(&mut agent.manifest.model).chain(of_sub_agents) {
        models.preferred.take_if(|model| names_endpoint(model));
        models.fallback.retain(|model| !names_endpoint(model));
        models.provider_options.clear();
        models.headers.clear();
    }
    had_guard
}
