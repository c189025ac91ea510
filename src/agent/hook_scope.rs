//! The tools that a hook applies to: its `applies_to` and its `matcher`.

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::findings::Findings;
use super::tool_names::ToolNames;
use crate::files::yaml::Loose;
use crate::protocol::{covers_tool, split_tool_names, tool_spellings};
use crate::source::Problem;

const MAX_MATCHER_BYTES: usize = 1 << 20;

/// The default applies to every tool.
#[derive(Debug, Default, Clone)]
pub struct HookScope {
    applies_to: Vec<String>,
    matcher: Option<Matcher>,
    /// Where it is written, if it narrows anything.
    place: Option<Problem>,
}

#[derive(Debug, Clone)]
enum Matcher {
    Names(Vec<String>),
    Pattern { written: String, regex: Regex },
}

impl HookScope {
    /// A matcher that is not a valid regular expression is ignored, with a warning.
    /// `locate` finds the line that contains a text.
    pub(super) fn read(
        entry: &Value,
        is_anchored: bool,
        locate: impl Fn(&str) -> Problem,
        findings: &mut Findings,
    ) -> Self {
        let applies_to = split_tool_names(&entry.field(&["applies_to"]).texts());
        let written = entry.field(&["matcher"]).texts().join("|");
        let written = Some(written).filter(|text| !matches!(text.as_str(), "" | "*"));
        let place = written.as_ref().or(applies_to.first()).map(|text| locate(text));
        let matcher = written.map(|text| Matcher::new(text, is_anchored));
        if let (Some(None), Some(place)) = (&matcher, place.clone()) {
            let cause = "the matcher is not a regular expression, so the hook runs for every tool";
            findings.warn(Problem { cause: cause.into(), ..place }, "Separate names with `|`.");
        }
        Self { applies_to, matcher: matcher.flatten(), place }
    }

    pub fn includes(&self, tool: &str) -> bool {
        let is_listed = |names: &[String]| names.iter().any(|name| covers_tool(name, tool));
        (self.applies_to.is_empty() || is_listed(&self.applies_to))
            && match &self.matcher {
                None => true,
                Some(Matcher::Names(names)) => is_listed(names),
                Some(Matcher::Pattern { regex, .. }) => {
                    tool_spellings(tool).any(|name| regex.is_match(&name))
                }
            }
    }

    /// Whether it lists `tool` by exactly that name.
    pub fn lists_exactly(&self, tool: &str) -> bool {
        self.names().any(|name| name == tool)
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        let matched = match &self.matcher {
            Some(Matcher::Names(names)) => names.as_slice(),
            _ => &[],
        };
        self.applies_to.iter().chain(matched)
    }

    pub(super) fn check(&self, tools: &ToolNames) -> Vec<Problem> {
        let Some(place) = &self.place else { return Vec::new() };
        let mut causes: Vec<_> = self.names().filter_map(|name| tools.check(name)).collect();
        if let Some(Matcher::Pattern { written, .. }) = &self.matcher
            && !tools.may_be_unlisted(written)
            && !tools.names.iter().any(|tool| self.includes(tool))
        {
            causes.push(format!("\"{written}\" matches no tool"));
        }
        let at = |cause| Problem { cause: format!("in a hook, {cause}"), ..place.clone() };
        causes.into_iter().map(at).collect()
    }

    /// For an event that is not about a tool, where there are no tool names to check.
    pub(super) fn unchecked(self) -> Self {
        Self { place: None, ..self }
    }
}

impl Matcher {
    fn new(written: String, is_anchored: bool) -> Option<Self> {
        if written.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) {
            return Some(Self::Names(split_tool_names(&[written.replace('|', ",")])));
        }
        let pattern = if is_anchored { format!("^(?:{written})$") } else { written.clone() };
        let mut builder = RegexBuilder::new(&pattern);
        let regex = builder.case_insensitive(true).size_limit(MAX_MATCHER_BYTES).build().ok()?;
        Some(Self::Pattern { written, regex })
    }
}
