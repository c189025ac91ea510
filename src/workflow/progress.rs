//! Stores the finished steps of a run, so that a failed or interrupted run can be resumed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::env::Secrets;
use crate::files::{self, text};
use crate::folders::Folders;
use crate::protocol::{Error, Hint, Object, now};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;
/// After this long, what the steps found is too likely to be out of date.
const FRESH_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Serialize, Deserialize)]
pub struct Finished {
    pub id: String,
    /// `done`, `skipped` or `failed`.
    pub status: String,
    pub output: String,
    pub outputs: Object,
    /// A hash of the step as it was written.
    pub(super) fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    /// Unlike the file's modification time, this survives copying. Older files lack it.
    saved_at: Option<String>,
    steps: Vec<Finished>,
}

/// The progress that an earlier run saved.
pub(super) struct SavedRun {
    pub steps: Vec<Finished>,
    /// When the last of them finished.
    pub time: Timestamp,
}

impl SavedRun {
    /// A time far in the future came from a wrong clock, and also counts as stale.
    pub fn is_fresh(&self) -> bool {
        Timestamp::now().duration_since(self.time).abs() <= FRESH_FOR
    }
}

/// One for each workflow, set of inputs and workspace, held by one process at a time.
pub(super) struct Progress {
    path: PathBuf,
    secrets: Secrets,
    _lock: File,
}

pub(super) fn fingerprint(value: &Value) -> String {
    text::digest(&value.to_string())
}

impl Progress {
    pub fn open(
        folders: &Folders,
        name: &str,
        inputs: &Object,
        secrets: Secrets,
    ) -> io::Result<Self> {
        let folder = folders.home.state.ensure()?.join("workflows");
        fs::create_dir_all(&folder)?;
        let key = [json!(name), json!(inputs)].into_iter();
        let key = key.chain(folders.workspace_name().map(Value::from)).collect();
        let path = folder.join(format!("{}.json", fingerprint(&key)));
        let lock = files::open_lock(&path.with_extension("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::other("it is already running with these inputs"))
            }
            locked => Ok(Self { path, secrets, _lock: locked.map(|()| lock)? }),
        }
    }

    pub fn read(&self) -> Result<Option<SavedRun>, Error> {
        let bytes = files::read(&self.path, MAX_BYTES).map_err(|error| error.to_string())?;
        let Some(bytes) = bytes else { return Ok(None) };
        let Ok(Stored { version: ..=VERSION, saved_at, steps }) = serde_json::from_slice(&bytes)
        else {
            let cause = format!("{} is damaged or from a newer Gitagent", self.path.display());
            return Err(Error::from(cause).with_hint(Hint::RestartWorkflow));
        };
        let written = self.modified().map_err(|error| error.to_string())?;
        let saved = saved_at.and_then(|time| time.parse().ok()).unwrap_or(written);
        Ok(Some(SavedRun { steps, time: saved.min(written) }))
    }

    fn modified(&self) -> io::Result<Timestamp> {
        self.path.metadata()?.modified()?.try_into().map_err(io::Error::other)
    }

    pub fn save(&self, steps: &[Finished]) -> io::Result<()> {
        let stored = Stored { version: VERSION, saved_at: Some(now()), steps: steps.into() };
        let mut json = serde_json::to_string(&stored)?;
        self.secrets.mask_json(&mut json);
        files::replace(&self.path, json.as_bytes())
    }

    pub fn clear(&self) -> io::Result<()> {
        files::if_present(fs::remove_file(&self.path)).map(drop)
    }
}
