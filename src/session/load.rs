//! Loads an agent for a run: fetches the sources that it names.

use std::collections::HashMap;
use std::path::Path;

use tokio::runtime::Handle;

use super::prepare::Opening;
use crate::agent::{Agent, Remote, Severity, Site};
use crate::install;
use crate::protocol::ABORTED;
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
}
