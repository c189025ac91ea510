//! Finds the entries that have most of a query's words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Memories;
use super::entry::{Entry, entries, fold};
use super::read::read_forgotten;
use crate::protocol::Result;

pub struct Found {
    pub best: Vec<Entry>,
    pub total: usize,
}

impl Memories {
    /// The `count` best entries, masked. Newer ones win a tie.
    pub fn search(&self, query: &str, count: usize) -> Result<Found> {
        let query = fold(query);
        let words =
            query.split(' ').map(|word| word.trim_matches(|c: char| ",.;:?!\"'".contains(c)));
        let words: BTreeSet<_> = words.filter(|word| !word.is_empty()).collect();
        let (mut best, mut total, mut file_number) = (BTreeMap::new(), 0, 0);
        for memory in self.existing().chain(&self.shared) {
            let forgotten = read_forgotten(&memory.workspace)?;
            for path in memory.paths()? {
                file_number += 1;
                let text = memory.read(&path)?;
                for entry in entries(&path, &memory.workspace.secrets.mask(&text)) {
                    let line = fold(&entry.text);
                    let score = words.iter().filter(|word| line.contains(**word)).count();
                    if score > 0 && !forgotten.contains(&entry.text) {
                        total += 1;
                        best.insert((Reverse(score), file_number, Reverse(entry.line)), entry);
                        if best.len() > count {
                            best.pop_last();
                        }
                    }
                }
            }
        }
        Ok(Found { best: best.into_values().collect(), total })
    }
}
