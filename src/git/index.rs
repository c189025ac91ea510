//! What the user's index says about a path: a conflict, a flag, a staged version, or a sparse
//! checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Git;
use super::repository::git_dir;
use crate::env::Env;
use crate::files;
use crate::protocol::{Result, bail};

/// The index entries that `git add` would skip, each with the flag that causes it.
pub(super) struct IndexFlags(Vec<(&'static str, String)>);

impl IndexFlags {
    /// Fails if one of the paths has a conflict, which adding it would mark as resolved.
    pub fn read(git: &Git, paths: &[PathBuf]) -> Result<Self> {
        let args = ["ls-files", "-v", "-z", "--"].map(OsStr::new).into_iter();
        let listing = git.run(args.chain(paths.iter().map(|path| path.as_os_str())))?;
        let mut flags = Vec::new();
        for (tag, path) in listing.split('\0').filter_map(|entry| entry.split_once(' ')) {
            if tag.eq_ignore_ascii_case("m") {
                bail!(Conflict, "{path} has an unresolved conflict");
            }
            if tag.eq_ignore_ascii_case("s") {
                flags.push(("skip-worktree", path.to_owned()));
            }
            if matches!(tag, "h" | "s") {
                flags.push(("assume-unchanged", path.to_owned()));
            }
        }
        Ok(Self(flags))
    }

    /// Runs `work` with the flags cleared, and restores them even if it fails.
    pub fn without<T>(&self, git: &Git, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let update = |prefix: &str, (flag, path): &(&str, String)| {
            git.run(["update-index", &format!("{prefix}{flag}"), "--", path]).map(drop)
        };
        let result = self.0.iter().try_for_each(|it| update("--no-", it)).and_then(|()| work());
        for flagged in &self.0 {
            // A file that was deleted has no entry left to flag.
            update("--", flagged).ok();
        }
        result
    }
}

/// A text file as it is staged, after the filters of a checkout. It may be `None` if that is the
/// version of HEAD. `path` is relative to `dir`.
pub fn staged_text(dir: &Path, path: &str, env: &Env) -> Option<String> {
    // Usually nothing is staged, which libgit2 can tell without a process.
    let is_unstaged = || {
        let repository = git2::Repository::discover(dir).ok()?;
        let file = files::real_path(&dir.join(path));
        let name = file.strip_prefix(files::real_path(repository.workdir()?)).ok()?;
        let name = PathBuf::from(files::os::slashed(name));
        let committed = repository.head().ok()?.peel_to_tree().ok()?.get_path(&name).ok();
        let index = repository.index().ok()?;
        let staged = index.get_path(Some(&name).filter(|it| it.file_name().is_some())?, 0);
        Some(staged.is_none_or(|staged| committed.is_some_and(|it| it.id() == staged.id)))
    };
    if is_unstaged() == Some(true) {
        return None;
    }
    let bytes = Git::new(dir, env).bytes(["cat-file", "--filters", &format!(":./{path}")]);
    String::from_utf8(bytes.ok()?).ok()
}

/// Whether `path` is absent from `dir` because a sparse checkout leaves it, or its folder, out.
/// Outside a sparse checkout this starts no process.
pub fn is_outside_sparse_checkout(dir: &Path, path: &str, env: &Env) -> bool {
    let is_absent = |it: &&Path| dir.join(it).symlink_metadata().is_err();
    let Some(absent) = Path::new(path).ancestors().take_while(is_absent).last() else {
        return false;
    };
    let is_sparse = git_dir(dir).is_some_and(|it| it.join("info/sparse-checkout").exists());
    let args = ["ls-files", "-t", "-z", "--"].map(OsStr::new).into_iter();
    is_sparse
        && Git::new(dir, env)
            .run(args.chain([absent.as_os_str()]))
            .is_ok_and(|listing| listing.split('\0').any(|entry| entry.starts_with("S ")))
}
