//! The other ways in which people spell a key or a tool's name.

/// Claude Code's names for our tools. Many guards and sub-agents are written for it.
const CLAUDE_CODE_TOOLS: [(&str, &str); 6] = [
    ("Bash", "cli"),
    ("Read", "read"),
    ("Write", "write"),
    ("Edit", "edit"),
    ("Grep", "grep"),
    ("Glob", "glob"),
];

/// What counts of a key: `max_turns`, `maxTurns` and `Max-Turns` give the same.
pub fn key_letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

pub fn own_tool_name(written: &str) -> &str {
    CLAUDE_CODE_TOOLS.iter().find(|(theirs, _)| *theirs == written).map_or(written, |(_, own)| own)
}

/// The names by which a guard or a ban may know `tool`.
pub fn tool_spellings(tool: &str) -> impl Iterator<Item = &str> {
    let theirs = CLAUDE_CODE_TOOLS.iter().find(|(_, own)| *own == tool).map(|(theirs, _)| *theirs);
    std::iter::once(tool).chain(theirs)
}

/// Whether a guard or a ban on `written` reaches `tool`.
pub fn covers_tool(written: &str, tool: &str) -> bool {
    tool_spellings(tool).any(|name| name.eq_ignore_ascii_case(written))
}
