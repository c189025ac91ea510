//! Repo mode's clone: its folder, its branch, and committing and pushing its work.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use serde::Deserialize;
use tempfile::TempDir;

use super::Access;
use crate::agent::SCAFFOLD_SUBJECT;
use crate::env::{Env, Secrets};
use crate::files;
use crate::files::os;
use crate::git::Provenance;
use crate::git::branch::{Branch, Leftovers, WorkTree, is_branch_name, origin_of};
use crate::protocol::{Error, ErrorContext, ErrorKind, Hint, Result, bail};

const BRANCH_PREFIX: &str = "gitagent/session-";
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

/// The `repo` option.
#[derive(Default, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "LocalRepoOptions", optional_fields))]
pub struct Options {
    pub url: String,
    /// Default: `GITHUB_TOKEN` on GitHub, then `GIT_TOKEN`, then git's own credentials.
    pub token: Option<String>,
    /// An empty folder, or a clean clone of `url`. Default: the query's `cwd` or `dir`, else a
    /// temporary folder.
    pub dir: Option<PathBuf>,
    /// The whole name of a branch to resume.
    pub session: Option<String>,
    /// Runs the repository's hooks, tools, plugins and MCP servers. Default: `false`.
    pub trust: Option<bool>,
    #[serde(skip)]
    pub needs_history: bool,
    /// `session` is created if the remote lacks it.
    #[serde(skip)]
    pub may_be_new: bool,
}

pub struct Checkout {
    pub access: Access,
    pub dir: PathBuf,
    pub branch: String,
    env: Env,
    /// The temporary folder that contains the clone, if the user named no folder.
    temporary: Option<PathBuf>,
    lock: Option<File>,
}

impl Checkout {
    /// A clone that is there already, on `branch`.
    pub fn at(access: Access, dir: PathBuf, branch: String, env: Env) -> Self {
        Self { access, dir, branch, env, temporary: None, lock: None }
    }

    /// Clones or fetches, and checks out the session's branch. A temporary clone that fails or is
    /// dropped on the way leaves nothing.
    pub async fn open(
        options: &Options,
        access: Access,
        env: Env,
        progress: &(dyn Fn(String) + Sync),
    ) -> Result<Self> {
        let resumed = options.session.as_deref().filter(|name| !name.trim().is_empty());
        let branch = session_branch(resumed)?;
        let (dir, temporary) = match &options.dir {
            Some(dir) if !dir.as_os_str().is_empty() => (env.folder(Some(dir)), None),
            _ => private_folder(&env).map(|it| (it.path().join(access.name()), Some(it)))?,
        };
        let mut checkout = Self::at(access, dir, branch, env);
        checkout.lock = Some(checkout.clone_or_fetch(progress).await?);
        if options.needs_history {
            checkout.git().fetch_history().await.context("The history could not be fetched")?;
        }
        checkout.check_out(resumed.is_some(), options.may_be_new).await?;
        checkout.temporary = temporary.map(TempDir::keep);
        Ok(checkout)
    }

    /// The branch without the prefix that all sessions share.
    pub fn id(&self) -> &str {
        session_id(&self.branch)
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    fn git(&self) -> Branch<'_> {
        self.access.branch(&self.dir, &self.branch, &self.env)
    }

