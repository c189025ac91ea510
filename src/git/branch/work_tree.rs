//! Stages a session's files and finds its unpushed work. The same code serves a clone on this
//! machine and one in a VM.

use std::collections::HashSet;
use std::fmt;

use async_trait::async_trait;

use super::private::{is_always_private, is_private_change, without_private_paths};
use crate::env::is_dotenv;
use crate::protocol::{Error, Result, bail};

/// Ignored folders that tools can regenerate.
const CACHES: [&str; 16] = [
    "node_modules",
    "__pycache__",
    "target",
    "venv",
    ".venv",
    ".cache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".terraform",
    ".tox",
    ".turbo",
];
/// The most items that a message lists.
const NAMED: usize = 10;

/// A clone's working tree, on this machine or in a VM. Paths are relative to its root.
#[async_trait]
pub trait WorkTree: Sync {
    /// The name of the session's branch.
    fn branch(&self) -> &str;

    /// What git printed, without its last newline.
    async fn git(&self, args: &[&str]) -> Result<String>;

    async fn has_files(&self, folder: &str) -> bool;

    async fn read_text(&self, file: &str) -> Option<String>;

    async fn exists(&self, reference: &str) -> bool {
        self.git(&["rev-parse", "--quiet", "--verify", reference]).await.is_ok()
    }

    fn full_name(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }

    /// If HEAD is a descendant of the session's branch under another name, moves the branch to HEAD
    /// and checks it out.
    async fn adopt_head(&self) -> Result<()> {
        let name = self.full_name();
        if self.git(&["symbolic-ref", "--quiet", "HEAD"]).await.is_ok_and(|it| it == name) {
            return Ok(());
        }
        if !self.exists(&name).await
            || self.git(&["merge-base", "--is-ancestor", &name, "HEAD"]).await.is_ok()
        {
            self.git(&["switch", "--quiet", "--force-create", self.branch()]).await?;
        }
        Ok(())
    }

    /// Stages every change except private files and nested repositories, which it unstages. If some
    /// files could not be staged, returns `Ok` with the cause, since the rest can still be
    /// committed.
    async fn stage_all(&self) -> Result<Option<Error>> {
        if !self.git(&["ls-files", "--unmerged"]).await?.is_empty() {
            bail!(Conflict, "a merge has conflicts that are not resolved");
        }
        let untracked = self.git(&["ls-files", "--others", "--exclude-standard", "-z"]).await?;
        // Git would commit a nested repository as a bare commit id that nobody can fetch.
        let nested: HashSet<_> =
            untracked.split('\0').filter_map(|path| path.strip_suffix('/')).collect();
        let add = without_private_paths(&["add", "--all", "--ignore-errors"]);
        let skipped = self.git(&borrowed(&add)).await.err();

        let changes = ["diff", "--cached", "--name-status", "--no-renames", "-z"];
        let changes = self.git(&changes).await?;
        let fields: Vec<_> = changes.split_terminator('\0').collect();
        let unwanted: Vec<_> = fields
            .chunks_exact(2)
            .filter(|change| is_private_change(change[0], change[1]) || nested.contains(change[1]))
            .map(|change| format!(":(literal){}", change[1]))
            .collect();
        // In batches, to stay within the limit on a command line's length.
        for paths in unwanted.chunks(100) {
            self.git(&[&["reset", "--quiet", "--"][..], &borrowed(paths)].concat()).await?;
        }
        Ok(skipped)
    }

    /// The contents of the clone's `.env` files, including ignored ones.
    async fn dotenv_texts(&self) -> Result<Vec<String>> {
        let list = ["ls-files", "--cached", "--others", "-z", "--", ":(glob,icase)**/.env*"];
        let listing = self.git(&list).await?;
        let mut texts = Vec::new();
        for path in listing.split('\0') {
            if is_dotenv(path) && !is_in_cache(path) {
                texts.extend(self.read_text(path).await);
            }
        }
        Ok(texts)
    }

    /// Whether the commit that is checked out is neither on the branch nor on the remote.
    async fn has_left_branch(&self) -> Result<bool> {
        Ok(self.exists("HEAD").await && !self.commits_elsewhere(&["HEAD"]).await?.is_empty())
    }

