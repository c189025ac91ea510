//! Finds names in guards and tool lists that match no tool. Such a limit would have no effect.

use crate::files::yaml::is_near_key;
use crate::protocol::{ToolFilter, covers_tool};

/// A limit may name one of these even where it is not offered.
const BUILT_IN: [&str; 16] = [
    "job",
    "ask_user",
    "web_fetch",
    "cli",
    "read",
    "write",
    "edit",
    "memory",
    "capture_photo",
    "task_tracker",
    "skill_learner",
    "skill_search",
    "tool_search",
    "grep",
    "glob",
    "delegate",
];
/// Parts of the names that other runtimes give to `cli`.
const SHELL_WORDS: [&str; 5] = ["shell", "bash", "exec", "terminal", "command"];

/// The tools that a limit could name.
pub struct ToolNames<'a> {
    pub(super) names: Vec<&'a str>,
    /// There are MCP servers whose tools have not been listed.
    has_unlisted_servers: bool,
}

impl<'a> ToolNames<'a> {
    pub fn new(added: impl IntoIterator<Item = &'a str>, has_unlisted_servers: bool) -> Self {
        Self { names: BUILT_IN.into_iter().chain(added).collect(), has_unlisted_servers }
    }

    pub(super) fn may_be_unlisted(&self, written: &str) -> bool {
        self.has_unlisted_servers && written.contains("__")
    }

    /// Returns a message if `name` matches no tool.
    pub fn check(&self, name: &str) -> Option<String> {
        if self.may_be_unlisted(name) || self.names.iter().any(|tool| covers_tool(name, tool)) {
            return None;
        }
        let is_shell = SHELL_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word));
        let near = self.names.iter().copied().find(|tool| is_near_key(name, tool));
        let hint = near.or(is_shell.then_some("cli")).map(|tool| format!("; did you mean {tool}?"));
        Some(format!("\"{name}\" matches no tool{}", hint.unwrap_or_default()))
    }

    /// One sentence for each entry that does not work as it is written.
    pub fn check_filter(&self, filter: &ToolFilter) -> Vec<String> {
        let allowed = filter.allowed.iter().flatten().map(|name| (name, "allows nothing"));
        let banned = filter.disallowed.iter().map(|name| (name, "bans the whole tool"));
        let check = |(name, effect): (&String, &str)| match name.split_once('(') {
            Some((tool, _)) => self.check(tool).or_else(|| {
                Some(format!("\"{name}\" {effect}, since a tool filter cannot judge arguments"))
            }),
            None => self.check(name),
        };
        allowed.chain(banned).filter_map(check).collect()
    }
}
