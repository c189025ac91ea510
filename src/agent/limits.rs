//! A sub-agent's limits on tools, mode and turns. The key names of other runtimes work too.

use std::num::NonZeroU32;

use serde_json::Value;

use super::findings::Findings;
use super::root::Root;
use super::tool_names::ToolNames;
use crate::files::yaml::{Loose, is_near_key, is_same_key, snake_case};
use crate::protocol::{ToolFilter, split_tool_names};
use crate::source::Problem;
use crate::source::path::{file_name, stem};

const ALLOWED: [&str; 2] = ["tools", "allowed_tools"];
const DISALLOWED: [&str; 3] = ["disallowed_tools", "denied_tools", "exclude_tools"];
const OTHERS: [&str; 3] = ["permission_mode", "read_only", "max_turns"];
/// Modes that restrict nothing. With one of these, a sub-agent keeps its parent's mode.
const WIDER_MODES: [&str; 3] = ["default", "acceptEdits", "bypassPermissions"];
const FILE_TYPES: [&str; 8] = ["yaml", "yml", "py", "sh", "js", "mjs", "ts", "md"];

const LIMIT_WORDS: &str = "allow allowed allowlist approval approvals blocked blocklist budget \
    confirm confirmation denied deny denylist disallow disallowed forbidden guardrails human limit \
    limits max permission permissions readonly restrictions sandbox tools";

/// For a key that nothing reads: whether its author probably meant it to restrict something.
pub fn looks_like_a_limit(key: &str) -> bool {
    let is_limit_word = |word| LIMIT_WORDS.split(' ').any(|known| known == word);
    is_same_key(key, "read_only") || snake_case(key).split('_').any(is_limit_word)
}

#[derive(Debug, Default, Clone)]
pub struct Limits {
    pub tools: ToolFilter,
    /// It runs in plan mode.
    pub is_read_only: bool,
    pub max_turns: Option<NonZeroU32>,
    /// The tool lists, each with where it is written.
    written: Vec<(ToolFilter, Problem)>,
}

impl Limits {
    /// Whether `key` is one that [`Self::read`] obeys.
    pub(super) fn has_key(key: &str) -> bool {
        ALLOWED.iter().chain(&DISALLOWED).chain(&OTHERS).any(|known| is_same_key(known, key))
    }

    /// A value that cannot be understood is taken in its strictest sense, with a warning.
    pub(super) fn read(root: &Root, file: &str, fields: &Value, findings: &mut Findings) -> Self {
        let mut warn = |key: &str, effect: &str| {
            let cause = format!("`{key}` cannot be read, so {effect}");
            let fix = "See docs/sub-agents.md for the values that it takes.";
            findings.warn(root.problem(file, key, cause), fix);
        };
        let mut limits = Self::default();
        let entries = fields.as_object().into_iter().flatten();
        for (key, value) in entries.filter(|(_, value)| !value.is_null()) {
            let is_one_of = |keys: &[&str]| keys.iter().any(|known| is_same_key(known, key));
            if is_one_of(&ALLOWED) || is_one_of(&DISALLOWED) {
                let filter = read_tools(value, is_one_of(&ALLOWED)).unwrap_or_else(|| {
                    warn(key, "the sub-agent has no tools");
                    ToolFilter { allowed: Some(Vec::new()), disallowed: Vec::new() }
                });
                if let Some(names) = &filter.allowed {
                    limits.tools.allowed.get_or_insert_default().extend_from_slice(names);
                }
                limits.tools.disallowed.extend_from_slice(&filter.disallowed);
                limits.written.push((filter, root.problem(file, key, "")));
            } else if is_one_of(&["max_turns"]) {
                limits.max_turns = value.number().and_then(|turns| NonZeroU32::new(turns as u32));
                if limits.max_turns.is_none() {
                    warn(key, "the default applies");
                }
            } else if is_one_of(&OTHERS) {
                let is_read_only = value.flag().or_else(|| {
                    let mode = value.text()?;
                    let is_wider = WIDER_MODES.iter().any(|wider| is_same_key(wider, &mode));
                    (is_wider || is_same_key("plan", &mode)).then_some(!is_wider)
                });
                limits.is_read_only |= is_read_only.unwrap_or_else(|| {
                    warn(key, "the sub-agent can change nothing");
                    true
                });
            }
        }
        limits
    }

    /// Warns of the keys that look like a limit and are not obeyed.
    pub(super) fn check_keys(root: &Root, file: &str, fields: &Value, findings: &mut Findings) {
        let keys = fields.as_object().into_iter().flat_map(|map| map.keys());
        for key in keys.filter(|key| !Self::has_key(key)) {
            let mut known = ALLOWED.iter().chain(&DISALLOWED).chain(&OTHERS);
            let meant = known.find(|known| is_near_key(key, known));
            if meant.is_some() || looks_like_a_limit(key) || is_same_key(key, "hooks") {
                let hint = meant.map(|meant| format!("; did you mean `{meant}`?"));
                let cause = format!("`{key}` has no effect here{}", hint.unwrap_or_default());
                let fix =
                    "Use `tools`, `disallowed_tools`, `permission_mode: plan` or `max_turns`.";
                findings.warn(root.problem(file, key, cause), fix);
            }
        }
    }

    /// Applies what the parent's manifest sets. Its list of tools replaces the sub-agent's own.
    pub(super) fn apply(&mut self, over: Self) {
        self.tools.allowed = over.tools.allowed.or(self.tools.allowed.take());
        self.tools.disallowed.extend(over.tools.disallowed);
        self.is_read_only |= over.is_read_only;
        self.max_turns = over.max_turns.or(self.max_turns);
        self.written.extend(over.written);
    }

    pub fn check(&self, tools: &ToolNames) -> Vec<Problem> {
        let problems = self.written.iter().flat_map(|(filter, place)| {
            tools.check_filter(filter).into_iter().map(|cause| Problem { cause, ..place.clone() })
        });
        problems.collect()
    }
}

/// A list, a comma-separated line, or a map of names to `true` and `false`.
fn read_tools(value: &Value, is_allowlist: bool) -> Option<ToolFilter> {
    let names = match value {
        Value::Object(switches) => {
            let flags: Option<Vec<_>> =
                switches.iter().map(|(name, flag)| Some((name, flag.flag()?))).collect();
            let flags = flags?;
            let set_to = |wanted| flags.iter().filter(move |(_, flag)| *flag == wanted);
            let names = |wanted| set_to(wanted).map(|(name, _)| (*name).clone()).collect();
            // `{ write: false }` leaves the other tools on, and `{ read: true }` leaves them off.
            return Some(match is_allowlist && set_to(false).next().is_none() {
                true => ToolFilter { allowed: Some(names(true)), disallowed: Vec::new() },
                false => ToolFilter { allowed: None, disallowed: names(!is_allowlist) },
            });
        }
        Value::String(line) => vec![line.clone()],
        list => {
            let name =
                |item: &Value| item.text().or(item.field(&["name", "path", "source"]).text());
            list.items().iter().map(name).collect::<Option<_>>()?
        }
    };
    let names = split_tool_names(&names).iter().map(|name| tool_of_file(name).into()).collect();
    Some(match is_allowlist {
        true => ToolFilter { allowed: Some(names), disallowed: Vec::new() },
        false => ToolFilter { allowed: None, disallowed: names },
    })
}

/// A manifest may list a tool by its file, as in `tools/search.yaml`.
fn tool_of_file(written: &str) -> &str {
    let name = Some(file_name(written)).filter(|_| !written.contains('('));
    name.and_then(|name| stem(name, &FILE_TYPES)).unwrap_or(written)
}
