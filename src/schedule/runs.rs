//! The log of a job's runs, in `.gitagent/schedule-logs/`. It is the only record that a run leaves,
//! so that running a job changes no tracked file.

use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Schedule;
use crate::files::{self, ReverseLines, StateDir, text};

const FOLDER: &str = "schedule-logs";
const LOGGED_CHARS: usize = 5000;
/// Far larger than any line that is written here.
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct LoggedRun {
    /// When the run started.
    pub ts: String,
    success: bool,
    pub result: String,
}

pub(super) fn append(
    state: &StateDir,
    id: &str,
    ts: &str,
    success: bool,
    result: &str,
) -> io::Result<()> {
    let folder = state.ensure()?.join(FOLDER);
    fs::create_dir_all(&folder)?;
    let line =
        LoggedRun { ts: ts.into(), success, result: text::head(result, LOGGED_CHARS).into() };
    files::append_line(&folder.join(format!("{id}.jsonl")), &serde_json::to_string(&line)?)
}

/// The last logged run. Half-written lines are skipped, and an unreadable log gives `None`.
pub(super) fn last(state: &StateDir, id: &str) -> Option<LoggedRun> {
    let file = files::open(&state.join(format!("{FOLDER}/{id}.jsonl"))).ok()?;
    let mut lines = ReverseLines::new(file, MAX_LINE_BYTES).ok()?;
    std::iter::from_fn(|| lines.next_line().ok()?).find_map(|it| serde_json::from_slice(&it).ok())
}

impl LoggedRun {
    /// Shows this run as the schedule's last, unless its file names a later one. A run from before
    /// `created_at` belongs to a deleted schedule of the same name.
    pub fn show_in(self, schedule: &mut Schedule, created_at: Option<&str>) {
        let time = |text: &str| text.parse::<Timestamp>().ok();
        let floors = [schedule.last_run_at.as_deref(), created_at];
        if floors.into_iter().all(|floor| floor.and_then(time) <= time(&self.ts)) {
            schedule.last_result = Some(if self.success { "success" } else { "error" }.into());
            schedule.last_run_at = Some(self.ts);
        }
    }
}
