//! A three-way merge of lines that never conflicts. When in doubt, it keeps both sides.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use super::TITLE;

/// Merges a save into a file. The session read `seen` and is saving `saved`, and the file now
/// contains `current`.
///
/// Lines that the session never saw are kept, after the line that they followed. Lines that others
/// have removed since stay removed. If neither happened, the result is `saved`.
pub fn merge(seen: &str, current: &str, saved: &str) -> String {
    let lines: Vec<&str> = saved.lines().collect();
    let mut unmatched: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| has_words(line)) {
        unmatched.entry(line.trim()).or_default().push_back(index);
    }
    let mut seen_left = count(seen.lines().map(str::trim));
    // `survivors[n]` go before the saved line `n`.
    let mut survivors = vec![Vec::new(); lines.len() + 1];
    let mut slot = usize::from(lines.first().is_some_and(|line| is_title(line)));
    for (index, line) in current.lines().enumerate() {
        let was_seen =
            take_one(&mut seen_left, line.trim()) || (index == 0 && line.trim() == TITLE);
        match unmatched.get_mut(line.trim()).and_then(VecDeque::pop_front) {
            Some(kept) => slot = kept + 1,
            None if was_seen => {}
            None => survivors[slot].push(line),
        }
    }
    for group in &mut survivors {
        if group.iter().all(|line| line.trim().is_empty()) {
            group.clear();
        }
    }

    let mut is_removed = vec![false; lines.len()];
    for (line, places) in unmatched {
        for place in places {
            is_removed[place] = take_one(&mut seen_left, line) && !(place == 0 && is_title(line));
        }
    }
    if survivors.iter().all(Vec::is_empty) && !is_removed.contains(&true) {
        return saved.to_owned();
    }
    let merged = survivors.iter().enumerate().flat_map(|(index, group)| {
        group.iter().chain(lines.get(index).filter(|_| !is_removed[index]))
    });
    merged.flat_map(|line| [*line, "\n"]).collect()
}

pub(super) fn is_title(line: &str) -> bool {
    line.starts_with("# ")
}

/// False for blank lines, rules and code fences. They repeat everywhere, so they cannot be matched
/// by text.
pub(super) fn has_words(line: &str) -> bool {
    line.chars().any(|c| c.is_alphanumeric() || !c.is_ascii())
        && !line.trim_start().starts_with("```")
}

/// How often each item occurs.
pub(super) fn count<T: Hash + Eq>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// Lowers an item's count. Returns false if none is left.
pub(super) fn take_one<T: Hash + Eq>(counts: &mut HashMap<T, usize>, item: T) -> bool {
    counts.get_mut(&item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}