    /// The commits of `tips` that are neither on the branch nor on the remote.
    async fn commits_elsewhere(&self, tips: &[&str]) -> Result<String> {
        let name = self.full_name();
        let known = ["--not", "--remotes=origin", &name, "--"];
        self.git(&[&["rev-list", "--ignore-missing"], tips, &known].concat()).await
    }

    /// The work that pushing the branch would leave behind. A failure to list it counts as work.
    async fn leftovers(&self) -> Leftovers {
        let mut found = Leftovers::default();
        let (files, commits) = (found.add_files(self).await, found.add_commits(self).await);
        if let Err(cause) = files.and(commits) {
            found.work.push(format!("whatever git could not list ({cause})"));
        }
        found
    }
}

#[derive(Default)]
pub struct Leftovers {
    /// A description of each piece of unpushed work.
    work: Vec<String>,
    /// Ignored folders that are not worth keeping.
    pub caches: Vec<String>,
    /// The absolute paths of the clone's other work trees.
    pub work_trees: Vec<String>,
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        self.work.is_empty()
    }

    async fn add_files(&mut self, tree: &(impl WorkTree + ?Sized)) -> Result<()> {
        let all = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=all"];
        let status = [&["status", "--porcelain", "--no-renames", "-z"][..], &all].concat();
        let status = tree.git(&status).await?;
        for (state, path) in status.split('\0').filter_map(|entry| entry.split_at_checked(3)) {
            match state {
                // Private files are no reason to keep the clone: that would leave keys in a
                // temporary folder.
                "?? " | "!! " if is_always_private(path) => {}
                "!! " if is_in_cache(path) => self.caches.push(path.trim_end_matches('/').into()),
                _ => self.work.push(path.into()),
            }
        }
        // Git shows nothing of the files in a submodule that is not checked out.
        let index = tree.git(&["ls-files", "--stage", "-z"]).await?;
        for entry in index.split('\0') {
            if let Some((_, path)) = entry.strip_prefix("160000").and_then(|it| it.split_once('\t'))
                && tree.has_files(path).await
            {
                self.work.push(format!("the files in the submodule {path}"));
            }
        }
        let trees = tree.git(&["worktree", "list", "--porcelain"]).await?;
        for entry in trees.split("\n\n").skip(1).filter(|entry| !entry.contains("\nprunable")) {
            if let Some(path) = entry.lines().next().and_then(|it| it.strip_prefix("worktree ")) {
                self.work.push(format!("the work tree {path}"));
                self.work_trees.push(path.into());
            }
        }
        Ok(())
    }

    async fn add_commits(&mut self, tree: &(impl WorkTree + ?Sized)) -> Result<()> {
        let commits =
            tree.commits_elsewhere(&["--exclude=refs/tags/*", "--all", "--reflog"]).await?;
        if commits.is_empty() {
            return Ok(());
        }
        let commits: HashSet<_> = commits.lines().collect();
        let refs = tree.git(&["for-each-ref", "--format=%(objectname) %(refname)"]).await?;
        let mut named = Vec::new();
        for (id, name) in refs.lines().filter_map(|line| line.split_once(' ')) {
            if commits.contains(id) {
                named.push(match name.strip_prefix("refs/heads/") {
                    Some(branch) => format!("the branch {branch}"),
                    None if name == "refs/stash" => "a stash".into(),
                    None => name.into(),
                });
            }
        }
        if named.is_empty() {
            named.push("commits on no branch (see `git reflog`)".into());
        }
        self.work.splice(..0, named);
        Ok(())
    }
}

impl fmt::Display for Leftovers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (named, more) = self.work.split_at(self.work.len().min(NAMED));
        write!(f, "work that is not pushed: {}", named.join(", "))?;
        if more.is_empty() { Ok(()) } else { write!(f, " and {} more", more.len()) }
    }
}

fn is_in_cache(path: &str) -> bool {
    path.split('/').any(|part| CACHES.contains(&part))
}

pub(super) fn borrowed(args: &[String]) -> Vec<&str> {
    args.iter().map(String::as_str).collect()
}
