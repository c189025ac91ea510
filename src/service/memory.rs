//! What the agent remembers, why, and how to make it stop. It covers the agent's own memory and
//! that of the workspace's project.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::files;
use crate::folders::Project;
use crate::git::{self, LoggedCommit, Provenance};
use crate::journal::{Entry, Summary};
use crate::memory::{
    self, BlamedEntry, Change, Layer, Memories, Memory, Pattern, PluginLayers, ProjectMemory, Store,
};
use crate::protocol::{ErrorContext, Result, SessionId, bail};
use crate::workspace::Workspace;

/// The subject of the commit that shares a project's memory.
const SHARED: &str = "Share a project's memory";

/// A commit that changed the memory.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct MemoryOrigin {
    pub commit: String,
    pub date: String,
    pub author: String,
    pub subject: String,
    pub session: Option<SessionId>,
    pub model: Option<String>,
    pub turn: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct MemoryChange {
    #[serde(flatten)]
    pub origin: MemoryOrigin,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// It is in the project's private memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub is_project: bool,
    /// A shallow clone's history starts here, so what it changed is unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub history_starts_here: bool,
}

#[derive(Debug, Default, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct MemoryEntry {
    pub path: String,
    /// Null for an entry that only git's history has.
    pub line: Option<usize>,
    pub text: String,
    /// Null unless the commit that added it is known. Then the fields of that commit follow.
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub date: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub subject: Option<String>,
    pub session: Option<SessionId>,
    pub model: Option<String>,
    pub turn: Option<u64>,
    /// What the user had last said, if the session's journal is here.
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub older_than_history: bool,
}

/// Entries that have been found, and are not forgotten yet.
pub struct Forgetting {
    pub entries: Vec<MemoryEntry>,
    memories: Memories,
    /// Those of each memory that exists, in its order.
    found: Vec<Vec<memory::Entry>>,
}

impl Service {
    /// Newest first.
    pub fn memory_log(&self, limit: usize) -> Result<Vec<MemoryChange>> {
        let mut changes = Vec::new();
        for (index, memory) in self.memories()?.existing().enumerate() {
            changes.extend(memory.history(limit)?.into_iter().map(|commit| {
                let lines = |lines: &[String]| match commit.is_shallow_boundary {
                    true => Vec::new(),
                    false => lines.iter().map(|line| self.mask(line)).collect(),
                };
                MemoryChange {
                    origin: self.origin(&commit),
                    added: lines(&commit.added),
                    removed: lines(&commit.removed),
                    is_project: index > 0,
                    history_starts_here: commit.is_shallow_boundary,
                }
            }));
        }
        if changes.iter().any(|change| change.is_project) {
            changes
                .sort_by_cached_key(|it| Reverse(it.origin.date.parse::<jiff::Timestamp>().ok()));
        }
        changes.truncate(limit);
        Ok(changes)
    }

    /// All entries. They lack their prompts, since each takes the reading of a journal.
    pub fn memory(&self) -> Result<Vec<MemoryEntry>> {
        self.entries("", false)
    }

    /// The entries that hold `text`, each with the last commit that added it.
    pub fn blame(&self, text: &str) -> Result<Vec<MemoryEntry>> {
        self.entries(text, true)
    }

