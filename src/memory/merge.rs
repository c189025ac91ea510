//! A three-way merge of lines that never conflicts. When in doubt, it keeps both sides.

use std::collections::{HashMap, VecDeque};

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
    let mut seen_left: HashMap<&str, usize> = HashMap::new();
    for line in seen.lines() {
        *seen_left.entry(line.trim()).or_default() += 1;
    }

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
    let mut merged = String::new();
    for (index, group) in survivors.iter().enumerate() {
        let own = lines.get(index).filter(|_| !is_removed[index]);
        for line in group.iter().chain(own) {
            merged.push_str(line);
            merged.push('\n');
        }
    }
    merged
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

fn take_one(counts: &mut HashMap<&str, usize>, line: &str) -> bool {
    counts.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}
