//! The finished steps of a run that has not ended well, so that the next one goes on from there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::env::Secrets;
use crate::files::{self, StateDir, text};
use crate::protocol::Object;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Finished {
    pub id: String,
    /// `done`, `skipped` or `failed`.
    pub status: String,
    pub output: String,
    pub outputs: Object,
    /// Of the step as it was written.
    pub(super) fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    steps: Vec<Finished>,
}

/// One for each workflow and set of inputs, held by one process at a time.
pub(super) struct Progress {
    path: PathBuf,
    secrets: Secrets,
    _lock: File,
}

pub(super) fn fingerprint(value: &Value) -> String {
    text::hex(&digest(&SHA256, value.to_string().as_bytes()).as_ref()[..8])
}

impl Progress {
    pub fn open(dir: &Path, name: &str, inputs: &Object, secrets: Secrets) -> io::Result<Self> {
        let folder = StateDir::ensure(dir)?.join("workflows");
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{}.json", fingerprint(&json!([name, inputs]))));
        let lock = files::open_lock(&path.with_extension("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::other("it is already running with these inputs"))
            }
            locked => Ok(Self { path, secrets, _lock: locked.map(|()| lock)? }),
        }
    }

    pub fn read(&self) -> io::Result<Vec<Finished>> {
        let Some(bytes) = files::read(&self.path, MAX_BYTES)? else { return Ok(Vec::new()) };
        match serde_json::from_slice::<Stored>(&bytes) {
            Ok(stored) if stored.version <= VERSION => Ok(stored.steps),
            _ => Err(io::Error::other(format!(
                "{} is damaged or from a newer Gitagent; pass --restart",
                self.path.display()
            ))),
        }
    }

    pub fn save(&self, steps: &[Finished]) -> io::Result<()> {
        let mut json = serde_json::to_string(&Stored { version: VERSION, steps: steps.into() })?;
        self.secrets.mask_json(&mut json);
        files::replace(&self.path, json.as_bytes())
    }

    pub fn clear(&self) -> io::Result<()> {
        files::if_present(fs::remove_file(&self.path)).map(drop)
    }
}
