//! A clone that belongs to one session, with the one branch that it works on and pushes. Branch
//! names are validated first, so git never reads one as an option.

mod guard;
mod private;
mod work_tree;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;

pub use private::EXCLUDES;
pub use work_tree::{Leftovers, WorkTree};

use super::commit::PendingCommit;
use super::{Git, Network, Provenance};
use crate::env::{Env, Precedence};
use crate::files::{self, os::OpenOptionsExt};
use crate::protocol::{ErrorKind, Hint, Result};
use guard::PushGuard;

const MAX_DOTENV_BYTES: u64 = 1 << 20;
const ALL: &str = "+refs/heads/*:refs/remotes/origin/*";

pub struct Branch<'a> {
    pub network: Network<'a>,
    pub dir: &'a Path,
    pub url: &'a str,
    pub name: &'a str,
    pub env: &'a Env,
}

pub fn is_branch_name(name: &str) -> bool {
    !name.starts_with('-')
        && !matches!(name, "HEAD" | "@")
        && !name.contains('\0')
        && git2::Reference::is_valid_name(&format!("refs/heads/{name}"))
}

/// The configured URL of `origin`, if `dir` is the root of a clone.
pub fn origin_of(dir: &Path, env: &Env) -> Option<String> {
    dir.join(".git").symlink_metadata().ok()?;
    Git::new(dir, env).look_up(["config", "--local", "--get", "remote.origin.url"]).ok()?
}

