//! Records what a session's calls do to a folder's files, and undoes it.
//!
//! An *edit* names its files, so only those are stored. A *command* could change any file, so the
//! whole folder is compared before and after it. The store is a private git directory, and the
//! user's repository is never written. Only recorded changes are ever undone. Everything here
//! blocks.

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
mod store;
mod take;
mod tree;

use std::io;
use std::path::Path;

pub use crate::protocol::SnapshotId;
pub use command::{EndedCommand, RunningCommand};
pub use edit::Edit;
pub use history::{Command, Step};
pub use plan::{Change, ChangeKind, Content, Plan, Versions};
pub use store::Store;
pub use take::TakenSnapshot;

use crate::env::is_dotenv;
use crate::files;
use crate::protocol::{Error, ErrorKind};
use store::Locked;

/// The limit for the metadata files that are kept beside the objects.
const MAX_METADATA_BYTES: u64 = 256 << 20;
const MAX_FILE_BYTES: u64 = 32 << 20;

/// Empty if it cannot be read, which at worst repeats some work or a warning.
fn read_metadata(path: &Path) -> Vec<u8> {
    files::read_or_empty(path, MAX_METADATA_BYTES)
}

fn failed(error: &io::Error, path: &str) -> Error {
    ErrorKind::Storage.error(files::describe(error, path))
}

/// The folders that lead to a path, outermost first.
fn folders(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Whatever the ignore rules say, these are neither stored nor restored.
fn is_excluded(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    is_dotenv(&path)
        || path.starts_with('/')
        || path.split('/').any(|part| matches!(part, ".git" | ".gitagent" | ".."))
}
