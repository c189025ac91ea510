//! The log of a job's runs, in `.gitagent/schedule-logs/`. It is the only record that a run leaves,
//! so that running a job changes no tracked file.

use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Schedule;
use crate::files::{self, ReverseLines, StateDir, text};

const FOLDER: &str = "schedule-logs";
const LOGGED_CHARS: usize = 5000;
const MAX_RESULT_CHARS: usize = 1_000_000;
/// Larger than any line that is written here.
const MAX_LINE_BYTES: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct LoggedRun {
    /// When the run started.
    pub ts: String,
    success: bool,
    pub result: String,
    /// What follows the first [`LOGGED_CHARS`] of the result.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    rest: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleRun {
    pub started_at: String,
    pub success: bool,
    /// The answer, or the cause of the failure.
    pub result: String,
}

pub(super) fn append(
    state: &StateDir,
    id: &str,
    ts: &str,
    success: bool,
    result: &str,
) -> io::Result<()> {
    let folder = state.ensure_folder(FOLDER)?;
    let whole = text::abridge(result, MAX_RESULT_CHARS);
    let (result, rest) = whole.split_at(text::head(&whole, LOGGED_CHARS).len());
    let line = LoggedRun { ts: ts.into(), success, result: result.into(), rest: rest.into() };
    files::append_line(&folder.join(format!("{id}.jsonl")), &serde_json::to_string(&line)?)
}

/// Newest first. Half-written lines are skipped, and an unreadable log has no runs. A run from before
/// `created_at` belongs to a deleted schedule of the same name.
pub(super) fn read(
    state: &StateDir,
    id: &str,
    created_at: Option<&str>,
) -> impl Iterator<Item = LoggedRun> + use<> {
    let file = files::open(&state.join(format!("{FOLDER}/{id}.jsonl"))).ok();
    let mut lines = file.and_then(|file| ReverseLines::new(file, MAX_LINE_BYTES).ok());
    let created = created_at.and_then(time);
    std::iter::from_fn(move || lines.as_mut()?.next_line().ok()?)
        .filter_map(|line| serde_json::from_slice(&line).ok())
        .take_while(move |run: &LoggedRun| created <= time(&run.ts))
}

fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok()
}

impl LoggedRun {
    /// Shows this run as the schedule's last, unless its file names a later one.
    pub fn show_in(self, schedule: &mut Schedule) {
        if schedule.last_run_at.as_deref().and_then(time) <= time(&self.ts) {
            schedule.last_result = Some(if self.success { "success" } else { "error" }.into());
            schedule.last_run_at = Some(self.ts);
        }
    }

    pub fn whole(self) -> ScheduleRun {
        ScheduleRun { started_at: self.ts, success: self.success, result: self.result + &self.rest }
    }
}