impl Branch<'_> {
    /// Makes a shallow clone in `dir`, which must be empty.
    pub async fn clone_remote(&self) -> Result<()> {
        let options = ["--no-single-branch", "--no-local", "--origin=origin", "--", self.url, "."];
        self.network.run_shallow("clone", &options).await?;
        let info = self.dir.join(".git/info");
        fs::create_dir_all(&info)?;
        let mut exclude = File::options().create(true).append(true).open(info.join("exclude"))?;
        exclude.write_all(EXCLUDES.as_bytes())?;
        let hooks = self.dir.join(".git/hooks");
        fs::create_dir_all(&hooks)?;
        match File::options().write(true).create_new(true).mode(0o755).open(hooks.join("pre-push"))
        {
            // The user's git template supplied a hook. Keep it.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            hook => Ok(hook?.write_all(private::pre_push_hook().as_bytes())?),
        }
    }

    /// Makes a bare clone with the full history in `dir`, which must be empty.
    pub async fn clone_bare(&self) -> Result<()> {
        self.git(&["clone", "--quiet", "--bare", "--origin=origin", "--", self.url, "."]).await?;
        self.git(&["fetch", "--quiet", "--no-tags", ".", ALL]).await.map(drop)
    }

    pub async fn fetch(&self) -> Result<()> {
        self.git(&["fetch", "--quiet", "--prune", "--no-tags", "--", self.url, ALL]).await.map(drop)
    }

    pub async fn fetch_history(&self) -> Result<()> {
        if self.git(&["rev-parse", "--is-shallow-repository"]).await? == "true" {
            self.git(&["fetch", "--quiet", "--unshallow", "--tags", "--", self.url, ALL]).await?;
        }
        Ok(())
    }

    /// A file that can be locked for as long as the clone is in use.
    pub async fn lock_file(&self) -> Result<File> {
        Ok(files::open_lock(&self.git_dir().await?.join("gitagent-session"))?)
    }

    pub async fn has_changes(&self) -> Result<bool> {
        let status = ["status", "--porcelain", "--untracked-files=normal"];
        let status = private::without_private_paths(&status);
        Ok(!self.git(&work_tree::borrowed(&status)).await?.is_empty())
    }

    /// Creates the branch from the remote's default branch, or unborn if the remote is empty.
    pub async fn create(&self) -> Result<()> {
        for default in ["HEAD", "main", "master"] {
            let start = format!("refs/remotes/origin/{default}");
            if self.exists(&start).await {
                return self.switch(&["--no-track", "--create", self.name, &start]).await;
            }
        }
        if !self.git(&["for-each-ref", "--count=1", "refs/remotes/origin"]).await?.is_empty() {
            return Err(ErrorKind::NotFound
                .error("it has no default branch")
                .with_hint(Hint::NameBranch));
        }
        self.switch(&["--create", self.name]).await
    }

    /// Checks out the branch and fast-forwards it. Returns false if it exists neither here nor on
    /// the remote.
    pub async fn resume(&self) -> Result<bool> {
        let theirs = self.tracking();
        match (self.exists(&self.full_name()).await, self.exists(&theirs).await) {
            (false, false) => return Ok(false),
            (false, true) => self.switch(&["--no-track", "--create", self.name, &theirs]).await?,
            (true, false) => self.switch(&[self.name]).await?,
            (true, true) => {
                self.switch(&[self.name]).await?;
                let merge = ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", &theirs];
                let (name, dir) = (self.name, self.dir.display());
                self.git(&merge).await.map_err(|cause| {
                    ErrorKind::Conflict.error(format!(
                        "{name} in {dir} cannot follow the remote's; merge origin/{name} there \
                         ({cause})"
                    ))
                })?;
            }
        }
        Ok(true)
    }

    /// Commits every change, but no private file such as `.env`, even if it is tracked or staged. A
    /// file that git cannot stage is an error, after the rest is committed.
    pub async fn commit_all(&self, subject: String, provenance: Provenance) -> Result<()> {
        self.adopt_head().await?;
        let skipped = self.stage_all().await?;
        let (dir, env) = (self.dir.to_owned(), self.env.clone());
        let commit =
            move || PendingCommit::lock(&dir, &subject, &provenance, &env)?.publish_staged();
        files::off_thread(commit).await?;
        skipped.map_or(Ok(()), Err)
    }

    /// Pushes without force to the session's URL, even if `origin` has been changed since. Refuses
    /// commits that contain the session's secrets or those in `dotenv_texts`.
    pub async fn push(&self, dotenv_texts: &[String]) -> Result<()> {
        // The agent may have pointed `origin` elsewhere and pushed, so refresh the tracking refs.
        self.fetch().await?;
        let (git_dir, name, env) = (self.git_dir().await?, self.full_name(), self.env.clone());
        let refspec = format!("{name}:{name}");
        let mut with_files = env.clone();
        with_files.add_dotenv(dotenv_texts, Precedence::Host);
        let secrets = with_files.secrets();
        secrets.absorb(&env.secrets());
        let check = move || PushGuard::new(&git_dir, &name, &secrets, &env).check();
        files::off_thread(check).await?;
        let alone = ["--no-follow-tags", "--recurse-submodules=no"];
        self.git(&[&["push", "--quiet"][..], &alone, &["--", self.url, &refspec]].concat()).await?;
        self.git(&["update-ref", &self.tracking(), &self.full_name()]).await.map(drop)
    }

    /// How many commits of `tip` the remote lacks.
    pub async fn count_unpushed(&self, tip: &str) -> Result<usize> {
        let list = ["rev-list", "--ignore-missing", tip, "--not", "--remotes=origin", "--"];
        Ok(self.git(&list).await?.lines().count())
    }

    /// Whether the only unpushed commit is one that Gitagent made with this subject. It checks the
    /// reflog, because a commit that the agent amended would keep its subject.
    pub async fn holds_only(&self, subject: &str) -> Result<bool> {
        let name = self.full_name();
        let last_move = ["log", "-g", "-1", "--no-show-signature", "--format=%gs", &name, "--"];
        Ok(self.count_unpushed(&name).await? == 1
            && self.git(&last_move).await?.strip_prefix("gitagent: ") == Some(subject))
    }

    async fn git_dir(&self) -> Result<PathBuf> {
        self.git(&["rev-parse", "--absolute-git-dir"]).await.map(PathBuf::from)
    }

    fn tracking(&self) -> String {
        format!("refs/remotes/origin/{}", self.name)
    }

    async fn switch(&self, args: &[&str]) -> Result<()> {
        self.git(&[&["switch", "--quiet", "--no-overwrite-ignore"], args].concat()).await.map(drop)
    }
}

#[async_trait]
impl WorkTree for Branch<'_> {
    fn branch(&self) -> &str {
        self.name
    }

    async fn git(&self, args: &[&str]) -> Result<String> {
        self.network.clone().with("GIT_LITERAL_PATHSPECS", "0").run(args).await
    }

    async fn has_files(&self, folder: &str) -> bool {
        fs::read_dir(self.dir.join(folder)).is_ok_and(|mut entries| entries.next().is_some())
    }

    async fn read_text(&self, file: &str) -> Option<String> {
        let bytes = files::read(&self.dir.join(file), MAX_DOTENV_BYTES).ok()??;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
