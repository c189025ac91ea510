//! Coordinates schedulers through files in `.gitagent/schedule-locks/`. They are OS file locks, so
//! they are released when their process dies.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::files::os::FileExt;
use crate::files::{self, StateDir};

const CLAIM_VERSION: u32 = 1;
/// A claim further in the future than this came from a wrong clock, and is ignored.
const MAX_CLAIM_LEAD: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Lock(File);

impl Lock {
    pub fn wait(file: File) -> io::Result<Self> {
        file.lock()?;
        Ok(Self(file))
    }

    /// Takes a job's lock without waiting. `None` if the job is running.
    pub fn on_job(state: &StateDir, id: &str) -> io::Result<Option<Self>> {
        let file = open(state, &format!("{id}.running"))?;
        match file.try_lock() {
            Ok(()) => {
                // This was meant for an earlier run.
                take_stop(state, id);
                Ok(Some(Self(file)))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough while a child between fork and exec has a copy of the descriptor.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

#[derive(Serialize, Deserialize)]
struct Claim {
    version: u32,
    /// Epoch milliseconds.
    due: i64,
}

/// Returns true only to the first scheduler that claims this firing. The job's lock is not enough,
/// since a quick job may finish before the next scheduler checks.
pub(super) fn claim(state: &StateDir, id: &str, due: Timestamp) -> io::Result<bool> {
    let lock = Lock::wait(open(state, &format!("{id}.claim"))?)?;
    let mut bytes = Vec::new();
    (&lock.0).take(1024).read_to_end(&mut bytes)?;
    let due = due.as_millisecond();
    let is_taken = serde_json::from_slice(&bytes).is_ok_and(|last: Claim| {
        (0..MAX_CLAIM_LEAD.as_millis()).contains(&(i128::from(last.due) - i128::from(due)))
    });
    if !is_taken {
        let bytes = serde_json::to_vec(&Claim { version: CLAIM_VERSION, due })?;
        lock.0.write_all_at(&bytes, 0)?;
        lock.0.set_len(bytes.len() as u64)?;
    }
    Ok(!is_taken)
}

/// Leaves an empty file, for which the job's run looks. Without the folder no job has ever run.
pub(super) fn ask_to_stop(state: &StateDir, id: &str) -> io::Result<()> {
    files::if_present(files::open_lock(&stop_file(state, id))).map(drop)
}

/// Whether somebody has asked the job's run to stop since the last call.
pub(super) fn take_stop(state: &StateDir, id: &str) -> bool {
    fs::remove_file(stop_file(state, id)).is_ok()
}

fn stop_file(state: &StateDir, id: &str) -> std::path::PathBuf {
    state.join(format!("schedule-locks/{id}.stop"))
}

fn open(state: &StateDir, name: &str) -> io::Result<File> {
    let folder = state.ensure_folder("schedule-locks")?;
    files::open_with(File::options().read(true).write(true).create(true), &folder.join(name))
}
