//! The other ways in which people spell a key or a tool's name.

use std::borrow::Cow;

/// Claude Code's names for our tools. Many guards and sub-agents are written for it.
const CLAUDE_CODE_TOOLS: [(&str, &str); 10] = [
    ("Bash", "cli"),
    ("Read", "read"),
    ("Write", "write"),
    ("Edit", "edit"),
    ("Grep", "grep"),
    ("Glob", "glob"),
    ("WebFetch", "web_fetch"),
    ("MultiEdit", "edit"),
    ("Agent", "delegate"),
    ("Task", "delegate"),
];

/// What counts of a key: `max_turns`, `maxTurns` and `Max-Turns` give the same.
pub fn key_letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

pub fn own_tool_name(written: &str) -> &str {
    CLAUDE_CODE_TOOLS.iter().find(|(theirs, _)| *theirs == written).map_or(written, |(_, own)| own)
}

/// The names by which a guard or a tool list may know `tool`: its own, and then Claude Code's.
pub fn tool_spellings(tool: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let theirs = CLAUDE_CODE_TOOLS.iter().filter(move |(_, own)| *own == tool);
    let of_server = tool.contains("__").then(|| format!("mcp__{tool}").into());
    std::iter::once(tool.into()).chain(theirs.map(|(theirs, _)| (*theirs).into())).chain(of_server)
}

/// Whether `written`, a name in a guard or a tool list, means `tool`. Letter case does not count,
/// `-` is the same as `_`, `*` stands for any text, and `mcp__<server>` is all of a server's tools.
pub fn covers_tool(written: &str, tool: &str) -> bool {
    let fold = |name: &str| name.to_ascii_lowercase().replace('-', "_");
    let mut pattern = fold(written);
    if pattern.strip_prefix("mcp__").is_some_and(|rest| !rest.contains('*') && !rest.contains("__"))
    {
        pattern.push_str("__*");
    }
    tool_spellings(tool).any(|name| matches_pattern(&pattern, &fold(&name)))
}

/// `*` stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let left = between.and_then(|between| {
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1))
    });
    left.is_some()
}
