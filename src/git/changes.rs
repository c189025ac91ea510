//! The lines that each commit added to some files, and removed from them.

use std::path::Path;

use serde::Serialize;

use super::Git;
use super::provenance::NO_SESSION;
use crate::env::Env;
use crate::files::text;
use crate::protocol::{Result, SessionId};

/// `\x01` starts a commit's header, which no patch line does. `\x02` separates its fields.
pub(super) const FORMAT: &str = "--format=%x01%P%x02%H%x02%aI%x02%an\
    %x02%(trailers:key=Gitagent-Session,valueonly,unfold,separator=%x20)\
    %x02%(trailers:key=Gitagent-Model,valueonly,unfold,separator=%x20)\
    %x02%(trailers:key=Gitagent-Turn,valueonly,unfold,separator=%x20)%x02%s";

#[derive(Debug, Clone, Serialize)]
pub struct LoggedCommit {
    pub commit: String,
    /// RFC 3339.
    pub date: String,
    pub author: String,
    pub subject: String,
    /// These three are absent from a commit that no session made.
    pub session: Option<SessionId>,
    pub model: Option<String>,
    pub turn: Option<u64>,
    /// Whether a shallow clone's history ends at this commit. Its changes are then unknown, so
    /// `added` has all of its lines, and it has no provenance.
    #[serde(skip)]
    pub is_shallow_boundary: bool,
    #[serde(skip)]
    pub added: Vec<String>,
    #[serde(skip)]
    pub removed: Vec<String>,
}

/// Newest first. `paths` are relative to `dir`. A merge counts only for lines that differ from all
/// of its parents.
/// Git makes no patch for the commits past `limit`.
pub fn changes(dir: &Path, paths: &[String], limit: usize, env: &Env) -> Result<Vec<LoggedCommit>> {
    let mut count = limit;
    loop {
        // Git's count includes the merges that changed nothing.
        let (mut commits, listed) = read_changes(dir, paths, count, env)?;
        if commits.len() >= limit || listed < count {
            commits.truncate(limit);
            return Ok(commits);
        }
        count = count.saturating_mul(4);
    }
}

/// Also gives how many commits git listed, which is at most `count`.
fn read_changes(
    dir: &Path,
    paths: &[String],
    count: usize,
    env: &Env,
) -> Result<(Vec<LoggedCommit>, usize)> {
    let git = Git::new(dir, env);
    if git.head()?.is_none() {
        return Ok((Vec::new(), 0));
    }
    let options = "-c log.follow=false log --full-history -c --date-order --root --patch \
        --unified=0 --text --no-renames --no-color --no-ext-diff --no-show-signature --encoding=UTF-8";
    let count = format!("--max-count={}", count.min(i32::MAX as usize));
    let args = options.split(' ').chain([FORMAT, &count, "HEAD", "--"]);
    let log = git.run(args.chain(paths.iter().map(String::as_str)))?;

    let mut commits: Vec<(usize, LoggedCommit)> = Vec::new();
    // A hunk has one column of `+` and `-` marks for each parent.
    let mut columns = 0;
    for line in log.lines() {
        if let Some(fields) = line.strip_prefix('\x01') {
            commits.extend(header(fields));
            columns = 0;
        } else if line.starts_with(['d', '@']) {
            columns = line.bytes().take_while(|it| *it == b'@').count().saturating_sub(1);
        } else if let Some(((marks, rest), (_, commit))) =
            line.split_at_checked(columns).zip(commits.last_mut()).filter(|_| columns > 0)
        {
            if marks.bytes().all(|mark| mark == b'+') {
                commit.added.push(rest.to_owned());
            } else if marks.bytes().all(|mark| mark == b'-') {
                commit.removed.push(rest.to_owned());
            }
        }
    }
    let listed = commits.len();
    commits.retain(|(parents, it)| *parents < 2 || !it.added.is_empty() || !it.removed.is_empty());
    for (_, commit) in commits.iter_mut().filter(|(parents, _)| *parents == 0) {
        // The log hides the parents that a shallow clone lacks, but the object still names them.
        let object = git.run(["cat-file", "commit", &commit.commit])?;
        if object.lines().nth(1).is_some_and(|line| line.starts_with("parent ")) {
            commit.is_shallow_boundary = true;
            (commit.session, commit.model, commit.turn) = (None, None, None);
        }
    }
    Ok((commits.into_iter().map(|(_, commit)| commit).collect(), listed))
}

/// A text file as a commit has it, or `None` if it is not there. `path` is relative to `dir`.
pub fn committed_text(dir: &Path, commit: &str, path: &str, env: &Env) -> Option<String> {
    let name = format!("{commit}:./{path}");
    let text = Git::new(dir, env).run(["cat-file", "--textconv", "--", &name]).ok()?;
    Some(text::decode(text.as_bytes()).text)
}

/// The commits in HEAD's history that changed `path`, were made at or after the Unix time `time`,
/// and are not reachable from `base`.
pub fn commits_since(
    dir: &Path,
    path: &str,
    base: Option<&str>,
    time: i64,
    env: &Env,
) -> Result<Vec<String>> {
    let (since, base) = (format!("--max-age={time}"), base.map(|base| format!("^{base}")));
    let args = ["rev-list", "--full-history", &since, "HEAD"].into_iter().chain(base.as_deref());
    Ok(Git::new(dir, env).run(args.chain(["--", path]))?.lines().map(str::to_owned).collect())
}

/// Parses a header line into the number of parents and the commit.
pub(super) fn header(line: &str) -> Option<(usize, LoggedCommit)> {
    let mut fields = line.splitn(8, '\x02').map(str::to_owned);
    let is_given = |field: &String| !field.is_empty() && field != NO_SESSION;
    let parents = fields.next()?.split_whitespace().count();
    let logged = LoggedCommit {
        commit: fields.next()?,
        date: fields.next()?,
        author: fields.next()?,
        session: fields.next().filter(is_given).map(Into::into),
        model: fields.next().filter(is_given),
        turn: fields.next()?.parse().ok().filter(|turn| *turn > 0),
        subject: fields.next()?,
        is_shallow_boundary: false,
        added: Vec::new(),
        removed: Vec::new(),
    };
    Some((parents, logged))
}
