//! The order in which sessions last ran. File times are unreliable: one run with a wrong clock
//! would stay the newest. Instead, a journal's file name is appended to
//! `.gitagent/session-order.v1` at each prompt and answer.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::files::{self, ReverseLines};

/// Sessions that last ran before these many lines are ordered by their files' times.
const MAX_LINES: usize = 20_000;
const MAX_LINE_BYTES: u64 = 1 << 20;

fn file(journals: &Path) -> PathBuf {
    journals.with_file_name("session-order.v1")
}

/// Makes this journal the newest. If that fails, it keeps its place until the next time.
pub(super) fn note(journal: &Path) {
    if let (Some(folder), Some(name)) = (journal.parent(), journal.file_name()) {
        files::append_line(&file(folder), &name.to_string_lossy()).ok();
    }
}

/// Each file name's place, from 0 for the newest.
pub(super) fn ranks(journals: &Path) -> HashMap<OsString, usize> {
    let mut ranks = HashMap::new();
    let opened = files::open(&file(journals)).and_then(|it| ReverseLines::new(it, MAX_LINE_BYTES));
    let Ok(mut lines) = opened else { return ranks };
    for (rank, line) in std::iter::from_fn(|| lines.next_line().ok()?).take(MAX_LINES).enumerate() {
        ranks.entry(String::from_utf8_lossy(&line).trim().into()).or_insert(rank);
    }
    ranks
}
