//! A clone that a session has to itself, with one branch that it works on and pushes. A branch's
//! name is checked before git sees it, so it is never an option.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::{Git, GitError, Network};
use crate::env::Env;

/// What stays on this machine, at any depth. Projects do commit such files as `.env.development`.
const PRIVATE: [&str; 4] = [".env", ".env.local", ".env.*.local", ".gitagent/**"];
const ALL: &str = "+refs/heads/*:refs/remotes/origin/*";

pub struct Branch<'a> {
    pub network: Network<'a>,
    pub dir: &'a Path,
    pub url: &'a str,
    pub name: &'a str,
}

pub fn is_branch_name(name: &str) -> bool {
    !name.starts_with('-')
        && !matches!(name, "HEAD" | "@")
        && !name.contains('\0')
        && git2::Reference::is_valid_name(&format!("refs/heads/{name}"))
}

/// Where `dir` was cloned from, as its settings spell it, if it is the top of a clone.
pub fn origin_of(dir: &Path, env: &Env) -> Option<String> {
    dir.join(".git").symlink_metadata().ok()?;
    Git::new(dir, env).look_up(["config", "--local", "--get", "remote.origin.url"]).ok()?
}

/// `args` and then the private files as pathspecs, with this further magic.
pub(super) fn with_private_paths(args: &[&str], magic: &str) -> Vec<String> {
    let paths = PRIVATE.iter().map(|pattern| format!(":({magic}glob,icase)**/{pattern}"));
    args.iter().map(|arg| (*arg).to_owned()).chain(paths).collect()
}

