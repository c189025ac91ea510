//! Finds or creates a repository, and reads and writes the small files in its git folder without
//! opening it. They are described at <https://git-scm.com/docs/gitrepository-layout>.

use std::io;
use std::path::{Path, PathBuf};

use super::Git;
use crate::env::Env;
use crate::files;
use crate::protocol::Result;

const MAX_POINTER_BYTES: u64 = 8192;
/// The `HEAD` of a repository that has no commit.
pub(super) const NO_HEAD: &[u8] = b"ref: refs/heads/none\n";

pub fn is_in_repository(dir: &Path) -> bool {
    !git2::Repository::discover(dir).is_err_and(|error| error.code() == git2::ErrorCode::NotFound)
}

pub fn init(dir: &Path, env: &Env) -> Result<()> {
    Git::new(dir, env).run(["init", "--quiet"]).map(drop)
}

/// The git folder of the working tree around `dir`.
pub(super) fn git_dir(dir: &Path) -> Option<PathBuf> {
    git2::Repository::discover_path(dir, std::iter::empty::<&Path>()).ok()
}

/// The folder that a linked work tree shares with the main one, or else `git_dir` itself.
pub(super) fn common_dir(git_dir: &Path) -> PathBuf {
    first_line(&git_dir.join("commondir")).map_or(git_dir.to_owned(), |it| git_dir.join(it))
}

pub(super) fn first_line(path: &Path) -> Option<String> {
    let bytes = files::read(path, MAX_POINTER_BYTES).ok()??;
    String::from_utf8(bytes).ok()?.lines().next().map(str::to_owned)
}

/// Writes a file if it differs.
pub(super) fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if files::holds(path, bytes) { Ok(()) } else { files::replace_unsynced(path, bytes) }
}

pub(super) fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Creates a repository that has nothing of the user's templates, and runs no program for it.
pub fn init_plain(dir: &Path) -> Result<()> {
    let mut options = git2::RepositoryInitOptions::new();
    git2::Repository::init_opts(dir, options.initial_head("main")?.external_template(false))?;
    Ok(())
}
