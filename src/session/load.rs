//! Loads an agent for a run: fetches the sources that it names, and settles whether its code may run.

use std::collections::HashMap;
use std::path::Path;

use tokio::runtime::Handle;

use super::prepare::Opening;
use crate::agent::{Agent, Remote, Severity, Site};
use crate::env::Env;
use crate::host::Request;
use crate::install;
use crate::policy::{Trust, TrustStore, is_risky_variable};
use crate::protocol::{ABORTED, HookKind};
use crate::source::{Problem, Source};

/// Loads, fetching what is not cached. Each fetch may bring a manifest that names more.
pub(super) fn load(source: &Source, site: Site, opening: &Opening) -> Result<Agent, String> {
    let mut failures = HashMap::new();
    loop {
        let mut agent =
            Agent::load(source.clone(), site).map_err(|problem| locate(site.home, problem))?;
        let missing: Vec<Remote> =
            agent.remotes.iter().filter(|remote| remote.cached.is_none()).cloned().collect();
        let untried: Vec<_> =
            missing.iter().filter(|remote| !failures.contains_key(&remote.pinned.folder)).collect();
        if untried.is_empty() || agent.findings.first_fatal().is_some() {
            for Remote { role, pinned, mention, .. } in &missing {
                let severity = if role == "extends" { Severity::Fatal } else { Severity::Error };
                let Some(cause) = failures.get(&pinned.folder) else { continue };
                let problem =
                    Problem { cause: format!("{}: {cause}", mention.cause), ..mention.clone() };
                agent.findings.add(
                    severity,
                    problem,
                    "Check the source, and that git can reach it.",
                );
            }
            return match agent.findings.first_fatal() {
                Some(fatal) => Err(locate(site.home, fatal.problem.clone())),
                None => Ok(agent),
            };
        }
        let fetches = futures_util::future::join_all(
            untried.iter().map(|remote| install::fetch(&remote.pinned, site.home, site.env)),
        );
        for (remote, fetched) in untried.iter().zip(opening.wait(fetches)?) {
            // A fetch that worked is never asked for again, unless its folder has vanished since.
            failures.insert(
                remote.pinned.folder.clone(),
                fetched.err().unwrap_or_else(|| "its copy is gone".into()),
            );
        }
    }
}

fn locate(dir: &Path, problem: Problem) -> String {
    Problem { file: dir.join(&problem.file).display().to_string(), ..problem }.to_string()
}

impl Opening {
    /// Runs async work from the thread that prepares, unless the session is aborted.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        Handle::current()
            .block_on(self.abort.run_until_cancelled(work))
            .ok_or_else(|| ABORTED.into())
    }

    /// Whether the `parts` of `subject`, a folder or a repository, may run.
    pub fn settle_trust(
        &self,
        trust: Trust,
        subject: &str,
        parts: &[String],
        env: &Env,
    ) -> Result<bool, String> {
        let store = TrustStore::of(env);
        let answer = match trust {
            Trust::Given => return Ok(true),
            Trust::Declared => true,
            _ if parts.is_empty() => return Ok(true),
            Trust::Withheld => return Ok(false),
            Trust::Presumed => return Ok(store.knows(trust, subject)),
            Trust::Ask => match store.answer(subject) {
                Some(answer) => return Ok(answer),
                None => {
                    self.wait(
                        self.host
                            .ask(Request::Trust { subject: subject.into(), parts: parts.into() }),
                    )?? == true
                }
            },
        };
        if let Err(error) = store.remember(subject, answer) {
            self.outlet.warn(&format!(
                "~/.gitagent/trust.json cannot be written, so you will be asked again: {error}"
            ));
        }
        Ok(answer)
    }
}

/// The variables of a folder's `.env` that need trust: `with` has that file, and `without` does not.
pub(super) fn risky_variables(with: &Env, without: &Env) -> Vec<String> {
    let changed = with
        .vars()
        .filter(|(name, _)| is_risky_variable(name) && with.get(name) != without.get(name));
    let mut names: Vec<_> = changed.map(|(name, _)| name.to_owned()).collect();
    names.sort();
    names
}

/// What of an agent runs code, or names where its prompts and keys go.
pub(super) fn parts_needing_trust(agent: &Agent) -> Vec<String> {
    let hooks = agent.hooks.iter().map(|hook| format!("hook {}", hook.script));
    let tools = agent.tools.iter().map(|tool| format!("tool {}", tool.name));
    let plugins = agent
        .plugins
        .iter()
        .filter(|plugin| plugin.scope != "global")
        .map(|plugin| format!("plugin {}", plugin.key));
    let servers = crate::files::yaml::Loose::named(&agent.manifest_json["mcp_servers"])
        .into_iter()
        .map(|(name, _)| format!("MCP server {}", name.unwrap_or_default()));
    let of_sub_agents = agent.sub_agents.iter().map(|sub_agent| &sub_agent.settings.model);
    let models = std::iter::once(&agent.manifest.model)
        .chain(of_sub_agents)
        .flat_map(|models| models.preferred.iter().chain(&models.fallback));
    let endpoints = models
        .chain(&agent.config.model_override)
        .filter(|model| names_endpoint(model))
        .map(|model| format!("model {}", crate::git::fetch::without_credentials(model)));
    hooks.chain(tools).chain(plugins).chain(servers).chain(endpoints).collect()
}

fn names_endpoint(model: &str) -> bool {
    model.contains("://")
}

/// Leaves out the parts that need trust, and says whether a guard was among them.
pub(super) fn distrust(agent: &mut Agent) -> bool {
    let of_plugins = agent
        .plugins
        .iter()
        .filter(|plugin| plugin.scope != "global")
        .flat_map(|plugin| &plugin.hooks);
    let had_guard =
        agent.hooks.iter().chain(of_plugins).any(|hook| hook.kind == HookKind::PreToolUse);
    agent.hooks.clear();
    agent.tools.clear();
    agent.keep_global_plugins_only();
    agent.manifest_json.as_object_mut().map(|keys| keys.shift_remove("mcp_servers"));
    agent.config.model_override.take_if(|model| names_endpoint(model));
    let of_sub_agents = agent.sub_agents.iter_mut().map(|sub_agent| &mut sub_agent.settings.model);
    for models in std::iter::once(&mut agent.manifest.model).chain(of_sub_agents) {
        models.preferred.take_if(|model| names_endpoint(model));
        models.fallback.retain(|model| !names_endpoint(model));
    }
    had_guard
}
