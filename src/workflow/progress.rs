//! Stores the finished steps of a run, so that a failed or interrupted run can be resumed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::definition::Step;
use crate::env::Secrets;
use crate::files::{self, text};
use crate::folders::Folders;
use crate::protocol::{Error, Hint, Object, Result, bail, now};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct StepResult {
    pub id: String,
    #[cfg_attr(test, ts(type = r#""done" | "skipped" | "failed""#))]
    pub status: String,
    pub output: String,
    #[cfg_attr(test, ts(type = "Record<string, unknown>"))]
    pub outputs: Object,
}

#[derive(Serialize, Deserialize)]
struct StoredStep {
    #[serde(flatten)]
    result: StepResult,
    /// A hash of the step as it was written.
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    /// Unlike the file's modification time, this survives copying. Older files lack it.
    saved_at: Option<String>,
    steps: Vec<StoredStep>,
}

/// One for each workflow, set of inputs and workspace, held by one process at a time.
pub(super) struct Progress {
    path: PathBuf,
    secrets: Secrets,
    _lock: File,
}

fn fingerprint(value: &Value) -> String {
    text::digest(&value.to_string())
}

impl Progress {
    pub fn open(folders: &Folders, name: &str, inputs: &Object, secrets: Secrets) -> Result<Self> {
        let folder = folders.home.state.ensure_folder("workflows")?;
        let key = [json!(name), json!(inputs)].into_iter();
        let key = key.chain(folders.workspace_name().map(Value::from)).collect();
        let path = folder.join(format!("{}.json", fingerprint(&key)));
        let lock = files::open_lock(&path.with_extension("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(Conflict, "it is already running with these inputs")
            }
            Err(TryLockError::Error(error)) => Err(error.into()),
            Ok(()) => Ok(Self { path, secrets, _lock: lock }),
        }
    }

    /// Gives only the steps before the first one that is no longer as it was `written` then,
    /// and the time at which they were saved.
    pub fn read(&self, written: &[Step]) -> Result<Option<(Vec<StepResult>, Timestamp)>> {
        let Some(bytes) = files::read(&self.path, MAX_BYTES)? else { return Ok(None) };
        let Ok(Stored { version: ..=VERSION, saved_at, steps }) = serde_json::from_slice(&bytes)
        else {
            let cause = format!("{} is damaged or from a newer Gitagent", self.path.display());
            return Err(Error::from(cause).with_hint(Hint::RestartWorkflow));
        };
        let modified = self.path.metadata()?.modified()?;
        let modified = Timestamp::try_from(modified).map_err(io::Error::other)?;
        let time = saved_at.and_then(|time| time.parse().ok()).unwrap_or(modified).min(modified);
        let unchanged = steps.into_iter().zip(written).take_while(|(done, step)| {
            done.result.id == step.id && done.fingerprint == fingerprint(&step.written)
        });
        Ok(Some((unchanged.map(|(done, _)| done.result).collect(), time)))
    }

    pub fn save(&self, results: &[StepResult], written: &[Step]) -> io::Result<()> {
        let steps = results.iter().zip(written).map(|(result, step)| StoredStep {
            result: result.clone(),
            fingerprint: fingerprint(&step.written),
        });
        let stored = Stored { version: VERSION, saved_at: Some(now()), steps: steps.collect() };
        let mut json = serde_json::to_string(&stored)?;
        self.secrets.mask_json(&mut json);
        files::replace(&self.path, json.as_bytes())
    }

    pub fn clear(&self) -> io::Result<()> {
        files::if_present(fs::remove_file(&self.path)).map(drop)
    }
}
