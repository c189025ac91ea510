//! The lines that differ between two versions of a file.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Replace, myers};
use similar::{ChangeTag, DiffOp, group_diff_ops};

use super::encoding::Decoded;
use crate::env::Secrets;
use crate::files::text::BOM;
use crate::protocol::Hunk;

const CONTEXT_LINES: usize = 3;
const MAX_COMPARED_BYTES: usize = 4 << 20;
const MAX_COMPARED_LINES: usize = 200_000;
const MAX_DIFF_BYTES: usize = 1 << 20;
const MAX_DIFF_LINES: usize = 10_000;
/// After this the diff is still right, but may be longer than it has to be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// `None` if a version is binary, or too large to show.
pub fn hunks(old: &[u8], new: &[u8], secrets: &Secrets) -> Option<Vec<Hunk>> {
    let (old, new) = (shown_text(old, secrets)?, shown_text(new, secrets)?);
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let (mut hunks, mut bytes, mut count) = (Vec::new(), 0, 0);
    for group in group_diff_ops(compare(&old, &new), CONTEXT_LINES) {
        let mut lines = Vec::new();
        for change in group.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            let line = change.value().lines().next().unwrap_or_default();
            (bytes, count) = (bytes + line.len(), count + 1);
            if bytes > MAX_DIFF_BYTES || count > MAX_DIFF_LINES {
                return None;
            }
            lines.push(format!("{sign}{line}"));
        }
        let first = group.first()?;
        let (old_start, new_start) = (first.old_range().start + 1, first.new_range().start + 1);
        hunks.push(Hunk { old_start, new_start, lines });
    }
    Some(hunks)
}

fn shown_text(file: &[u8], secrets: &Secrets) -> Option<String> {
    if file.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let bytes = Decoded::new(file).bytes;
    if bytes.contains(&0) || memchr::memchr_iter(b'\n', &bytes).count() > MAX_COMPARED_LINES {
        return None;
    }
    let text = String::from_utf8_lossy(&bytes);
    Some(secrets.mask(text.strip_prefix(BOM).unwrap_or(&text)).into_owned())
}

/// `TextDiff` would link each of its algorithms, which is 400 KB.
fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut ops = Replace::new(Capture::new());
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let Ok(()) = myers::diff_deadline_raw(&mut ops, old, 0..old.len(), new, 0..new.len(), deadline);
    ops.into_inner().into_ops()
}
