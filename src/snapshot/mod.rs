//! Records what a session's calls do to a folder's files, and takes it back. An *edit* names its
//! files, so only those are stored. A *command* could change any file, so the whole folder is
//! compared before and after it. The store is a git directory of our own, and the user's repository
//! is never written. Nothing but a recorded change is ever taken back. All of it blocks.

mod apply;
mod command;
mod diff;
mod disk;
mod edit;
mod history;
mod objects;
mod plan;
mod private;
mod prune;
mod take;
mod tree;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fmt, io};

use git2::Repository;

pub use command::{Ended, Watch};
pub use edit::Edit;
pub use history::{Command, Step};
pub use plan::{Change, ChangeKind, Content, Plan, Versions};

use crate::env::{Env, is_dotenv};
use crate::files::{self, StateDir};
use crate::git::{GitError, Shadow, WorkTree};

/// In the state folder. The number is the format's version.
const FOLDER: &str = "snapshots/v1";
/// For the lists and counts that are kept beside the objects.
const MAX_NOTE_BYTES: u64 = 256 << 20;
const MAX_FILE_BYTES: u64 = 32 << 20;

/// Names a snapshot, or the record of an edit. Equal ids mean equal files.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SnapshotId(String);

impl From<&str> for SnapshotId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug)]
pub struct Taken {
    pub id: SnapshotId,
    /// A session hears of each file once.
    pub warnings: Vec<String>,
}

/// Serves one prompt or one rewind. With its first snapshot it looks for the repository around the
/// folder and for damage in the store, and it does not look again.
pub struct Store {
    dir: PathBuf,
    state: StateDir,
    git_dir: PathBuf,
    shadow: Shadow,
    work_tree: OnceLock<WorkTree>,
}

/// The store, while no other session may use it.
struct Locked {
    repository: Repository,
    _lock: File,
}

impl Store {
    /// The store for the folder `dir`. Each folder has its own, under `name`; the agent's own folder
    /// needs none. Nothing is read or written yet.
    pub fn open(dir: &Path, state: &StateDir, name: Option<&str>, env: &Env) -> Self {
        let suffix = name.map(|name| format!("-{name}")).unwrap_or_default();
        let git_dir = files::real_path(state.path()).join(format!("{FOLDER}{suffix}"));
        let shadow = Shadow::new(git_dir.clone(), env);
        let (dir, state) = (files::real_path(dir), state.clone());
        Self { dir, state, git_dir, shadow, work_tree: OnceLock::new() }
    }

    /// The real path of the folder whose files it records.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// For a folder that is gone for good.
    pub fn delete(self) -> io::Result<()> {
        files::if_present(fs::remove_file(self.git_dir.with_extension("lock")))?;
        files::if_present(fs::remove_dir_all(&self.git_dir)).map(drop)
    }

    /// What changed in these steps, as a unified diff of bounded size. Secrets are not masked.
    pub fn diff(&self, steps: &[Step]) -> Result<String, String> {
        self.with_lock(|repository| diff::diff(repository, steps))
    }

    /// A shell command that prints a file as a snapshot has it.
    pub fn command_to_show(&self, id: &SnapshotId) -> String {
        let git_dir = self.git_dir.strip_prefix(&self.dir).unwrap_or(&self.git_dir);
        format!("git --git-dir={} show {:.12}:files/<path>", git_dir.display(), id.0)
    }

    fn with_lock<T>(
        &self,
        work: impl FnOnce(&Repository) -> Result<T, GitError>,
    ) -> Result<T, String> {
        self.lock().and_then(|locked| work(&locked.repository)).map_err(|error| error.to_string())
    }

    fn lock(&self) -> Result<Locked, GitError> {
        let prepare = || -> io::Result<_> {
            fs::create_dir_all(self.state.ensure()?.join("snapshots"))?;
            let lock = files::lock(&self.git_dir.with_extension("lock"))?;
            self.shadow.prepare().map(|()| lock)
        };
        let _lock = prepare().map_err(|error| failed(&error, &self.state.show("snapshots")))?;
        Ok(Locked { repository: self.shadow.open()?, _lock })
    }
}

/// Empty if it cannot be read: such a note only saves work, or a repeated warning.
fn read_note(path: &Path) -> Vec<u8> {
    files::read(path, MAX_NOTE_BYTES).ok().flatten().unwrap_or_default()
}

fn failed(error: &io::Error, path: &str) -> GitError {
    GitError::Failed(files::describe(error, path))
}

/// The folders that lead to a path, outermost first.
fn folders(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Whatever the ignore rules say, these are neither stored nor restored.
fn is_off_limits(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    is_dotenv(&path)
        || path.starts_with('/')
        || path.split('/').any(|part| matches!(part, ".git" | ".gitagent" | ".."))
}
