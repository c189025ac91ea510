//! The lines that one change added to and removed from a file, in a form that can be applied to
//! another version of the file. Applying it is idempotent.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Forgotten;
use super::merge::{self, has_words, take_one};

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Delta {
    added: Vec<Block>,
    /// For each added line, the number of copies in the file after the change.
    at_least: BTreeMap<String, usize>,
    /// For each removed line, the number of copies in the file after the change.
    at_most: BTreeMap<String, usize>,
}

/// Consecutive added lines.
#[derive(PartialEq, Serialize, Deserialize)]
struct Block {
    lines: Vec<String>,
    /// The next line that has words. `None` at the end of the file.
    before: Option<String>,
}

impl Delta {
    pub fn between(old: &str, new: &str) -> Self {
        let (had, has) = (count(old), count(new));
        let surplus = |first: &HashMap<&str, usize>, second: &HashMap<&str, usize>| {
            let lines = first.iter().filter(|(it, n)| has_words(it) && **n > copies(second, it));
            lines.map(|(line, _)| ((*line).to_owned(), copies(&has, line))).collect()
        };
        let (at_least, at_most) = (surplus(&has, &had), surplus(&had, &has));

        let (mut unmatched, mut added, mut open) = (had, Vec::new(), Vec::<String>::new());
        for line in new.lines() {
            if !take_one(&mut unmatched, line.trim()) {
                open.push(line.to_owned());
            } else if has_words(line) && !open.is_empty() {
                let before = Some(line.trim().to_owned());
                added.push(Block { lines: std::mem::take(&mut open), before });
            }
        }
        added.extend((!open.is_empty()).then_some(Block { lines: open, before: None }));
        Self { added, at_least, at_most }
    }

    /// Whether `text` already contains the result of applying `deltas` in order.
    pub fn are_applied(deltas: &[&Self], text: &str) -> bool {
        let mut bounds = HashMap::new();
        for delta in deltas {
            bounds.extend(delta.at_least.iter().map(|(line, n)| (line, *n..=usize::MAX)));
            bounds.extend(delta.at_most.iter().map(|(line, n)| (line, 0..=*n)));
        }
        let has = count(text);
        bounds.iter().all(|(line, bound)| bound.contains(&copies(&has, line)))
    }

    pub fn apply(&self, text: &str) -> String {
        let mut has = count(text);
        let mut lines: Vec<&str> = text.lines().collect();
        for block in &self.added {
            let mut missing = Vec::new();
            for line in &block.lines {
                let present = has.entry(line.trim()).or_default();
                if self.at_least.get(line.trim()).is_none_or(|wanted| *present < *wanted) {
                    *present += 1;
                    missing.push(line.as_str());
                }
            }
            if missing.iter().any(|line| has_words(line)) {
                let is_next = |line: &&str| block.before.as_deref() == Some(line.trim());
                let at = lines.iter().position(is_next).unwrap_or(lines.len());
                lines.splice(at..at, missing);
            }
        }
        lines.retain(|line| {
            let present = has.entry(line.trim()).or_default();
            let is_surplus = self.at_most.get(line.trim()).is_some_and(|most| *present > *most);
            *present -= usize::from(is_surplus);
            !is_surplus
        });
        lines.iter().flat_map(|line| [*line, "\n"]).collect()
    }

    /// Whether the change added the file's only copy of this line.
    pub fn introduces(&self, line: &str) -> bool {
        self.at_least.get(line.trim()) == Some(&1)
    }

    /// Removes all forgotten lines from the delta. Returns whether the change had added one.
    pub fn forget(&mut self, forgotten: &Forgotten) -> bool {
        let added = self.at_least.len();
        self.at_least.retain(|line, _| !forgotten.contains(line));
        self.at_most.retain(|line, _| !forgotten.contains(line));
        for block in &mut self.added {
            block.lines.retain(|line| !forgotten.contains(line));
            block.before.take_if(|line| forgotten.contains(line));
        }
        self.at_least.len() < added
    }
}

fn count(text: &str) -> HashMap<&str, usize> {
    merge::count(text.lines().map(str::trim))
}

fn copies(counts: &HashMap<&str, usize>, line: &str) -> usize {
    counts.get(line).copied().unwrap_or(0)
}
