//! Finds the commit and the branch that are checked out. This runs for every prompt, and opening a
//! repository is slow, so the common case reads `HEAD` and the branch's ref file directly.

use std::path::Path;

use super::Git;
use super::repository::{first_line, git_dir, is_commit_id};
use crate::env::Env;
use crate::files;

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
    // The sandbox reserves the name with an empty folder, which is no repository.
    let own = Some(dir.join(".git")).filter(|it| it.join("HEAD").exists());
    let git_dir = own.or_else(|| git_dir(dir))?;
    match head_line(&git_dir) {
        Some(line) => line.strip_prefix("ref: refs/heads/").map(str::to_owned),
        None => {
            Git::new(dir, env).run(["branch", "--show-current"]).ok().filter(|it| !it.is_empty())
        }
    }
}

/// The line in `HEAD`, unless the refs are in a reftable, where only git can read them.
pub(super) fn head_line(git_dir: &Path) -> Option<String> {
    first_line(&git_dir.join("HEAD")).filter(|line| line != "ref: refs/heads/.invalid")
}

/// A branch's own file wins over `packed-refs`: <https://git-scm.com/docs/gitrepository-layout>
pub(super) fn loose_head(git_dir: &Path) -> Option<String> {
    let branch = files::contained(first_line(&git_dir.join("HEAD"))?.strip_prefix("ref: ")?)?;
    first_line(&git_dir.join(branch)).filter(|id| is_commit_id(id))
}
