//! Fetches an agent that was given by URL, and its parents, dependencies and plugins, anew.

use std::collections::HashSet;

use serde::Serialize;

use super::{Inspected, Service};
use crate::agent::{Agent, Definition, LoadContext, Remote};
use crate::install;
use crate::protocol::Result;
use crate::source::{Pinned, Source};

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Updated {
    pub role: String,
    pub source: String,
    /// The commits. The old copy stays after an `error`.
    pub before: Option<String>,
    pub after: Option<String>,
    pub error: Option<String>,
}

impl Service {
    /// `on_start` is told each source before it is fetched, and `on_end` how that went.
    pub async fn update(
        &self,
        on_start: &(dyn Fn(&str) + Sync),
        on_end: &(dyn Fn(&Updated) + Sync),
    ) -> Result<Vec<Updated>> {
        let fetch = async |role: &str, pinned: &Pinned| {
            let (source, before) = (pinned.public_source(), pinned.cached().map(|it| it.commit));
            on_start(&source);
            let fetched = install::fetch(pinned, &self.folders.home, &self.env).await;
            let (after, error) =
                fetched.map_or_else(|it| (None, Some(it.message)), |it| (Some(it.commit), None));
            let updated = Updated { role: role.into(), source, before, after, error };
            on_end(&updated);
            updated
        };
        let mut all = Vec::new();
        if let Some(origin) = &self.folders.home.origin {
            all.push(fetch("agent", origin).await);
            if origin.cached().is_none() {
                return Ok(all);
            }
        }
        let Inspected { agent, folders, source } = self.inspect(&self.env)?;
        agent?;
        let (site, mut done) = (LoadContext::of(&folders.home, &self.env), HashSet::new());
        // One at a time, since each fetch may change what the next one should be.
        while let Some(Remote { role, pinned, .. }) = remotes(source.clone(), site, 0)
            .into_iter()
            .find(|it| !done.contains(&it.pinned.folder))
        {
            all.push(fetch(&role, &pinned).await);
            done.insert(pinned.folder);
        }
        Ok(all)
    }
}

/// The agent's, then its sub-agents'.
fn remotes(source: Source, site: LoadContext, depth: usize) -> Vec<Remote> {
    let Ok(Agent { mut remotes, sub_agents, .. }) = Agent::load(source, site) else {
        return Vec::new();
    };
    for sub_agent in sub_agents.iter().filter(|_| depth < Agent::MAX_DEPTH) {
        if let Definition::Folder(dir) = &sub_agent.definition {
            remotes.extend(self::remotes(
                Source::Folder(dir.clone()),
                LoadContext { dir, ..site },
                depth + 1,
            ));
        }
    }
    remotes
}
