//! The one way that Gitagent commits. The tree is built in a private index, so nothing that the
//! user has staged joins it, and the branch moves only if nobody else moved it meanwhile.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use super::{Git, GitError};
use crate::env::{Env, is_dotenv};
use crate::files::{self, text};

/// Another git may hold the index or the branch for a moment. These attempts span about 2.5 s.
const ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
/// A commit made during one of these would be mixed into it, or lost if it is abandoned.
const OPERATIONS: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

/// The session and model of a commit that a command made.
pub(super) const NO_SESSION: &str = "(none)";

/// Where a commit came from. It becomes the commit's trailers.
#[derive(Debug, Clone)]
pub struct Provenance {
    pub session: String,
    pub model: String,
    /// The count of the session's model replies so far; 0 before the first.
    pub turn: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Committed {
    New(String),
    Unchanged,
}

/// Commits `paths`, which are relative to `dir`, and nothing else.
pub fn commit(
    dir: &Path,
    paths: &[&str],
    subject: &str,
    provenance: &Provenance,
    env: &Env,
) -> Result<Committed, GitError> {
    let git = Git::new(dir, env);
    let git_dir = PathBuf::from(git.run(["rev-parse", "--absolute-git-dir"])?);
    let paths: Vec<_> = paths.iter().map(|path| files::real_path(&dir.join(path))).collect();
    if let Some(name) = paths.iter().filter(|path| is_dotenv(path)).find_map(|it| it.file_name()) {
        return Err(GitError::Failed(format!("{} is never committed", name.display())));
    }
    let _lock = files::lock(&git_dir.join("gitagent-commit"))?;
    check_idle(&git_dir)?;
    let subject = text::one_line(subject);
    let (git, signed) = as_author(git, env)?;
    let draft = Draft {
        git,
        index: git_dir.join("gitagent-index"),
        paths,
        message: provenance.message(&subject),
        signed,
    };
    let mut attempt = 1;
    loop {
        match draft.publish() {
            Err(GitError::Failed(cause)) if attempt < ATTEMPTS && is_contention(&cause) => {
                thread::sleep(FIRST_PAUSE * (1 << (attempt - 1)));
                attempt += 1;
            }
            result => return result,
        }
    }
}

pub(super) fn check_idle(git_dir: &Path) -> Result<(), GitError> {
    match OPERATIONS.iter().find(|(file, _)| git_dir.join(file).exists()) {
        Some((_, name)) => Err(GitError::Failed(format!("a {name} is in progress"))),
        None => Ok(()),
    }
}

fn is_contention(cause: &str) -> bool {
    cause.contains(".lock'") || cause.contains("cannot lock ref")
}

impl Provenance {
    pub fn by_hand() -> Self {
        Self { session: NO_SESSION.into(), model: NO_SESSION.into(), turn: 0 }
    }

    pub fn message(&self, subject: &str) -> String {
        let Self { session, model, turn } = self;
        let (session, model) = (text::one_line(session), text::one_line(model));
        format!(
            "{subject}\n\nGitagent-Session: {session}\nGitagent-Model: {model}\nGitagent-Turn: {turn}\n"
        )
    }
}

/// Fills in a Gitagent identity where the user has none, and says whether they sign commits.
pub(super) fn as_author<'a>(mut git: Git<'a>, env: &Env) -> Result<(Git<'a>, bool), GitError> {
    let pattern = r"^((user|author|committer)\.(name|email)|commit\.gpgsign)$";
    let listing = git.look_up(["config", "--get-regexp", pattern])?.unwrap_or_default();
    let config: HashMap<_, _> =
        listing.lines().map(|line| line.split_once(' ').unwrap_or((line, "true"))).collect();
    let is_set = |key: &str| config.get(key).is_some_and(|value| !value.is_empty());
    let has_name = is_set("user.name");
    let has_email = is_set("user.email") || env.get("EMAIL").is_some();
    for (variable, key, is_known, default) in [
        ("GIT_AUTHOR_NAME", "author.name", has_name, "Gitagent"),
        ("GIT_COMMITTER_NAME", "committer.name", has_name, "Gitagent"),
        ("GIT_AUTHOR_EMAIL", "author.email", has_email, "gitagent@localhost"),
        ("GIT_COMMITTER_EMAIL", "committer.email", has_email, "gitagent@localhost"),
    ] {
        if !is_known && !is_set(key) && env.get(variable).is_none() {
            git = git.with(variable, default);
        }
    }
    let signs = config.get("commit.gpgsign").map(|value| git2::Config::parse_bool(*value));
    Ok((git, signs.transpose()?.unwrap_or(false)))
}

/// Gives the id of the new commit, which is on no branch yet.
pub(super) fn commit_tree(
    git: &Git,
    tree: &str,
    parent: Option<&str>,
    signed: bool,
    message: &str,
) -> Result<String, GitError> {
    let parent = parent.into_iter().flat_map(|parent| ["-p", parent]);
    git.feed(["commit-tree", tree].into_iter().chain(parent).chain(signed.then_some("-S")), message)
}

struct Draft<'a> {
    git: Git<'a>,
    index: PathBuf,
    paths: Vec<PathBuf>,
    message: String,
    signed: bool,
}

impl Draft<'_> {
    fn publish(&self) -> Result<Committed, GitError> {
        let parent = self.git.head()?;
        let tree = self.write_tree(parent.as_deref());
        // Absent if git failed before writing it.
        fs::remove_file(&self.index).ok();
        let Some(tree) = tree? else { return Ok(Committed::Unchanged) };

        let id = commit_tree(&self.git, &tree, parent.as_deref(), self.signed, &self.message)?;
        // The user's index goes first. Were we killed between the two steps in the other order,
        // it would hold the old text as a staged change, and their next commit would undo ours.
        self.add(&self.git.sheltered(), &[])?;
        let subject = self.message.lines().next().unwrap_or_default();
        let reason = format!("gitagent: {}", text::head(subject, 200));
        let expected = parent.as_deref().unwrap_or("");
        self.git.sheltered().run(["update-ref", "-m", &reason, "HEAD", &id, expected])?;
        Ok(Committed::New(id))
    }

    /// `None` if the paths are as `parent` has them.
    fn write_tree(&self, parent: Option<&str>) -> Result<Option<String>, GitError> {
        const PLAIN_INDEX: [&str; 4] =
            ["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"];
        // Left by a writer that was killed: we hold the lock, so it is nobody's.
        fs::remove_file(self.index.with_extension("lock")).ok();
        let private = self.git.clone().with("GIT_INDEX_FILE", &self.index);
        private.run(PLAIN_INDEX.into_iter().chain(["read-tree", parent.unwrap_or("--empty")]))?;
        if self.add(&private, &PLAIN_INDEX)?.is_empty() {
            return Ok(None);
        }
        private.run(PLAIN_INDEX.into_iter().chain(["write-tree"])).map(Some)
    }

    /// Gives git's list of the paths that changed.
    fn add(&self, git: &Git, options: &[&str]) -> Result<String, GitError> {
        let args = options.iter().chain(&["add", "--verbose", "--"]).map(OsStr::new);
        git.run(args.chain(self.paths.iter().map(|path| path.as_os_str())))
    }
}
