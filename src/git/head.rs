//! Finds the commit and the branch that are checked out. This runs for every prompt, and opening a repository is
//! slow, so the common case reads `HEAD` and the branch's ref file directly.

use std::path::{Path, PathBuf};

use super::Git;
use crate::env::Env;
use crate::files;

const MAX_REF_BYTES: u64 = 4096;

/// The commit checked out around `dir`, if there is one.
pub fn head(dir: &Path, env: &Env) -> Option<String> {
    if let Some(commit) = loose_head(&dir.join(".git")) {
        return Some(commit);
    }
    let read = git2::Repository::discover(dir).and_then(|repo| repo.refname_to_id("HEAD"));
    match read {
        Ok(id) => Some(id.to_string()),
        Err(error) if error.code() == git2::ErrorCode::NotFound => None,
        // libgit2 refuses some repositories that git reads, such as partial clones.
        Err(_) => Git::new(dir, env).head().ok().flatten(),
    }
}

/// `None` outside a repository, and on a detached commit.
pub fn current_branch(dir: &Path, env: &Env) -> Option<String> {
    let branch = |target: &str| target.strip_prefix("ref: refs/heads/").map(str::to_owned);
    let git_dir = Some(dir.join(".git")).filter(|it| it.is_dir()).or_else(|| git_dir(dir))?;
    match read_line(&git_dir, "HEAD").as_deref().map(branch) {
        // With reftable, that file holds only this placeholder.
        Some(name) if name.as_deref() != Some(".invalid") => name,
        _ => Git::new(dir, env).run(["branch", "--show-current"]).ok().filter(|it| !it.is_empty()),
    }
}

/// A branch's own file wins over `packed-refs`: <https://git-scm.com/docs/gitrepository-layout>
fn loose_head(git_dir: &Path) -> Option<String> {
    let line = |name: &str| read_line(git_dir, name);
    let branch = files::contained(line("HEAD")?.strip_prefix("ref: ")?)?;
    line(&branch)
        .filter(|id| matches!(id.len(), 40 | 64) && id.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// The git folder of the working tree around `dir`, found without opening the repository.
pub(super) fn git_dir(dir: &Path) -> Option<PathBuf> {
    git2::Repository::discover_path(dir, std::iter::empty::<&Path>()).ok()
}

fn read_line(git_dir: &Path, name: &str) -> Option<String> {
    let bytes = files::read(&git_dir.join(name), MAX_REF_BYTES).ok()??;
    String::from_utf8(bytes.trim_ascii_end().to_vec()).ok()
}