    /// Clones or fetches, and returns the lock that keeps other sessions out.
    async fn clone_or_fetch(&self, progress: &(dyn Fn(String) + Sync)) -> Result<File> {
        let (url, dir) = (&self.access.url, self.dir.display());
        let unusable = &format!("{dir} cannot hold the clone");
        let elsewhere = "Name an empty folder, or none for a temporary one.";
        fs::create_dir_all(&self.dir).context(unusable)?;
        let is_empty = fs::read_dir(&self.dir).context(unusable)?.next().is_none();
        let is_wanted = |origin: String| self.access.is_at(&origin, &self.env);
        if is_empty {
            self.clone_remote(progress).await.map_err(|it| fetch_failure(url, "cloned", it))?;
        } else if !origin_of(&self.dir, &self.env).is_some_and(is_wanted) {
            bail!(Conflict, "{dir} is not empty, and not a clone of {url}. {elsewhere}");
        }

        let git = self.git();
        let lock = git.lock_file().await.context(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(Conflict, "Another session is working in {dir}. {elsewhere}")
            }
            other => other.map_err(io::Error::from).context(unusable)?,
        }
        if !is_empty {
            if git.has_changes().await.context(unusable)? {
                bail!(Conflict, "{dir} has uncommitted changes. Commit or stash them first.");
            }
            progress(format!("Fetching {url}"));
            git.fetch().await.map_err(|it| fetch_failure(url, "fetched", it))?;
        }
        Ok(lock)
    }

    async fn clone_remote(&self, progress: &(dyn Fn(String) + Sync)) -> Result<()> {
        progress(format!("Cloning {}", self.access.url));
        let partial = PartialClone { dir: &self.dir, was_there: true };
        let git = self.git();
        let mut cloning = pin!(git.clone_remote());
        let mut reported = 0;
        let cloned = loop {
            if let Ok(cloned) = tokio::time::timeout(PROGRESS_INTERVAL, &mut cloning).await {
                break cloned;
            }
            let packs = fs::read_dir(self.dir.join(".git/objects/pack")).into_iter().flatten();
            let bytes: u64 = packs.filter_map(|pack| Some(pack.ok()?.metadata().ok()?.len())).sum();
            if std::mem::replace(&mut reported, bytes) != bytes {
                progress(format!("  {:.1} MB received", bytes as f64 / 1e6));
            }
        };
        std::mem::forget(partial);
        cloned
    }

    async fn check_out(&self, resumes: bool, may_be_new: bool) -> Result<()> {
        let (git, url, branch) = (self.git(), &self.access.url, &self.branch);
        let failed = format!("{url} could not be checked out");
        let is_there = resumes && git.resume().await.context(&failed)?;
        if !is_there && (may_be_new || !resumes) {
            git.create().await.context(failed)?;
        } else if !is_there {
            bail!(
                NotFound,
                "{url} has no branch {branch}. Give a session's whole name, such as \
                 {BRANCH_PREFIX}1a2b3c4d, or none to start a new one."
            );
        }
        // Gitagent's state would be written to the link's target.
        if self.dir.join(".gitagent").is_symlink() {
            bail!(InvalidAgent, ".gitagent is a link in {url}. Remove it from the repository.");
        }
        Ok(())
    }

    /// Commits every change but `.env` and `.gitagent/`.
    pub async fn commit(&self, subject: Option<&str>, provenance: Provenance) -> Result<()> {
        let subject = commit_subject(subject, &self.branch);
        self.git().commit_all(subject, provenance).await.map_err(|cause| {
            let dir = self.dir.display();
            format!("Some of the work could not be committed: {cause}\nIt is in {dir}.").into()
        })
    }

    /// Adds secrets that must not be pushed. A session may know some whose `.env` file has since
    /// been deleted.
    pub fn add_secrets(&self, secrets: &Secrets) {
        self.env.secrets().absorb(secrets);
    }

    /// The end of a run: commits, and pushes unless the branch holds only a scaffold. What was
    /// committed earlier is pushed even if the last commit fails.
    pub async fn deliver(
        &self,
        provenance: Provenance,
        progress: &(dyn Fn(String) + Sync),
    ) -> Result<()> {
        let committed = self.commit(None, provenance).await;
        let pushed = async {
            if self.git().holds_only(SCAFFOLD_SUBJECT).await.unwrap_or(false) {
                progress(format!("{} is not pushed, since it holds no work", self.branch));
            } else {
                progress(format!("Pushing {}", self.branch));
                self.push_branch().await?;
                progress(format!("Pushed {} to {}", self.branch, self.access.url));
            }
            self.check_head().await
        };
        match (committed, pushed.await) {
            (Ok(()), pushed) => pushed,
            (Err(cause), Ok(())) => Err(cause),
            (Err(cause), Err(error)) => Err(error.reword(|also| format!("{cause}\n{also}"))),
        }
    }

    /// Commits, and pushes if the remote lacks anything.
    pub async fn push_work(&self, provenance: Provenance) -> Result<()> {
        self.commit(None, provenance).await?;
        if self.has_unpushed_head().await { self.push().await } else { Ok(()) }
    }

    pub async fn push(&self) -> Result<()> {
        self.push_branch().await?;
        self.check_head().await
    }

    async fn push_branch(&self) -> Result<()> {
        let git = self.git();
        let pushed = async { git.push(&git.dotenv_texts().await?).await };
        pushed.await.map_err(|cause| push_failure(&git, cause))
    }

    async fn check_head(&self) -> Result<()> {
        if !self.git().has_left_branch().await.unwrap_or(true) {
            return Ok(());
        }
        let (branch, dir) = (&self.branch, self.dir.display());
        Err(ErrorKind::Conflict.error(format!(
            "{branch} lacks the last work, because the agent had left it. That work is in {dir}; \
             push it from there."
        )))
    }

    /// Also true if git cannot tell.
    pub async fn has_unpushed_head(&self) -> bool {
        !matches!(self.git().count_unpushed("HEAD").await, Ok(0))
    }

    /// The work that pushing the branch would leave behind.
    pub async fn leftovers(&self) -> Leftovers {
        self.git().leftovers().await
    }

    /// Releases the clone's lock now, instead of on drop.
    pub fn unlock(&self) {
        // Closing the file unlocks it too.
        self.lock.iter().for_each(|lock| drop(lock.unlock()));
    }

    /// Deletes a temporary clone. It blocks.
    pub fn remove(&self) -> io::Result<()> {
        self.temporary.as_ref().map_or(Ok(()), fs::remove_dir_all)
    }
}

