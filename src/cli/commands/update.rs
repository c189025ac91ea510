//! `gitagent update`: fetches parents, dependencies and plugins anew.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Inspect;
use crate::agent::{Agent, Definition, Remote, Site};
use crate::cli::Stop;
use crate::cli::screen::{Screen, Tone};
use crate::env::Env;
use crate::files::text;
use crate::install;
use crate::source::Source;

pub(super) async fn run(args: Inspect, screen: &Screen, mut env: Env) -> Result<(), Stop> {
    let loaded = args.load(&mut env, screen)?;
    let (dir, home) = (loaded.dir(), loaded.home);
    loaded.agent.map_err(|problem| Stop::Failed(problem.to_string()))?;

    let (mut done, mut rows) = (HashSet::new(), Vec::new());
    // One at a time, since each fetch may change what the next one should be.
    while let Some(remote) = remotes(
        loaded.source.clone(),
        Site { dir: &dir, home: &home, env: &env, environment: None },
        0,
    )
    .into_iter()
    .find(|remote| !done.contains(&remote.pinned.folder))
    {
        let Remote { role, pinned, cached, .. } = remote;
        let before = cached.map(|cached| cached.commit);
        screen.note(Tone::Dim, &format!("Fetching {}", pinned.public_source()));
        let fetched = install::fetch(&pinned, &home, &env).await.map(|cached| cached.commit);
        match (&fetched, &before) {
            (Err(cause), _) => screen.error(&format!("{role}: {cause}")),
            _ if args.common.json => {}
            (Ok(now), Some(before)) if now == before => {
                screen.out(&format!("{role}: up to date at {}\n", text::head(now, 7)))
            }
            (Ok(now), Some(before)) => {
                screen.out(&format!("{role}: {} → {}\n", text::head(before, 7), text::head(now, 7)))
            }
            (Ok(now), None) => screen.out(&format!("{role}: fetched {}\n", text::head(now, 7))),
        }
        rows.push(json!({ "role": role, "source": pinned.public_source(), "before": before, "after": fetched.as_ref().ok(), "error": fetched.as_ref().err() }));
        done.insert(pinned.folder);
    }
    let has_failed = rows.iter().any(|row| !row["error"].is_null());
    if args.common.json {
        screen.out(&format!("{:#}\n", Value::from(rows)));
    } else if rows.is_empty() {
        screen.out("This agent names no git source.\n");
    }
    if has_failed { Err(Stop::Reported) } else { Ok(()) }
}

/// The agent's, then its sub-agents'.
fn remotes(source: Source, site: Site, depth: usize) -> Vec<Remote> {
    let Ok(Agent { mut remotes, sub_agents, .. }) = Agent::load(source, site) else {
        return Vec::new();
    };
    for sub_agent in sub_agents.iter().filter(|_| depth < Agent::MAX_DEPTH) {
        if let Definition::Folder(dir) = &sub_agent.definition {
            remotes.extend(self::remotes(
                Source::Folder(dir.clone()),
                Site { dir, ..site },
                depth + 1,
            ));
        }
    }
    remotes
}
