//! Lists that narrow the tools on offer.

use super::covers_tool;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct ToolFilter {
    /// `None` allows every tool, and an empty list none.
    pub allowed: Option<Vec<String>>,
    pub disallowed: Vec<String>,
}

impl ToolFilter {
    /// An item of either list may hold several names.
    pub fn new(allowed: Option<&[String]>, disallowed: &[String]) -> Self {
        Self { allowed: allowed.map(split_tool_names), disallowed: split_tool_names(disallowed) }
    }

    pub fn is_empty(&self) -> bool {
        self.allowed.is_none() && self.disallowed.is_empty()
    }

    /// An allowed name that is exactly one of `tools` means only that tool: a host's own `Bash` does
    /// not bring `cli` with it. A rule about arguments, such as `Bash(git *)`, cannot be checked
    /// here, so it allows nothing and bans the whole tool.
    pub fn allows(&self, tool: &str, tools: &[&str]) -> bool {
        let is_allowed = |name: &String| {
            name == tool || (!tools.contains(&name.as_str()) && covers_tool(name, tool))
        };
        let bans = |name: &String| covers_tool(name.split('(').next().unwrap_or(name), tool);
        self.allowed.as_ref().is_none_or(|names| names.iter().any(is_allowed))
            && !self.disallowed.iter().any(bans)
    }
}

/// Splits at commas and spaces, except inside parentheses.
pub fn split_tool_names(lines: &[String]) -> Vec<String> {
    let split = |line: &String| {
        let mut depth = 0_usize;
        let names = line.split(|c: char| {
            match c {
                '(' => depth += 1,
                ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && (c == ',' || c.is_whitespace())
        });
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    lines.iter().flat_map(split).collect()
}