/// The branch that the user named, or a new one.
pub fn session_branch(named: Option<&str>) -> Result<String> {
    match named.map(str::trim).filter(|name| !name.is_empty()) {
        Some(name) if is_branch_name(name) => Ok(name.to_owned()),
        Some(name) => Err(format!("The session {name:?} is not a valid branch name").into()),
        None => Ok(format!("{BRANCH_PREFIX}{:08x}", uuid::Uuid::new_v4().as_fields().0)),
    }
}

/// The branch of a stored session, which is the same on every machine. `name` is unique to it.
pub fn stored_branch(name: &str) -> String {
    format!("{BRANCH_PREFIX}{}", files::text::digest(name))
}

fn session_id(branch: &str) -> &str {
    branch.strip_prefix(BRANCH_PREFIX).unwrap_or(branch)
}

/// The provenance of a commit on `branch` that no model was involved in.
pub fn without_model(branch: &str) -> Provenance {
    Provenance { session: session_id(branch).into(), model: "none".into(), turn: 0 }
}

pub fn commit_subject(given: Option<&str>, branch: &str) -> String {
    let given = given.filter(|subject| !subject.trim().is_empty());
    given.map_or_else(|| format!("gitagent: auto-commit ({branch})"), str::to_owned)
}

pub(super) fn fetch_failure(url: &str, verb: &str, cause: Error) -> Error {
    let message = format!("{url} could not be {verb}: {cause}");
    Error { hint: token_hint(&cause), ..ErrorKind::Unavailable.error(message) }
}

pub(super) fn push_failure(Branch { name, url, dir, .. }: &Branch, cause: Error) -> Error {
    let message = format!(
        "{name} could not be pushed to {url}: {cause}\nThe work is on that branch in {}. Once that \
         is solved, push it from there.",
        dir.display()
    );
    Error { message, hint: token_hint(&cause), ..cause }
}

/// Asks for a token if git says that the remote refused access.
fn token_hint(cause: &Error) -> Option<Hint> {
    let signs = ["Authentication failed", "could not read Username", "error: 401", "error: 403"];
    signs.iter().any(|sign| cause.message.contains(sign)).then_some(Hint::GiveGitToken)
}

/// A place for a clone, which is deleted when it is dropped.
pub fn private_folder(env: &Env) -> Result<TempDir> {
    let parent = env.temp();
    let made =
        os::for_owner_only(&mut tempfile::Builder::new()).prefix("gitagent-").tempdir_in(&parent);
    made.map_err(|error| {
        let cause = files::describe(&error, &parent.to_string_lossy());
        format!("There is no place for the clone: {cause}. Set TMPDIR, or name a folder.").into()
    })
}

/// Empties the folder of a clone that fails or is cancelled. Git may have been killed, so it cannot
/// clean up itself. Forget this to keep the clone.
pub struct PartialClone<'a> {
    pub dir: &'a Path,
    pub was_there: bool,
}

impl Drop for PartialClone<'_> {
    fn drop(&mut self) {
        // What cannot be removed is named by the next attempt, which finds the folder not empty.
        for path in files::entries(self.dir) {
            fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).ok();
        }
        if !self.was_there {
            fs::remove_dir(self.dir).ok();
        }
    }
}