impl Branch<'_> {
    /// Into the folder, which is empty.
    pub async fn clone_remote(&self) -> Result<(), GitError> {
        let options = ["--depth=1", "--no-single-branch", "--no-local", "--origin=origin"];
        self.git(&[&["clone", "--quiet"][..], &options, &["--", self.url, "."]].concat()).await?;
        // For the commits that the agent makes by hand.
        let info = self.dir.join(".git/info");
        fs::create_dir_all(&info)?;
        let mut exclude = File::options().create(true).append(true).open(info.join("exclude"))?;
        Ok(exclude.write_all(b"\n.env\n.env.local\n.env.*.local\n.gitagent/\n")?)
    }

    pub async fn fetch(&self) -> Result<(), GitError> {
        self.git(&["fetch", "--quiet", "--prune", "--no-tags", "--", self.url, ALL]).await.map(drop)
    }

    pub async fn fetch_history(&self) -> Result<(), GitError> {
        if self.git(&["rev-parse", "--is-shallow-repository"]).await? == "true" {
            self.git(&["fetch", "--quiet", "--unshallow", "--tags", "--", self.url, ALL]).await?;
        }
        Ok(())
    }

    /// A file that can be locked for as long as the clone is in use.
    pub async fn lock_file(&self) -> Result<File, GitError> {
        let git_dir = self.git(&["rev-parse", "--absolute-git-dir"]).await?;
        let path = Path::new(&git_dir).join("gitagent-session");
        Ok(crate::files::open_lock(&path)?)
    }

    pub async fn has_changes(&self) -> Result<bool, GitError> {
        let status = ["status", "--porcelain", "--untracked-files=normal", "--", "."];
        Ok(!self.with_pathspecs(&status, "exclude,").await?.is_empty())
    }

    /// Starts it from the remote's default branch, or from nothing if the remote is empty.
    pub async fn create(&self) -> Result<(), GitError> {
        for default in ["HEAD", "main", "master"] {
            let start = format!("refs/remotes/origin/{default}");
            if self.exists(&start).await {
                return self.switch(&["--no-track", "--create", self.name, &start]).await;
            }
        }
        if !self.git(&["for-each-ref", "--count=1", "refs/remotes/origin"]).await?.is_empty() {
            let cause = "it has no default branch; name one with --session";
            return Err(GitError::Failed(cause.into()));
        }
        self.switch(&["--create", self.name]).await
    }

    /// Checks it out and brings it up to the remote's. False if neither side has it.
    pub async fn resume(&self) -> Result<bool, GitError> {
        let theirs = self.tracking();
        match (self.exists(&self.full_name()).await, self.exists(&theirs).await) {
            (false, false) => return Ok(false),
            (false, true) => self.switch(&["--no-track", "--create", self.name, &theirs]).await?,
            (true, false) => self.switch(&[self.name]).await?,
            (true, true) => {
                self.switch(&[self.name]).await?;
                let merge = ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", &theirs];
                self.git(&merge).await.map_err(|cause| {
                    let (name, dir) = (self.name, self.dir.display());
                    GitError::Failed(format!(
                        "{name} in {dir} cannot follow the remote's; merge origin/{name} there \
                         ({cause})"
                    ))
                })?;
            }
        }
        Ok(true)
    }

    /// If the agent went on from this branch under another name, makes that this branch.
    pub async fn catch_up(&self) -> Result<(), GitError> {
        let name = self.full_name();
        let is_on_it =
            self.git(&["symbolic-ref", "--quiet", "HEAD"]).await.is_ok_and(|it| it == name);
        if !is_on_it && self.git(&["merge-base", "--is-ancestor", &name, "HEAD"]).await.is_ok() {
            self.switch(&["--force-create", self.name]).await?;
        }
        Ok(())
    }

    /// It never forces, and goes to the session's URL even if `origin` was changed since.
    pub async fn push(&self) -> Result<(), GitError> {
        let name = self.full_name();
        let log = ["log", "-1", "--format=%h", "--no-show-signature", "--diff-filter=ACMRT", &name];
        let unpushed = ["--not", "--remotes=origin", "--"];
        let leak = self.with_pathspecs(&[&log[..], &unpushed].concat(), "").await?;
        if !leak.is_empty() {
            let cause = format!(
                "commit {leak} holds a .env or .gitagent/, which are never pushed, so take it out of the branch first"
            );
            return Err(GitError::Failed(cause));
        }
        let refspec = format!("{name}:{name}");
        self.git(&["push", "--quiet", "--no-follow-tags", "--", self.url, &refspec]).await?;
        self.git(&["update-ref", &self.tracking(), &name]).await.map(drop)
    }

    /// Whether the remote lacks the commit that is checked out.
    pub async fn is_ahead(&self) -> Result<bool, GitError> {
        Ok(self.exists("HEAD").await && self.is_unpushed(&["HEAD"]).await?)
    }

    /// Whether there are commits that the remote lacks, on a branch or not, another work tree, an
    /// edit that was not committed, or a repository inside this one, of which a commit holds only an id.
    pub async fn holds_other_work(&self) -> Result<bool, GitError> {
        let index = self.git(&["ls-files", "--stage", "-z"]).await?;
        let mut nested =
            index.split('\0').filter_map(|entry| entry.strip_prefix("160000")?.split_once('\t'));
        Ok(nested.any(|(_, path)| self.dir.join(path).join(".git").exists())
            || self.git(&["worktree", "list"]).await?.lines().count() > 1
            || !self.git(&["status", "--porcelain", "--untracked-files=no"]).await?.is_empty()
            || self.is_unpushed(&["--exclude=refs/tags/*", "--all", "--reflog"]).await?)
    }

    async fn is_unpushed(&self, tips: &[&str]) -> Result<bool, GitError> {
        let args = [&["rev-list", "-1"], tips, &["--not", "--remotes=origin", "--"]].concat();
        Ok(!self.git(&args).await?.is_empty())
    }

    fn full_name(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    fn tracking(&self) -> String {
        format!("refs/remotes/origin/{}", self.name)
    }

    async fn exists(&self, reference: &str) -> bool {
        self.git(&["rev-parse", "--quiet", "--verify", reference]).await.is_ok()
    }

    async fn switch(&self, args: &[&str]) -> Result<(), GitError> {
        self.git(&[&["switch", "--quiet", "--no-overwrite-ignore"], args].concat()).await.map(drop)
    }

    async fn with_pathspecs(&self, args: &[&str], magic: &str) -> Result<String, GitError> {
        let args = with_private_paths(args, magic);
        let args: Vec<_> = args.iter().map(String::as_str).collect();
        self.network.clone().with("GIT_LITERAL_PATHSPECS", "0").run(&args).await
    }

    async fn git(&self, args: &[&str]) -> Result<String, GitError> {
        self.network.run(args).await
    }
}
