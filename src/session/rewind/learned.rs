//! The files that an agent commits: memory and learned skills. Their restoration is committed too,
//! and memory goes back line by line, so that what other sessions have remembered stays.

use std::collections::HashSet;

use crate::env::Env;
use crate::files::text::{self, Style};
use crate::files::{self, StateDir};
use crate::folders::AgentHome;
use crate::git::{self, LoggedCommit, Provenance, Revision};
use crate::journal::{Log, SessionStore};
use crate::memory::{self, Layers, ProjectMemory};
use crate::protocol::{Result, SessionId};
use crate::snapshot::{Content, Plan, Store, Versions};
use crate::source::Source;

#[derive(Default)]
pub struct LearnedFiles {
    to_commit: Vec<String>,
    /// Why git cannot be used here, as in a folder that is no repository.
    git_failure: Option<String>,
}

impl LearnedFiles {
    /// Plans the memory's files anew, and finds what to commit.
    pub fn find(
        state: &StateDir,
        log: &Log,
        env: &Env,
        home: &AgentHome,
        store: &Store,
        plan: &mut Plan,
    ) -> Result<Self> {
        let dir = files::real_path(&home.learning);
        // The prompt that is being rewound may be the one that broke the list of layers.
        let layers = Layers::load(&Source::Folder(home.dir.clone())).ok();
        let of_plugins = memory::PluginLayers::read(&home.state).layers();
        let is_memory = |path: &str| {
            let layers = layers.iter().flat_map(|it| it.others().iter().chain([it.working()]));
            layers.chain(&of_plugins).any(|layer| layer.path == path)
                || (path == ProjectMemory::PRIVATE_PATH && home.state != *state)
                || (path.starts_with("memory/") && path.ends_with(".md"))
        };
        let paths = plan.changes.iter().map(|change| &change.path).chain(&plan.conflicts);
        let is_learned = |path: &&String| {
            is_memory(path) || path.starts_with("memory/") || path.starts_with("skills/")
        };
        let paths: Vec<_> = paths.filter(is_learned).cloned().collect();
        let mut learned = Self::default();
        if paths.is_empty() {
            return Ok(learned);
        }
        let family = family(state, log)?;
        let is_ours = |session: &SessionId| family.contains(session);
        for path in paths {
            let commits = git::changes(&dir, std::slice::from_ref(&path), usize::MAX, env);
            if is_memory(&path)
                && let Some(Versions { current, changes }) = store.versions(plan, &path)?
            {
                let of_others = lines_of_others(commits.as_deref().unwrap_or_default(), &family);
                let restored = changes.iter().rev().try_fold(current, |state, (before, after)| {
                    forget(state, before, after, &of_others)
                });
                if let Some(restored) = restored {
                    store.replan(plan, &path, &restored)?;
                }
            }
            match commits {
                _ if !plan.changes.iter().any(|change| change.path == path) => {}
                Err(cause) => learned.git_failure = Some(cause.to_string()),
                Ok(commits) if commits.iter().filter_map(|it| it.session.as_ref()).any(is_ours) => {
                    learned.to_commit.push(path);
                }
                Ok(_) => {}
            }
        }
        Ok(learned)
    }

    /// Gives a warning, if the user must know something about the commit.
    pub fn commit(
        &self,
        log: &Log,
        env: &Env,
        AgentHome { learning: dir, .. }: &AgentHome,
        subject: &str,
    ) -> Result<Option<String>> {
        if let Some(cause) = &self.git_failure {
            return Err(cause.clone().into());
        }
        // git refuses a path that is neither in the folder nor in the last commit.
        let head = Revision::open(dir, "HEAD").ok();
        let is_known = |path: &&str| {
            dir.join(path).exists()
                || !head.as_ref().is_some_and(|head| matches!(head.read(path, 0), Ok(None)))
        };
        let paths: Vec<_> = self.to_commit.iter().map(String::as_str).filter(is_known).collect();
        if paths.is_empty() {
            return Ok(None);
        }
        git::commit(dir, &paths, subject, &provenance(log)?, env)
            .map(|committed| committed.warning())
    }
}

fn provenance(log: &Log) -> Result<Provenance> {
    Ok(Provenance {
        session: log.header()?.session.clone(),
        model: log.replies().last().map_or("none".into(), |reply| reply.origin.label()),
        turn: log.replies().count() as u64,
    })
}

/// The ids that this session's commits may bear: its own, its ancestors' and their sub-agents'.
fn family(state: &StateDir, log: &Log) -> Result<HashSet<SessionId>> {
    let header = log.header()?;
    let mut family: HashSet<_> =
        header.forked_from.iter().chain([&header.session]).cloned().collect();
    for other in SessionStore::of(state).list()?.flatten() {
        if other.header.root.is_some_and(|root| family.contains(&root)) {
            family.insert(other.header.session);
        }
    }
    Ok(family)
}

/// The lines that a session outside the family was the last to add. `commits` is newest first.
fn lines_of_others<'c>(
    commits: &'c [LoggedCommit],
    family: &HashSet<SessionId>,
) -> HashSet<&'c str> {
    let (mut met, mut of_others) = (HashSet::new(), HashSet::new());
    for commit in commits {
        let is_other = commit.session.as_ref().is_some_and(|it| !family.contains(it));
        let lines = commit.added.iter().map(|line| line.trim());
        of_others.extend(lines.filter(|line| met.insert(*line) && is_other));
    }
    of_others
}

/// `state` without the change from `before` to `after`. `None` if one of them is not text.
fn forget(
    state: Content,
    before: &Content,
    after: &Content,
    of_others: &HashSet<&str>,
) -> Option<Content> {
    let decode = |content: &Content| {
        let decoded = text::decode(content.as_deref().unwrap_or_default());
        (!decoded.lossy).then_some(decoded.text)
    };
    let (current, old, new) = (decode(&state)?, decode(before)?, decode(after)?);
    // What others added while a command ran is no part of its change.
    let old_lines: HashSet<_> = old.lines().map(str::trim).collect();
    let is_own = |line: &&str| old_lines.contains(line.trim()) || !of_others.contains(line.trim());
    let own: Vec<_> = new.lines().filter(is_own).collect();
    if state == *after && own.len() == new.lines().count() {
        return Some(before.clone());
    }
    let Some(bytes) = &state else { return Some(None) };
    let title = current.lines().next().filter(|line| line.starts_with("# "));
    let old = if before.is_some() { &old } else { title.unwrap_or_default() };
    let merged = memory::merge(&own.join("\n"), &current, old);
    Some(Some(Style::of(bytes).apply(&merged).into_owned().into_bytes()))
}
