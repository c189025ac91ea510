//! Removes forgotten entries from a conversation's tool calls and results, so that the model is not
//! sent them again. The messages of the user and the model are kept.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Forgotten;
use super::forgotten::PLACEHOLDER;
use crate::protocol::{Call, CallResult, History, Item, Part};

/// The `path:line: ` before each line that a search finds.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^.*?:\d+: ?").expect("the pattern is valid"));

pub struct Redactor {
    /// The folders that may each have a list of forgotten entries.
    dirs: Vec<PathBuf>,
    /// The forgotten entries and the history's generation at the last check. Items added since
    /// cannot contain those entries, because the `memory` tool leaves them out.
    checked: (Forgotten, u64),
}

impl Redactor {
    pub fn new(dirs: Vec<PathBuf>) -> Self {
        Self { dirs, checked: Default::default() }
    }

    /// The history's items without forgotten entries, or `None` if they hold none.
    pub fn redact(&mut self, history: &History) -> Option<Vec<Item>> {
        if history.items().is_empty() {
            return None;
        }
        // An unreadable list was already reported when the session started.
        let mut now = (Forgotten::default(), history.generation());
        for forgotten in self.dirs.iter().flat_map(|dir| Forgotten::read_folder(dir)) {
            now.0.extend(forgotten);
        }
        if now.0.is_empty() || now == self.checked {
            return None;
        }
        self.checked = now;
        self.checked.0.redact(history.items())
    }
}

impl Forgotten {
    fn redact(&self, items: &[Item]) -> Option<Vec<Item>> {
        let mut items = items.to_vec();
        let mut first_changed = None;
        for at in 1..items.len() {
            if let [Item::Reply(reply), Item::Results(results)] = &mut items[at - 1..=at]
                && self.redact_turn(&mut reply.parts, results)
            {
                first_changed.get_or_insert(at - 1);
            }
        }
        // Thinking may repeat the entry, and its signature covers the history before it.
        for item in &mut items[first_changed?..] {
            if let Item::Reply(reply) = item {
                reply.parts.retain(|part| !matches!(part, Part::Thinking { .. }));
            }
        }
        Some(items)
    }

    fn redact_turn(&self, parts: &mut [Part], results: &mut [CallResult]) -> bool {
        let mut changed = HashSet::new();
        for result in &mut *results {
            if self.redact_lines(&mut result.content) {
                changed.insert(result.call_id.clone());
            }
        }
        let mut results: HashMap<_, _> =
            results.iter_mut().map(|it| (it.call_id.clone(), &mut it.content)).collect();
        for part in parts {
            let Part::Call(Call { id, name, args, .. }) = part else { continue };
            if name != "memory" {
                continue;
            }
            for value in args.values_mut() {
                if let Value::String(text) = value
                    && self.redact_lines(text)
                {
                    changed.insert(id.clone());
                }
            }
            // These arguments paraphrase the entry, and the result repeats the message.
            for key in ["message", "query"] {
                if let Some(Value::String(text)) = args.get_mut(key)
                    && changed.contains(id)
                {
                    *text = PLACEHOLDER.into();
                    if let Some(content) = results.get_mut(id)
                        && let Some((start, _)) = content.split_once("committed: \"")
                    {
                        **content = format!("{start}committed: \"{PLACEHOLDER}\"");
                    }
                }
            }
        }
        !changed.is_empty()
    }

    fn redact_lines(&self, text: &mut String) -> bool {
        let is_forgotten = |line: &str| {
            self.contains(line)
                || PLACE.find(line).is_some_and(|it| self.contains(&line[it.end()..]))
        };
        let kept: String = text.split_inclusive('\n').filter(|it| !is_forgotten(it)).collect();
        let is_changed = kept.len() < text.len();
        if is_changed {
            *text = if kept.trim().is_empty() { PLACEHOLDER.into() } else { kept };
        }
        is_changed
    }
}
