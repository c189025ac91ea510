//! The part of a tool's result that the screen shows.

use crate::files::text;

const ERROR_LINES: usize = 20;
const OUTPUT_LINES: usize = 5;
const LINE_CHARS: usize = 400;

/// A command says how it went at the end of its output, and an error starts by saying what failed.
/// So these are shown as their first line and their last ones. `None` for any other result.
pub(super) fn last_lines(tool: &str, content: &str, is_error: bool) -> Option<String> {
    let count = if is_error { ERROR_LINES } else { (tool == "cli").then_some(OUTPUT_LINES)? };
    let lines: Vec<_> = content.lines().map(str::trim_end).filter(|it| !it.is_empty()).collect();
    let shown: Vec<_> = match lines.len().saturating_sub(count + 1) {
        0 | 1 => lines.into_iter().map(shorten).collect(),
        omitted => {
            let last = lines[omitted + 1..].iter().copied().map(shorten);
            [shorten(lines[0]), format!("… {omitted} more lines")].into_iter().chain(last).collect()
        }
    };
    Some(shown.join(if is_error { "\n    " } else { "\n  " }))
}

fn shorten(line: &str) -> String {
    if text::head(line, LINE_CHARS).len() == line.len() {
        return line.to_owned();
    }
    format!("{}…{}", text::head(line, LINE_CHARS / 2), text::tail(line, LINE_CHARS / 2))
}
