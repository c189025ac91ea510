//! Finds the target of a rewind in a journal, and the entries that it undoes.

use std::collections::HashSet;

use super::{Entry, Log};

/// The target of a rewind, and what it undoes.
pub struct RewindRoute {
    /// The entry that the conversation goes on from.
    pub to: u64,
    /// The ids of the entries whose changes to files are to be undone.
    pub undone: HashSet<u64>,
    /// How many prompts leave the conversation.
    pub dropped: usize,
}

impl Log {
    /// The route to just before a prompt, which is counted from 1.
    pub fn route_to_prompt(&self, number: u32) -> Option<RewindRoute> {
        let earlier = number.checked_sub(1)? as usize;
        let prompt = self.prompts().nth(earlier)?.0.id;
        Some(RewindRoute {
            to: self.lines().iter().rfind(|line| line.id < prompt)?.id,
            undone: self.current().map(|line| line.id).filter(|id| *id > prompt).collect(),
            dropped: self.prompts().count() - earlier,
        })
    }

    /// The route to just before the last rewind, even if that was interrupted.
    pub fn route_to_undo(&self) -> Option<RewindRoute> {
        let lines = self.lines();
        let to = (0..lines.len()).rev().find_map(|index| match lines[index].entry {
            Entry::Rewind { from } => Some(from),
            Entry::Changed { rewind: true, .. } => {
                let next = lines.get(index + 1).map(|line| &line.entry);
                let has_begun = !matches!(next, Some(Entry::Unchanged { .. }));
                has_begun.then(|| self.before_rewinding(index))
            }
            _ => None,
        })?;
        Some(RewindRoute {
            to,
            undone: lines.iter().map(|line| line.id).filter(|id| *id > to).collect(),
            dropped: self.prompts().filter(|(line, _)| line.id > to).count(),
        })
    }

    /// The conversation's last entry, ignoring an interrupted rewind, so that running that again
    /// counts as one rewind.
    pub fn before_unfinished_rewind(&self) -> u64 {
        self.before_rewinding(self.lines().len())
    }

    /// The last entry before the index `end` that is not a rewind's change to files.
    fn before_rewinding(&self, end: usize) -> u64 {
        let mut lines = self.lines()[..end].iter();
        let found = lines.rfind(|line| !matches!(line.entry, Entry::Changed { rewind: true, .. }));
        found.map_or(0, |line| line.id)
    }
}
