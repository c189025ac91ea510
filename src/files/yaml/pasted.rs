//! Handles what pasting leaves in YAML: no-break spaces, tabs and Markdown fences.

use std::borrow::Cow;

use super::YamlError;

const NO_BREAK_SPACE: char = '\u{a0}';

/// Text copied from a web page has no-break spaces. Replaces those outside of values with spaces.
pub(super) fn plain_layout(text: &str) -> Cow<'_, str> {
    if !text.contains(NO_BREAK_SPACE) {
        return text.into();
    }
    let lines = text.split_inclusive('\n').map(|line| {
        let is_layout = |c| matches!(c, ' ' | '-' | NO_BREAK_SPACE);
        let start = line.len() - line.trim_start_matches(is_layout).len();
        let key = line[start..].split_once(':').filter(|(key, _)| !key.contains([' ', '"', '\'']));
        let end = key.map_or(start, |(_, value)| {
            line.len() - value.trim_start_matches([' ', NO_BREAK_SPACE]).len()
        });
        line[..end].replace(NO_BREAK_SPACE, " ") + &line[end..]
    });
    lines.collect::<String>().into()
}

/// Replaces the parser's message with a clearer one for a tab or a fence.
pub(super) fn explain(error: YamlError, text: &str) -> YamlError {
    let line = error.line.and_then(|line| text.lines().nth(line.checked_sub(1)?)).unwrap_or("");
    let cause = match line.trim_start_matches(' ') {
        rest if rest.starts_with('\t') => "it is indented with a tab, and YAML takes only spaces",
        rest if rest.starts_with("```") => "a Markdown fence (```) is no part of YAML; remove it",
        _ => return error,
    };
    YamlError { cause: cause.into(), ..error }
}
