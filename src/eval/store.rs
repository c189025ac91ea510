//! Stored results, in `evals/v1/` of the state folder.
//!
//! - `runs/<key>.jsonl`: the runs of one version, case and model, oldest first.
//! - `transcripts/<day>/<name>.md`: one for each run.
//! - `unfinished/<batch>`: marks the runs of an eval that was stopped, or is still going on.
//! - `history.jsonl` and `last.json`: pass rates by commit, and the last report.
//!
//! Everything here blocks.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::report::{EvalReport, Run, Status};
use crate::files::{self, StateDir, entries, name_of, text};
use crate::protocol::{ErrorContext, ErrorKind, Hint, Result};

const FOLDER: &str = "evals/v1";
/// A provider's model changes over time, so older results are not trusted.
const RETENTION: Duration = Duration::from_hours(30 * 24);
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct Store {
    state: StateDir,
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredRun {
    pub batch: String,
    /// Seconds since 1970.
    time: i64,
    pub run: Run,
}

/// How a commit did on all the cases of its day.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalHistoryPoint"))]
#[serde(rename_all = "camelCase")]
pub struct HistoryPoint {
    pub commit: String,
    pub subject: String,
    /// The commit's.
    pub date: String,
    /// How many commits lead to it. Dates do not order commits that were rebased.
    pub depth: usize,
    /// The agent had changes on top of the commit.
    pub is_changed: bool,
    pub model: String,
    pub cases: usize,
    /// The mean of the cases' pass rates.
    pub pass_rate: f64,
}

/// The runs of one eval. Until it is finished, a later eval may take them over.
pub(super) struct Batch {
    pub id: String,
    /// The batches that were stopped.
    pub earlier: HashSet<String>,
    _lock: File,
}

impl Store {
    pub fn of(state: &StateDir) -> Self {
        Self { state: state.clone(), dir: state.join(FOLDER) }
    }

    /// Creates the folders, and once a day deletes what has expired.
    pub(super) fn prepare(&self) -> Result<()> {
        let today = self.dir.join("transcripts").join(today());
        if today.is_dir() && self.dir.join("runs").is_dir() && self.dir.join("unfinished").is_dir()
        {
            return Ok(());
        }
        let create = || {
            self.state.ensure()?;
            [today, self.dir.join("runs"), self.dir.join("unfinished")]
                .iter()
                .try_for_each(fs::create_dir_all)
        };
        create().map_err(|error| {
            let cause = format!("Results cannot be stored in {}: {error}", self.dir.display());
            ErrorKind::Storage.error(cause).with_hint(Hint::NameStateDir)
        })?;
        for path in ["runs", "transcripts", "unfinished"]
            .map(|it| entries(&self.dir.join(it)))
            .into_iter()
            .flatten()
        {
            let age =
                path.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > RETENTION) {
                // A failure only wastes space.
                fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).ok();
            }
        }
        Ok(())
    }

    pub(super) fn begin_batch(&self) -> Result<Batch> {
        let folder = self.dir.join("unfinished");
        let is_stopped =
            |path: &PathBuf| files::open_lock(path).is_ok_and(|it| it.try_lock().is_ok());
        let earlier = entries(&folder).filter(is_stopped).map(|it| name_of(&it)).collect();
        let id = format!("{:016x}", fastrand::u64(..));
        Ok(Batch { _lock: files::lock(&folder.join(&id))?, id, earlier })
    }

    pub(super) fn finish_batches<'a>(&self, ids: impl IntoIterator<Item = &'a String>) {
        for id in ids {
            // At worst the next eval goes on where this one has ended.
            fs::remove_file(self.dir.join("unfinished").join(id)).ok();
        }
    }

    pub(super) fn runs(&self, key: &str) -> Vec<StoredRun> {
        let oldest = Timestamp::now().as_second() - RETENTION.as_secs() as i64;
        let mut runs: Vec<StoredRun> = self.lines(&format!("runs/{key}.jsonl"));
        runs.retain(|it| it.time >= oldest);
        for StoredRun { run, .. } in &mut runs {
            // The state folder may have moved.
            run.transcript = self.transcript_path(&run.id).to_string_lossy().into();
        }
        runs
    }

    pub(super) fn forget(&self, key: &str) -> Result<()> {
        files::if_present(fs::remove_file(self.dir.join(format!("runs/{key}.jsonl"))))?;
        Ok(())
    }

    /// Gives the run its id and its transcript. Of an error only the transcript is kept.
    pub(super) fn add(
        &self,
        key: &str,
        batch: &str,
        case: &str,
        mut run: Run,
        transcript: &str,
    ) -> Result<Run> {
        let name = text::head(case, 60).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        run.id = format!("{}/{name}-{:08x}", today(), fastrand::u32(..));
        let path = self.transcript_path(&run.id);
        run.transcript = path.to_string_lossy().into();
        self.prepare()?;
        fs::write(&path, transcript).context(path.display()).kind(ErrorKind::Storage)?;
        let stored = StoredRun { batch: batch.into(), time: Timestamp::now().as_second(), run };
        if stored.run.status != Status::Error {
            self.append(&format!("runs/{key}.jsonl"), &stored)?;
        }
        Ok(stored.run)
    }

    pub fn transcript(&self, id: &str) -> Result<String> {
        let path = files::contained(id).map(|id| self.transcript_path(&id));
        let bytes = path.map(|path| files::read(&path, MAX_BYTES)).transpose()?.flatten();
        let cause = "There is no such transcript. They are kept for 30 days.";
        Ok(text::decode(&bytes.ok_or(ErrorKind::NotFound.error(cause))?).text)
    }

    fn transcript_path(&self, id: &str) -> PathBuf {
        self.dir.join("transcripts").join(format!("{id}.md"))
    }

    pub(super) fn add_to_history(&self, point: &HistoryPoint) -> Result<()> {
        self.append("history.jsonl", point)
    }

    /// The latest point of each commit and model, oldest commit first.
    pub fn history(&self) -> Vec<HistoryPoint> {
        let (mut points, mut seen) = (self.lines::<HistoryPoint>("history.jsonl"), HashSet::new());
        points.reverse();
        points.retain(|it| seen.insert((it.commit.clone(), it.is_changed, it.model.clone())));
        points.reverse();
        points.sort_by_key(|it| (it.depth, it.date.parse::<Timestamp>().ok(), it.is_changed));
        points
    }

    pub(super) fn set_last(&self, report: &EvalReport) -> Result<()> {
        files::replace_unsynced(&self.dir.join("last.json"), &serde_json::to_vec(report)?)
            .kind(ErrorKind::Storage)
    }

    pub fn last(&self) -> Option<EvalReport> {
        self.lines("last.json").pop()
    }

    fn append(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.dir.join(name);
        files::append_line(&path, &serde_json::to_string(value)?)
            .context(path.display())
            .kind(ErrorKind::Storage)
    }

    /// A damaged line is passed over, so its run is made again.
    fn lines<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        let bytes = files::read(&self.dir.join(name), MAX_BYTES).ok().flatten().unwrap_or_default();
        bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|it| serde_json::from_slice(it).ok())
            .collect()
    }
}

fn today() -> String {
    Timestamp::now().strftime("%Y-%m-%d").to_string()
}
