//! Records a folder's files and puts them back. The store is a git directory of our own, so the
//! user's repository is never written. Only what changed between two snapshots is ever restored,
//! and what a snapshot left out is never touched. All of it blocks.

mod apply;
mod diff;
mod plan;
mod private;
mod prune;
mod take;
mod tree;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use git2::Repository;
use serde::{Deserialize, Serialize};

pub use plan::{Change, ChangeKind, Plan};

use crate::env::{Env, is_dotenv};
use crate::files::{self, StateDir};
use crate::git::{GitError, Shadow};

/// Under `.gitagent/`. The number is the format's version.
const FOLDER: &str = "snapshots/v1";
/// For the lists and counts that are kept beside the objects.
const MAX_NOTE_BYTES: u64 = 256 << 20;

/// Equal ids mean equal files.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SnapshotId(String);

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

pub struct Store {
    dir: PathBuf,
    git_dir: PathBuf,
    shadow: Shadow,
}

/// The store, while no other session may use it.
struct Locked {
    repository: Repository,
    outer_rules: Vec<u8>,
    _lock: File,
}

impl Store {
    pub fn open(dir: &Path, env: &Env) -> Result<Self, String> {
        let dir = files::real_path(dir);
        let git_dir = dir.join(".gitagent").join(FOLDER);
        let shadow = Shadow::new(git_dir.clone(), &dir, env)
            .map_err(|cause| format!("The snapshots cannot be opened: {cause}"))?;
        Ok(Self { dir, git_dir, shadow })
    }

    pub fn take(&self, session: &str) -> Result<Taken, String> {
        let taken = self.lock().and_then(|locked| take::take(self, &locked, session));
        taken.map_err(|cause| format!("No snapshot was taken: {cause}"))
    }

    /// What undoes these `(before, after)` spans, oldest first, in a folder that is as `now` has it.
    pub fn plan(
        &self,
        spans: &[(SnapshotId, SnapshotId)],
        now: &SnapshotId,
    ) -> Result<Plan, String> {
        self.read(|repository| plan::plan(repository, &self.dir, spans, now))
    }

    /// Changes nothing if one of the plan's files has changed since it was made.
    pub fn apply(&self, plan: &Plan) -> Result<(), String> {
        self.read(|repository| apply::apply(repository, &self.dir, plan))
    }

    /// What changed inside the spans, as a unified diff of bounded size. Secrets are not masked.
    pub fn diff(&self, spans: &[(SnapshotId, SnapshotId)]) -> Result<String, String> {
        self.read(|repository| diff::diff(repository, spans))
    }

    /// A file's bytes, or a symlink's target. `None` if the snapshot lacks it or left it out.
    pub fn file(&self, id: &SnapshotId, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.read(|repository| {
            let snapshot = tree::Snapshot::read(repository, id)?;
            let entry = snapshot.entry(path).filter(|_| !snapshot.leaves_out(path));
            let blob = entry.map(|entry| repository.find_blob(entry.id)).transpose()?;
            Ok(blob.map(|blob| blob.content().to_owned()))
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Repository) -> Result<T, GitError>) -> Result<T, String> {
        self.lock().and_then(|locked| work(&locked.repository)).map_err(|error| error.to_string())
    }

    fn lock(&self) -> Result<Locked, GitError> {
        let prepare = || -> io::Result<_> {
            StateDir::ensure(&self.dir)?;
            fs::create_dir_all(self.dir.join(".gitagent/snapshots"))?;
            let lock = files::lock(&self.git_dir.with_extension("lock"))?;
            Ok((lock, self.shadow.prepare()?))
        };
        let (_lock, outer_rules) =
            prepare().map_err(|error| failed(&error, ".gitagent/snapshots"))?;
        Ok(Locked { repository: Repository::open_bare(&self.git_dir)?, outer_rules, _lock })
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

/// What keeps a path from being an ordinary file of the folder.
enum Barrier<'p> {
    /// A file or a symlink stands where a folder would.
    NoFolder(&'p str),
    Repository(&'p str),
}

fn barrier<'p>(dir: &Path, path: &'p str) -> Option<Barrier<'p>> {
    for folder in folders(path) {
        let place = dir.join(folder);
        if !place.symlink_metadata().ok()?.is_dir() {
            return Some(Barrier::NoFolder(folder));
        }
        if place.join(".git").symlink_metadata().is_ok() {
            return Some(Barrier::Repository(folder));
        }
    }
    None
}

/// Whatever the ignore rules say, these are neither stored nor restored.
fn is_off_limits(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    is_dotenv(&path)
        || path.starts_with('/')
        || path.split('/').any(|part| matches!(part, ".git" | ".gitagent" | ".."))
}
