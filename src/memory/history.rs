//! When each entry was learned and dropped, read from the commits.

use std::collections::HashMap;

use super::ARCHIVE;
use super::entry::{Entry, key};
use super::search::{Recall, read_forgotten};
use crate::files::text::BOM;
use crate::git::{self, Logged};

pub struct Blamed {
    pub entry: Entry,
    /// `None` if no commit has the entry yet.
    pub origin: Option<Logged>,
}

impl Recall<'_> {
    /// Newest first. A line that only moved, as into the archive, is neither added nor removed.
    pub fn history(&self) -> Result<Vec<Logged>, String> {
        let paths: Vec<_> = self.layers.paths().chain([ARCHIVE.to_owned()]).collect();
        let mut commits = git::changes(&self.workspace.dir, &paths, &self.workspace.env)
            .map_err(|cause| format!("The memory's history cannot be read: {cause}"))?;
        for commit in &mut commits {
            (commit.added, commit.removed) =
                (surplus(&commit.added, &commit.removed), surplus(&commit.removed, &commit.added));
        }
        Ok(commits)
    }

    /// The entries that hold `text`, each with the last commit that added it.
    pub fn blame(&self, text: &str) -> Result<Vec<Blamed>, String> {
        let forgotten = read_forgotten(self.workspace)?;
        let history = self.history()?;
        let mut origins = HashMap::new();
        for commit in history.iter().rev() {
            origins.extend(commit.added.iter().map(|line| (key(line), commit)));
        }
        let entries = self.containing(text)?.into_iter().filter(|it| !forgotten.holds(&it.text));
        let blame = |entry: Entry| {
            let origin = origins.get(&key(&entry.text)).map(|commit| (*commit).clone());
            Blamed { entry, origin }
        };
        Ok(entries.map(blame).collect())
    }
}

/// The entries among `lines` that have no counterpart among `others`.
fn surplus(lines: &[String], others: &[String]) -> Vec<String> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for key in others.iter().filter_map(|line| key(line)) {
        *counts.entry(key).or_default() += 1;
    }
    let is_surplus = |line: &&String| {
        key(line).is_some_and(|key| {
            counts.get_mut(&key).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
        })
    };
    lines.iter().filter(is_surplus).map(|it| it.trim_start_matches(BOM).trim().into()).collect()
}
