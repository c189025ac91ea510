//! Where the memory's files and its lock are.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::env::Env;
use crate::files::{self, text};
use crate::folders::AgentHome;
use crate::git;
use crate::protocol::{ErrorContext, ErrorKind, Result};

/// The first line of a new memory file. A file with only this line counts as empty.
pub const TITLE: &str = "# Memory";
pub const DEFAULT_PATH: &str = "memory/MEMORY.md";
pub const DEFAULT_SUBJECT: &str = "Update memory";
pub(super) const ARCHIVE: &str = "memory/archive";
pub(super) const MAX_BYTES: u64 = 64 << 20;

/// Waits for the exclusive lock on the agent's memory.
pub fn lock(home: &AgentHome) -> Result<File> {
    (home.state.ensure())
        .and_then(|state| files::lock(&state.join("memory.lock")))
        .map_err(|error| files::describe(&error, &home.state.show("memory.lock")))
        .context("The memory cannot be changed")
        .kind(ErrorKind::Storage)
}

/// Fails if a sparse checkout leaves the file out. It would read as empty, and a commit would then
/// replace all that it holds.
pub fn check_checked_out(dir: &Path, path: &str, env: &Env) -> Result<()> {
    if !git::is_outside_sparse_checkout(dir, path, env) {
        return Ok(());
    }
    Err(ErrorKind::NotFound.error(format!(
        "This sparse checkout leaves out {path}, so the agent can neither read it nor save to it. \
         Add its folder with `git sparse-checkout add`."
    )))
}

/// The archive file for the current month.
pub(super) fn archive_path() -> String {
    format!("{ARCHIVE}/{}.md", jiff::ZonedDateTime::now().strftime("%Y-%m"))
}

/// A file's text. Empty if there is no such file.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(text::decode(&files::read(path, MAX_BYTES)?.unwrap_or_default()).text)
}
