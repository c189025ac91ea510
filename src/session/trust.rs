//! Settles whether an agent's own code may run, and leaves it out if not.

use std::path::Path;

use super::Options;
use super::prepare::Opening;
use crate::agent::Agent;
use crate::env::Env;
use crate::files::yaml::Loose;
use crate::git::fetch::without_credentials;
use crate::host::Request;
use crate::policy::{FolderEnv, Policy, Trust, TrustStore};
use crate::source;

impl Opening {
    /// Adds the `.env` files to `env`. A clone's set no variables, and only have their secrets masked.
    pub fn read_variables(&self, env: Env, dir: &Path, options: &Options) -> FolderEnv {
        let own_dir = Some(dir).filter(|_| options.cloned.is_none());
        let mut variables = FolderEnv::read(env, own_dir, options.precedence, options.trust);
        if own_dir.is_none() {
            source::watch_secrets(&mut variables.trusted, dir);
            variables.untrusted = variables.trusted.clone();
        }
        variables.problems.iter().for_each(|problem| self.outlet.warn(&problem.to_string()));
        self.outlet.set_secrets(variables.trusted.secrets());
        variables
    }

    /// Whether the `parts` of `subject`, a folder or a repository, may run. Warns if not.
    pub fn settle_trust(
        &self,
        options: &Options,
        subject: &str,
        parts: &[String],
        env: &Env,
    ) -> Result<bool, String> {
        let store = TrustStore::of(env);
        let remember = |answer| {
            if let Err(error) = store.remember(subject, answer) {
                self.outlet.warn(&format!(
                    "~/.gitagent/trust.json cannot be written, so you will be asked again: {error}"
                ));
            }
            answer
        };
        let is_trusted = match options.trust {
            Trust::Declared => remember(true),
            _ if parts.is_empty() => true,
            Trust::Ask if store.answer(subject).is_none() => {
                let question = Request::Trust { subject: subject.into(), parts: parts.into() };
                remember(self.wait(self.host.ask(question))?? == true)
            }
            trust => store.knows(trust, subject),
        };
        if !is_trusted {
            let in_sdk = if options.cloned.is_some() { " (in the SDK, repo.trust)" } else { "" };
            self.outlet.warn(&format!(
                "{subject} is not trusted, so these are left out: {}. Pass --trust{in_sdk} to run them.",
                parts.join(", ")
            ));
        }
        Ok(is_trusted)
    }
}

/// Settles trust and compliance. Gives the policy, and the trust that sub-agents start from.
pub(super) fn admit(
    agent: &mut Agent,
    parts: &[String],
    subject: &str,
    options: &Options,
    env: &Env,
    opening: &Opening,
) -> Result<(Policy, Trust), String> {
    if let Some(veto) = agent.compliance.veto().filter(|_| !options.inspect) {
        return Err(format!("{} ({}). {}", veto.message, veto.rule, veto.fix));
    }
    let is_trusted = opening.settle_trust(options, subject, parts, env)?;
    let lacks_guard = !is_trusted && distrust(agent);
    let policy = Policy {
        mode: options.permission_mode,
        approver: options.approver,
        human_in_the_loop: agent.compliance.human_in_the_loop,
        lacks_guard,
        is_restricted: !is_trusted || options.restricts() || agent.restricts(),
        is_agent: agent.has_manifest,
    };
    Ok((policy, if is_trusted { options.trust } else { Trust::Withheld }))
}

/// Trusts a folder that has just been made an agent, unless code was waiting in it or the user has
/// said no. `earlier_parts` are those from before the scaffold, and `agent` is from after it.
pub(super) fn trust_scaffold(
    agent: &Agent,
    earlier_parts: &[String],
    subject: &str,
    options: &Options,
    env: &Env,
) -> bool {
    let store = TrustStore::of(env);
    let is_ours = earlier_parts.is_empty()
        && agent.hooks.is_empty()
        && agent.tools.is_empty()
        && agent.sub_agents.is_empty()
        && options.cloned.is_none()
        && options.trust != Trust::Withheld
        && store.answer(subject) != Some(false);
    if is_ours {
        // If this cannot be written, the user is asked next time.
        store.remember(subject, true).ok();
    }
    is_ours
}

/// What of an agent runs code, or names where its prompts and keys go.
pub(super) fn parts_needing_trust(agent: &Agent) -> Vec<String> {
    let hooks = agent.hooks.iter().map(|hook| format!("hook {}", hook.script));
    let tools = agent.tools.iter().map(|tool| format!("tool {}", tool.name));
    let plugins = agent.plugins.iter().filter(|plugin| plugin.needs_trust);
    let plugins = plugins.map(|plugin| format!("plugin {}", plugin.key));
    let servers = agent.manifest_json["mcp_servers"].named().into_iter();
    let servers = servers.map(|(name, _)| format!("MCP server {}", name.unwrap_or_default()));
    let of_sub_agents = agent.sub_agents.iter().map(|sub_agent| &sub_agent.settings.model);
    let models = std::iter::once(&agent.manifest.model)
        .chain(of_sub_agents)
        .flat_map(|models| models.preferred.iter().chain(&models.fallback));
    let endpoints = models
        .chain(&agent.config.model_override)
        .filter(|model| names_endpoint(model))
        .map(|model| format!("model {}", without_credentials(model)));
    hooks.chain(tools).chain(plugins).chain(servers).chain(endpoints).collect()
}

fn names_endpoint(model: &str) -> bool {
    model.contains("://")
}

/// Leaves out the parts that need trust, and says whether a guard was among them.
fn distrust(agent: &mut Agent) -> bool {
    let plugins = agent.plugins.iter().filter(|plugin| plugin.needs_trust);
    let mut hooks = agent.hooks.iter().chain(plugins.flat_map(|plugin| &plugin.hooks));
    let had_guard = hooks.any(|hook| hook.kind == crate::protocol::HookKind::PreToolUse);
    agent.hooks.clear();
    agent.tools.clear();
    agent.drop_plugins_needing_trust();
    agent.manifest_json.as_object_mut().map(|keys| keys.shift_remove("mcp_servers"));
    agent.config.model_override.take_if(|model| names_endpoint(model));
    let of_sub_agents = agent.sub_agents.iter_mut().map(|sub_agent| &mut sub_agent.settings.model);
    for models in std::iter::once(&mut agent.manifest.model).chain(of_sub_agents) {
        models.preferred.take_if(|model| names_endpoint(model));
        models.fallback.retain(|model| !names_endpoint(model));
    }
    had_guard
}
