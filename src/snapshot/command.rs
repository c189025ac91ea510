//! Records a command by taking a snapshot before and after it. While it runs it has a folder in
//! `running/`, where all sessions list their edits, so that those are not attributed to the
//! command.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::store::RUNNING;
use super::tree::differences;
use super::{Locked, SnapshotId, Store, TakenSnapshot, folders, take};
use crate::files::{self, os};
use crate::protocol::{ErrorContext, Result, SessionId};

/// The ids of the records, one on each line.
const EDITS: &str = "edits";
/// Empty unless the host died. Its modification time is then the time of death.
const DIED: &str = "died";

/// A command that has started and not yet ended.
pub struct RunningCommand {
    pub id: String,
    folder: PathBuf,
}

impl RunningCommand {
    /// The file that the watchdog appends to if the host dies.
    pub fn crash_marker(&self) -> PathBuf {
        self.folder.join(DIED)
    }

    fn edits(&self) -> io::Result<Vec<SnapshotId>> {
        let list = files::read(&self.folder.join(EDITS), super::MAX_METADATA_BYTES)?;
        Ok(String::from_utf8_lossy(&list.unwrap_or_default()).lines().map(Into::into).collect())
    }

    fn died(&self) -> Option<SystemTime> {
        self.crash_marker().metadata().ok().filter(|it| it.len() > 0)?.modified().ok()
    }
}

pub struct EndedCommand {
    pub taken: TakenSnapshot,
    /// The records of the edits that any session made meanwhile, oldest first.
    pub edits: Vec<SnapshotId>,
    /// For an interrupted command, the files that are known to have changed before the
    /// interruption.
    pub own: Vec<String>,
}

impl Store {
    pub fn begin_command(&self, session: &SessionId) -> Result<(TakenSnapshot, RunningCommand)> {
        self.with_snapshot(session, |_, taken| {
            let command = self.running_command(&uuid::Uuid::new_v4().simple().to_string());
            fs::create_dir_all(&command.folder)?;
            fs::write(command.crash_marker(), b"")?;
            Ok((taken, command))
        })
    }

    pub fn end_command(
        &self,
        session: &SessionId,
        command: &RunningCommand,
    ) -> Result<EndedCommand> {
        self.with_snapshot(session, |_, taken| {
            let edits = command.edits()?;
            // If this fails, pruning removes it later.
            fs::remove_dir_all(&command.folder).ok();
            Ok(EndedCommand { taken, edits, own: Vec::new() })
        })
    }

    /// Ends the record of a command whose session died. `id` is that of its [`RunningCommand`].
    pub fn end_cut_off(
        &self,
        session: &SessionId,
        before: &SnapshotId,
        id: Option<&str>,
    ) -> Result<EndedCommand> {
        // The id comes from a journal, which is untrusted, and is used as a path.
        let id = id.filter(|id| id.bytes().all(|it| it.is_ascii_hexdigit()));
        let command = id.map(|id| self.running_command(id));
        self.with_snapshot(session, |repository, taken| {
            let edits =
                command.as_ref().map(RunningCommand::edits).transpose()?.unwrap_or_default();
            let mut own = Vec::new();
            if let Some(died) = command.as_ref().and_then(RunningCommand::died)
                // A snapshot that is gone is reported when a rewind needs it.
                && let Ok(found) = differences(repository, before, &taken.id)
            {
                let paths = found.changed.into_iter().map(|it| it.path);
                own.extend(paths.filter(|path| is_unchanged_since(&self.dir, path, died)));
            }
            Ok(EndedCommand { taken, edits, own })
        })
    }

    fn running_command(&self, id: &str) -> RunningCommand {
        RunningCommand { id: id.to_owned(), folder: self.git_dir.join(RUNNING).join(id) }
    }

    /// Takes a snapshot and runs `then` under the same lock, so that no edit can come in between.
    fn with_snapshot<T>(
        &self,
        session: &SessionId,
        then: impl FnOnce(&Locked, TakenSnapshot) -> Result<T>,
    ) -> Result<T> {
        let done = self.lock().and_then(|it| then(&it, take::take(self, &it, session)?));
        done.context("No snapshot was taken")
    }
}

/// Adds an edit to the list of each running command. The store must be locked.
pub fn notify_running_commands(git_dir: &Path, record: &SnapshotId) -> io::Result<()> {
    let running = files::if_present(fs::read_dir(git_dir.join(RUNNING)))?;
    let mut folders = running.into_iter().flatten();
    folders.try_for_each(|folder| files::append_line(&folder?.path().join(EDITS), record))
}

/// Whether the file is unchanged since `time`. Its folders are checked too, since it may have been
/// moved with one, and a deletion only changes the folder's time. The root is checked only for a
/// deleted file.
fn is_unchanged_since(dir: &Path, path: &str, time: SystemTime) -> bool {
    let about = |part: &str| dir.join(part).symlink_metadata().ok();
    let last = about(path).or_else(|| folders(path).rev().find_map(about)).or_else(|| about(""));
    last.is_some()
        && folders(path).filter_map(about).chain(last).all(|it| os::changed_at(&it) < time)
}