    fn entries(&self, text: &str, with_prompts: bool) -> Result<Vec<MemoryEntry>> {
        let mut entries = Vec::new();
        for memory in self.memories()?.existing() {
            entries
                .extend(memory.blame(text)?.iter().map(|it| self.blamed_entry(it, with_prompts)));
        }
        if self.project().shared_layer(&self.folders.home).is_none() {
            return Ok(entries);
        }
        // An entry that was saved before it was shared has its origin in the private history.
        let (private, mut entries): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|it| it.path == ProjectMemory::PRIVATE_PATH);
        for entry in entries.iter_mut().filter(|it| it.subject.as_deref() == Some(SHARED)) {
            if let Some(first) = private.iter().find(|it| it.text == entry.text) {
                *entry =
                    MemoryEntry { path: entry.path.clone(), line: entry.line, ..first.clone() };
            }
        }
        Ok(entries)
    }

    /// The entries that hold `text` as whole words, or with `exact` those that are that text.
    pub fn find_to_forget(&self, text: &str, exact: bool) -> Result<Forgetting> {
        let pattern = if exact { Pattern::entry(text) } else { Pattern::words(text) };
        let memories = self.memories()?;
        let mut found = Vec::new();
        for memory in memories.existing() {
            memory::restore_uncommitted(&memory.home, &self.env, &*self.warn)?;
            memory.remove_leftovers()?;
            found.push(memory.to_forget(&pattern)?);
        }
        let entries: Vec<_> = found.iter().flatten().map(|entry| self.entry(entry)).collect();
        if entries.is_empty() {
            let how = if exact {
                format!("is \"{text}\"")
            } else {
                format!("holds \"{text}\" as whole words")
            };
            bail!(NotFound, "No entry of the memory or its archive {how}.");
        }
        Ok(Forgetting { entries, memories, found })
    }

    /// Removes the entries by a new commit.
    pub fn forget(
        &self,
        Forgetting { entries, memories, found }: Forgetting,
    ) -> Result<Vec<MemoryEntry>> {
        for (memory, found) in memories.existing().zip(found).filter(|(_, found)| !found.is_empty())
        {
            let count = count_entries(found.len());
            let committed =
                self.by_hand(memory, |store| store.forget(&found, &format!("Forget {count}")))?;
            committed
                .map_err(|cause| format!("Removed {count}, but git commit failed: {cause}"))?;
        }
        Ok(entries)
    }

    /// Brings back the entries that a `forget` removed, by a new commit.
    pub fn unforget(&self, commit: &str) -> Result<()> {
        for memory in self.memories()?.existing() {
            let found = git::log(&memory.home.learning, commit, &[], 1, &self.env);
            let is_it =
                |it: &LoggedCommit| it.commit == commit && it.subject.starts_with("Forget ");
            if let Some((logged, paths)) = found.into_iter().flatten().find(|(it, _)| is_it(it)) {
                let subject = format!("Revert \"{}\"", logged.subject);
                let committed = self.by_hand(memory, |it| it.revert(commit, &paths, &subject))?;
                return committed.context("The entries are back, but git commit failed");
            }
        }
        bail!(NotFound, "No commit with the whole id \"{commit}\" forgot anything.");
    }

    /// Moves the project's memory into the agent's repository, so that a push of the agent carries
    /// it. Gives its new path. The private repository stays, for its history.
    pub fn share_project_memory(&self) -> Result<String> {
        let Memories { agent, private, .. } = &self.memories()?;
        if agent.home.learns_elsewhere() {
            bail!(
                "This agent's folder cannot be changed here, so nothing can be shared. Fork it first."
            );
        }
        let project = self.project();
        let private = private.as_ref().filter(|_| project.shared_layer(&agent.home).is_none());
        let private =
            private.ok_or("This project's memory is in the agent's repository already.")?;
        let _lock = private.exists().then(|| memory::lock(&private.home)).transpose()?;
        let text = private.text(ProjectMemory::PRIVATE_PATH)?;
        let text = text.trim_start_matches(memory::TITLE).trim();
        if text.is_empty() {
            bail!(NotFound, "The agent remembers nothing of this project yet.");
        }
        let layer = project.layer_to_share();
        let stored =
            self.by_hand(agent, |store| store.change(&layer, Change::Append(text), SHARED))?;
        let forgotten = project.share_forgotten(&agent.home);
        let forgotten =
            forgotten.map_err(|error| files::describe(&error, "The forgotten entries"))?;
        let failed = &format!("It is in {}, but git commit failed", layer.path);
        stored.commit.map_err(|cause| format!("{failed}: {cause}"))?;
        if let Some(path) = forgotten {
            git::commit(&agent.home.learning, &[path], SHARED, &Provenance::by_hand(), &self.env)
                .context(failed)?;
        }
        Ok(layer.path)
    }

    fn project(&self) -> ProjectMemory {
        ProjectMemory::of(&self.folders.home, &Project::of(&self.folders.workspace))
    }

    fn memories(&self) -> Result<Memories> {
        if self.subject.location.reference.is_some() && self.folders.home.user.is_none() {
            bail!(Usage, "memory works on the folder as it is, not on a commit");
        }
        let (agent, home) = (self.inspect(&self.env)?.agent?, &self.folders.home);
        let of_code = PluginLayers::read(&home.state);
        for plugin in
            agent.plugins.iter().filter(|it| it.entry.is_some() && !of_code.has_run(&it.key))
        {
            (self.warn)(&format!(
                "The code of the plugin {} has not run in this folder yet, so a memory layer that it \
                 registers is not covered. Start the agent once to cover it.",
                plugin.key
            ));
        }
        if home.learns_elsewhere() && home.user.is_none() {
            memory::seed(home, &self.env, &*self.warn)?;
        }
        let declared = agent.plugins.iter().flat_map(|plugin| &plugin.memory_layers);
        let layers: Vec<_> = declared.flat_map(Layer::of_plugin).chain(of_code.layers()).collect();
        let workspace = Arc::new(Workspace::new(self.folders.workspace.clone(), self.env.clone()));
        let project = self.project();
        let mut memories = Memories::open(home, &project, &layers, &workspace)?;
        if home.user.is_some() {
            return Ok(memories);
        }
        if project.shared_layer(home).is_some() {
            memories.private = Some(Memories::open_private(&project, &workspace));
        }
        let working = &memories.agent.layers.working().path;
        if let Err(cause) = memory::check_checked_out(&home.learning, working, &self.env) {
            (self.warn)(&cause.message);
        }
        Ok(memories)
    }

    fn by_hand<T>(&self, memory: &Memory, change: impl FnOnce(Store) -> T) -> T {
        let (provenance, cancel) = (&Provenance::by_hand(), &CancellationToken::new());
        change(Store { memory, provenance, cancel, warn: &*self.warn })
    }

    fn entry(&self, memory::Entry { path, line, text }: &memory::Entry) -> MemoryEntry {
        MemoryEntry {
            path: path.clone(),
            line: *line,
            text: self.mask(text),
            ..MemoryEntry::default()
        }
    }

    fn blamed_entry(
        &self,
        BlamedEntry { entry, origin }: &BlamedEntry,
        with_prompt: bool,
    ) -> MemoryEntry {
        let entry = self.entry(entry);
        let Some(logged) = origin.as_ref().filter(|it| !it.is_shallow_boundary) else {
            return MemoryEntry { older_than_history: origin.is_some(), ..entry };
        };
        let MemoryOrigin { commit, date, author, subject, session, model, turn } =
            self.origin(logged);
        let [commit, date, author, subject] = [commit, date, author, subject].map(Some);
        let prompt =
            with_prompt.then(|| self.prompt_of(logged)).flatten().map(|prompt| self.mask(&prompt));
        MemoryEntry { commit, date, author, subject, session, model, turn, prompt, ..entry }
    }

    pub(super) fn origin(&self, logged: &LoggedCommit) -> MemoryOrigin {
        let LoggedCommit { commit, date, author, subject, session, model, turn, .. } =
            logged.clone();
        MemoryOrigin { commit, date, author, subject: self.mask(&subject), session, model, turn }
    }

    /// What the user had last said when the session gave the reply that made this commit.
    pub(super) fn prompt_of(&self, commit: &LoggedCommit) -> Option<String> {
        let (session, turn) = (commit.session.as_ref()?, commit.turn?);
        let committed = commit.date.parse::<jiff::Timestamp>().ok()?.as_second();
        let journals = self.journals();
        let in_journal = |found: Summary| {
            let (mut prompt, mut replies) = (None, 0);
            for line in journals.read(&found).ok()?.lines() {
                match &line.entry {
                    Entry::Prompt(asked) => prompt = Some(asked.content.clone()),
                    Entry::Steer(more) => prompt = Some(format!("{}\n{}", prompt?, more.content)),
                    Entry::Reply(_) => replies += 1,
                    _ => {}
                }
                if replies == turn {
                    let replied = line.time.parse::<jiff::Timestamp>().ok()?.as_second();
                    return Some((replied.abs_diff(committed), prompt?));
                }
            }
            None
        };
        // A host may use one id twice, so the reply nearest in time is the one.
        let named = journals
            .summaries()
            .ok()?
            .into_iter()
            .flatten()
            .filter(|it| it.header.session == *session);
        named.filter_map(in_journal).min().map(|(_, prompt)| prompt)
    }
}

impl MemoryEntry {
    /// `path:line`, for a listing.
    pub fn place(&self) -> String {
        memory::Entry { path: self.path.clone(), line: self.line, text: String::new() }.place()
    }
}

impl Forgetting {
    /// Such as "2 entries".
    pub fn count(&self) -> String {
        count_entries(self.entries.len())
    }
}

fn count_entries(count: usize) -> String {
    if count == 1 { "1 entry".into() } else { format!("{count} entries") }
}
