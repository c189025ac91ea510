//! Edits as coloured diffs.

use std::time::{Duration, Instant};

use serde_json::Value;
use similar::algorithms::{Capture, Replace, myers};
use similar::{ChangeTag, DiffOp, DiffableStr, group_diff_ops};

use super::screen::{Screen, Tone};
use crate::files::text;
use crate::protocol::Object;

/// The arguments that a diff stands for.
pub(super) const KEYS: [&str; 3] = ["old_string", "new_string", "content"];
const CONTEXT_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 4_000;
/// After this the diff is still right, but may be longer than it has to be.
const PATIENCE: Duration = Duration::from_millis(200);

/// The text before and after, if the call changes a file.
pub(super) fn sides<'a>(tool: &str, args: &'a Object) -> Option<(&'a str, &'a str)> {
    let field = |key: &str| args.get(key).and_then(Value::as_str);
    match tool {
        "edit" => field("old_string").zip(field("new_string")),
        "write" => Some(("", field("content")?)),
        _ => None,
    }
}

/// `TextDiff` would link each of its algorithms, which is 400 KB.
fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut ops = Replace::new(Capture::new());
    let deadline = Some(Instant::now() + PATIENCE);
    let Ok(()) = myers::diff_deadline_raw(&mut ops, old, 0..old.len(), new, 0..new.len(), deadline);
    ops.into_inner().into_ops()
}

/// At most `limit` lines of it, on stderr.
pub(super) fn show(screen: &Screen, old: &str, new: &str, limit: usize) {
    let (old, new) = (old.tokenize_lines(), new.tokenize_lines());
    let mut lines = Vec::new();
    for group in group_diff_ops(compare(&old, &new), CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push((Tone::Dim, '⋮', ""));
        }
        lines.extend(group.iter().flat_map(|op| op.iter_changes(&old, &new)).map(|change| {
            match change.tag() {
                ChangeTag::Delete => (Tone::Red, '-', change.value()),
                ChangeTag::Insert => (Tone::Green, '+', change.value()),
                ChangeTag::Equal => (Tone::Dim, ' ', change.value()),
            }
        }));
    }
    for (tone, sign, line) in lines.iter().take(limit) {
        let line = text::abridge(line.trim_end_matches(['\r', '\n']), MAX_LINE_CHARS);
        screen.note(*tone, &format!("  {sign} {line}"));
    }
    if lines.len() > limit {
        screen.note(Tone::Yellow, &format!("  … and {} more lines", lines.len() - limit));
    }
}
