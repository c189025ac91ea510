//! Reads from the git log when each entry was added and removed.

use std::collections::{HashMap, HashSet};

use super::entry::{Entry, entries, key};
use super::forgotten::PLACEHOLDER;
use super::merge::{count, take_one};
use super::read::{Memory, read_forgotten};
use super::{ARCHIVE, Pattern};
use crate::files::text::BOM;
use crate::git::{self, LoggedCommit};
use crate::protocol::{ErrorContext, Result};
use crate::workspace::Workspace;

pub struct BlamedEntry {
    pub entry: Entry,
    /// `None` if no commit has the entry yet.
    pub origin: Option<LoggedCommit>,
}

impl Memory {
    /// Newest first, with a placeholder for each forgotten entry and for a subject that may
    /// describe one.
    pub fn history(&self, limit: usize) -> Result<Vec<LoggedCommit>> {
        let forgotten = read_forgotten(&self.workspace)?;
        let hide = |lines: &mut [String]| {
            let hidden = lines.iter_mut().filter(|line| forgotten.contains(line));
            hidden.map(|line| *line = PLACEHOLDER.into()).count() > 0
        };
        let Workspace { dir, env, .. } = &*self.workspace;
        let paths: Vec<_> = self.layers.paths().chain([ARCHIVE.to_owned()]).collect();
        let mut commits =
            git::changes(dir, &paths, limit, env).context("The memory's history cannot be read")?;
        for commit in &mut commits {
            // A line that only moved, as into the archive, is neither added nor removed.
            (commit.added, commit.removed) =
                (surplus(&commit.added, &commit.removed), surplus(&commit.removed, &commit.added));
            let (added, removed) = (hide(&mut commit.added), hide(&mut commit.removed));
            // The subject that `forget` itself writes has only a count.
            if added || (removed && !commit.subject.starts_with("Forget ")) {
                commit.subject = PLACEHOLDER.into();
            }
        }
        Ok(commits)
    }

    /// The entries that hold `text`, each with the last commit that added it.
    pub fn blame(&self, text: &str) -> Result<Vec<BlamedEntry>> {
        let forgotten = read_forgotten(&self.workspace)?;
        let history = self.history(usize::MAX)?;
        let mut origins = HashMap::new();
        for commit in history.iter().rev() {
            origins.extend(commit.added.iter().map(|line| (key(line), commit)));
        }
        let mut entries = self.matching(&Pattern::part(text))?;
        entries.retain(|it| !forgotten.contains(&it.text));
        let blame = |entry: Entry| {
            let origin = origins.get(&key(&entry.text)).map(|commit| (*commit).clone());
            BlamedEntry { entry, origin }
        };
        Ok(entries.into_iter().map(blame).collect())
    }

    /// The entries that `forget` must remove. It searches the files, the last commit (in case an
    /// earlier `forget` was interrupted) and older commits, whose entries still show in the log and
    /// in old sessions.
    pub fn to_forget(&self, pattern: &Pattern) -> Result<Vec<Entry>> {
        let Workspace { dir, env, .. } = &*self.workspace;
        let mut found = self.matching(pattern)?;
        let mut met: HashSet<_> = found.iter().map(|entry| key(&entry.text)).collect();
        let mut add = |path: &str, text: &str| {
            let matching = entries(path, text).filter(|it| pattern.matches(&it.text));
            let new = matching.filter(|entry| met.insert(key(&entry.text)));
            found.extend(new.map(|entry| Entry { line: None, ..entry }));
        };
        let forgotten = read_forgotten(&self.workspace)?;
        for path in self.paths()? {
            add(&path, &git::committed_text(dir, "HEAD", &path, env).unwrap_or_default());
            // A folder with no history has only its files to clear.
            for commit in
                git::changes(dir, std::slice::from_ref(&path), usize::MAX, env).unwrap_or_default()
            {
                add(&path, &forgotten.strip(&commit.added.join("\n")));
            }
        }
        Ok(found)
    }
}

/// The entries of `lines` that are not in `others`, counting duplicates.
fn surplus(lines: &[String], others: &[String]) -> Vec<String> {
    let mut counts = count(others.iter().filter_map(|line| key(line)));
    let is_surplus = |line: &&String| key(line).is_some_and(|key| !take_one(&mut counts, key));
    lines.iter().filter(is_surplus).map(|it| it.trim_start_matches(BOM).trim().into()).collect()
}
