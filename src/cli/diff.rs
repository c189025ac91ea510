//! Changes to files as coloured diffs.

use super::screen::{Screen, Tone};
use crate::files::text;
use crate::protocol::{FileChange, Hunk};

/// The arguments that a diff stands for.
pub(super) const KEYS: [&str; 3] = ["old_string", "new_string", "content"];
const MAX_LINE_CHARS: usize = 4_000;

/// At most `limit` lines of it, on stderr.
pub(super) fn show(screen: &Screen, change: &FileChange, limit: usize) {
    lines(change, limit).iter().for_each(|(tone, line)| screen.note(*tone, line));
}

pub(super) fn lines(change: &FileChange, limit: usize) -> Vec<(Tone, String)> {
    let Some(hunks) = &change.hunks else {
        let note = match change.is_new {
            true => "  The new file cannot be shown: it is binary or too large.",
            false => "  This changes a file that cannot be shown: it is binary or too large.",
        };
        return vec![(Tone::Yellow, note.into())];
    };
    let numbered: Vec<_> = hunks.iter().map(number_lines).collect();
    let highest = numbered.iter().flatten().map(|(number, _)| *number).max().unwrap_or(0);
    let width = highest.to_string().len();
    let mut lines = Vec::new();
    for hunk in numbered {
        if !lines.is_empty() {
            lines.push((Tone::Dim, format!("  {:>width$}", '⋮')));
        }
        for (number, line) in hunk {
            let (sign, line) = line.split_at_checked(1).unwrap_or((" ", line));
            let tone = match sign {
                "-" => Tone::Red,
                "+" => Tone::Green,
                _ => Tone::Dim,
            };
            let line = text::abridge(line, MAX_LINE_CHARS);
            lines.push((tone, format!("  {number:>width$} {sign} {line}")));
        }
    }
    let more = lines.len().saturating_sub(limit);
    lines.truncate(limit);
    lines.extend((more > 0).then(|| (Tone::Yellow, format!("  … and {more} more lines"))));
    lines
}

/// A removed line has its old number, and any other its new one.
fn number_lines(hunk: &Hunk) -> Vec<(usize, &str)> {
    let (mut old, mut new) = (hunk.old_start, hunk.new_start);
    let numbered = hunk.lines.iter().map(|line| {
        let number = if line.starts_with('-') { old } else { new };
        old += usize::from(!line.starts_with('+'));
        new += usize::from(!line.starts_with('-'));
        (number, line.as_str())
    });
    numbered.collect()
}
