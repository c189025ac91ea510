//! The commits that changed some paths, and those files as a commit has them.

use std::collections::HashMap;
use std::path::Path;

use git2::{Repository, StatusOptions};

use super::changes::{FORMAT, header};
use super::{Git, LoggedCommit};
use crate::env::Env;
use crate::files::{self, os};
use crate::protocol::{Result, bail};

pub struct CommittedFile {
    /// As a checkout would write them.
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

/// Up to `limit` commits from `start` back, each with those of `paths` that it changed. Paths count
/// from `dir`. Merges are left out.
pub fn log(
    dir: &Path,
    start: &str,
    paths: &[&str],
    limit: usize,
    env: &Env,
) -> Result<Vec<(LoggedCommit, Vec<String>)>> {
    let git = Git::new(dir, env);
    if !super::is_in_repository(dir) || git.head()?.is_none() {
        return Ok(Vec::new());
    }
    let options = "-c log.follow=false log --no-merges --full-history --date-order --root \
        --relative --name-only -z --no-renames --no-color --no-show-signature --encoding=UTF-8";
    let count = format!("--max-count={}", limit.min(i32::MAX as usize));
    let range = [FORMAT, &count, "--end-of-options", start, "--"];
    let log = git.run(options.split(' ').chain(range).chain(paths.iter().copied()))?;
    let commits = log.split('\x01').filter_map(|text| {
        let mut fields = text.split('\0');
        let (_, commit) = header(fields.next()?)?;
        let names = fields.map(|name| name.trim_start_matches('\n').to_owned());
        Some((commit, names.filter(|name| !name.is_empty()).collect()))
    });
    Ok(commits.collect())
}

pub fn describe(dir: &Path, commit: &str, env: &Env) -> Result<LoggedCommit> {
    let options = "log --max-count=1 --no-color --no-show-signature --encoding=UTF-8";
    let args = options.split(' ').chain([FORMAT, "--end-of-options", commit, "--"]);
    let line = Git::new(dir, env).run(args)?;
    let described = header(line.trim_start_matches('\x01')).ok_or("git's log cannot be read")?;
    Ok(described.1)
}

/// How many commits lead to this whole id, itself included.
pub fn depth(dir: &Path, commit: &str, env: &Env) -> Result<usize> {
    Ok(Git::new(dir, env).run(["rev-list", "--count", commit, "--"])?.parse().unwrap_or(0))
}

/// The commits from `old` to `new`, both whole ids, oldest first. It follows first parents where
/// those lead to `old`. `None` if `old` is not an ancestor of `new`.
pub fn line_between(dir: &Path, old: &str, new: &str, env: &Env) -> Result<Option<Vec<String>>> {
    let args = ["rev-list", "--ancestry-path", "--parents", &format!("{old}..{new}"), "--"];
    let listing = Git::new(dir, env).run(args)?;
    let parents: HashMap<_, _> = listing.lines().filter_map(|it| it.split_once(' ')).collect();
    let earlier = |commit: &&str| {
        parents.get(commit)?.split(' ').find(|it| *it == old || parents.contains_key(it))
    };
    let mut line: Vec<_> = std::iter::successors(Some(new), earlier).map(str::to_owned).collect();
    line.reverse();
    Ok((line[0] == old).then_some(line))
}

/// For a merge of two: where the branch that is not `parent` began, and where it ended.
pub fn merged_side(
    dir: &Path,
    merge: &str,
    parent: &str,
    env: &Env,
) -> Result<Option<(String, String)>> {
    let git = Git::new(dir, env);
    let parents = git.run(["rev-parse", &format!("{merge}^@")])?;
    let others: Vec<_> = parents.lines().filter(|it| *it != parent).collect();
    let [tip] = others[..] else { return Ok(None) };
    Ok(git.look_up(["merge-base", parent, tip])?.map(|base| (base, tip.to_owned())))
}

/// `None` if there is no such commit, as before the first, or if it lacks the file.
pub fn file_at(
    dir: &Path,
    commit: &str,
    path: &str,
    limit: u64,
    env: &Env,
) -> Result<Option<CommittedFile>> {
    let git = Git::new(dir, env);
    let Some(commit) = git.look_up(["rev-parse", "--quiet", "--verify", commit])? else {
        return Ok(None);
    };
    let listing = git.run(["ls-tree", "--long", &commit, "--", path])?;
    let (is_executable, size) = match listing.split_whitespace().collect::<Vec<_>>()[..] {
        [mode @ ("100644" | "100755"), _, _, size, ..] => (mode == "100755", size),
        [] | ["040000", ..] => return Ok(None),
        _ => bail!("it is a link or a submodule"),
    };
    files::check_size(size.parse().unwrap_or(u64::MAX), limit)?;
    let bytes = git.bytes(["cat-file", "--filters", &format!("{commit}:./{path}")])?;
    Ok(Some(CommittedFile { bytes, is_executable }))
}

/// The files under `paths` that differ from the last commit, or are new and not ignored.
pub fn uncommitted(dir: &Path, paths: &[&str]) -> Result<Vec<String>> {
    let Ok(repository) = Repository::discover(dir) else { return Ok(Vec::new()) };
    let root = files::real_path(repository.workdir().unwrap_or(dir));
    let prefix = files::real_path(dir).strip_prefix(root).map(Path::to_owned).unwrap_or_default();
    let mut options = StatusOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
    for path in paths {
        options.disable_pathspec_match(true).pathspec(os::slashed(&prefix.join(path)))?;
    }
    let statuses = repository.statuses(Some(&mut options))?;
    let inside = statuses.iter().filter_map(|entry| {
        let path = String::from_utf8_lossy(entry.path_bytes()).into_owned();
        Path::new(&path).strip_prefix(&prefix).ok().map(os::slashed)
    });
    Ok(inside.collect())
}
