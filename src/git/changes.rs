//! The lines that each commit added to some files, and removed from them.

use std::path::Path;

use serde::Serialize;

use super::{Git, GitError};
use crate::env::Env;

/// No line of a patch starts with the first of these marks.
const FORMAT: &str = "--format=%x01%H%x02%aI%x02%an\
    %x02%(trailers:key=Gitagent-Session,valueonly,unfold,separator=%x20)\
    %x02%(trailers:key=Gitagent-Model,valueonly,unfold,separator=%x20)\
    %x02%(trailers:key=Gitagent-Turn,valueonly,unfold,separator=%x20)%x02%s";

#[derive(Debug, Clone, Serialize)]
pub struct Logged {
    pub commit: String,
    /// RFC 3339.
    pub date: String,
    pub author: String,
    pub subject: String,
    /// These three are absent from a commit that no session made.
    pub session: Option<String>,
    pub model: Option<String>,
    pub turn: Option<u64>,
    #[serde(skip)]
    pub added: Vec<String>,
    #[serde(skip)]
    pub removed: Vec<String>,
}

/// Newest first, without merges. `paths` count from `dir`.
pub fn changes(dir: &Path, paths: &[String], env: &Env) -> Result<Vec<Logged>, GitError> {
    let git = Git::new(dir, env);
    if git.head()?.is_none() {
        return Ok(Vec::new());
    }
    let options = "-c log.follow=false log --full-history --no-merges --date-order --root --patch \
        --unified=0 --text --no-renames --no-color --no-ext-diff --no-show-signature --encoding=UTF-8";
    let args = options.split(' ').chain([FORMAT, "HEAD", "--"]);
    let log = git.run(args.chain(paths.iter().map(String::as_str)))?;

    let mut commits: Vec<Logged> = Vec::new();
    let mut is_in_hunk = false;
    for line in log.lines() {
        let (mark, rest) = line.split_at_checked(1).unwrap_or_default();
        match (mark, commits.last_mut()) {
            ("\x01", _) => commits.extend(header(rest)),
            ("d", _) => is_in_hunk = false,
            ("@", _) => is_in_hunk = true,
            ("+", Some(commit)) if is_in_hunk => commit.added.push(rest.to_owned()),
            ("-", Some(commit)) if is_in_hunk => commit.removed.push(rest.to_owned()),
            _ => {}
        }
    }
    Ok(commits)
}

fn header(line: &str) -> Option<Logged> {
    let mut fields = line.splitn(7, '\x02').map(str::to_owned);
    let is_given = |field: &String| !field.is_empty() && field != super::commit::NO_SESSION;
    Some(Logged {
        commit: fields.next()?,
        date: fields.next()?,
        author: fields.next()?,
        session: fields.next().filter(is_given),
        model: fields.next().filter(is_given),
        turn: fields.next()?.parse().ok().filter(|turn| *turn > 0),
        subject: fields.next()?,
        added: Vec::new(),
        removed: Vec::new(),
    })
}
