//! The check before every push: no outgoing commit may contain a private file or a known secret. It
//! uses only plumbing commands, whose output does not depend on settings. It blocks.

use std::collections::BTreeSet;
use std::path::Path;

use super::private::is_private_change;
use crate::env::{Env, Secrets};
use crate::git::Git;
use crate::protocol::{Error, ErrorKind, Result};

/// This many ids fit in a pipe's buffer, so writing them to git cannot deadlock with its output.
const BATCH: usize = 60;
/// A batch of objects that is larger than this is read one object at a time.
const BATCH_BYTES: u64 = 32 << 20;

pub(super) struct PushGuard<'a> {
    git: Git<'a>,
    branch: &'a str,
    secrets: &'a Secrets,
}

impl<'a> PushGuard<'a> {
    pub fn new(git_dir: &Path, branch: &'a str, secrets: &'a Secrets, env: &'a Env) -> Self {
        // A push sends the real objects, so ignore the substitutes from `git replace`.
        let git = Git::new(git_dir, env).with("GIT_DIR", ".").with("GIT_NO_REPLACE_OBJECTS", "1");
        Self { git, branch, secrets }
    }

    pub fn check(&self) -> Result<()> {
        self.check_private_files()?;
        self.check_secrets()
    }

    /// No path is given, so that git also lists merges and side branches with no net change.
    fn unpushed(&self, option: &str) -> Result<String> {
        self.git.run(["rev-list", option, self.branch, "--not", "--remotes=origin", "--"])
    }

    fn check_private_files(&self) -> Result<()> {
        let commits = self.unpushed("--reverse")?;
        // For a merge, `-c` lists the files that differ from all of its parents.
        let diff = ["diff-tree", "--stdin", "-r", "-c", "--root", "--name-status", "-z"];
        for batch in commits.lines().collect::<Vec<_>>().chunks(BATCH) {
            let listing = self.git.feed(diff, &lines(batch))?;
            let (mut fields, mut commit) = (listing.split_terminator('\0'), "");
            while let Some(field) = fields.next() {
                if batch.contains(&field) {
                    commit = short(field);
                } else if let Some(path) = fields.next().filter(|it| is_private_change(field, it)) {
                    return Err(refusal(format!(
                        "commit {commit} holds a .env or .gitagent/ file ({path}), which is never pushed"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Searches file contents, file names and commit messages for secrets.
    fn check_secrets(&self) -> Result<()> {
        let listing = self.unpushed("--objects")?;
        let objects: Vec<_> =
            listing.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
        let mut published = None;
        for batch in objects.chunks(BATCH) {
            let ids: Vec<_> = batch.iter().map(|(id, _)| *id).collect();
            let found = self.secrets_in(&ids)?;
            if found.is_empty() {
                continue;
            }
            let published = match &mut published {
                Some(published) => published,
                unknown => unknown.insert(self.published_secrets()?),
            };
            if found.is_subset(published) {
                continue;
            }
            for &(id, path) in batch {
                if let Some(name) = self.secrets_in(&[id])?.difference(published).next() {
                    let place = if path.is_empty() { short(id) } else { path };
                    return Err(refusal(format!("{place} holds the value of the secret {name}")));
                }
            }
        }
        Ok(())
    }

    /// The secrets in the commits that the branch starts from. These are allowed because the remote
    /// already has them. An example is a sample password copied from `.env.example`.
    fn published_secrets(&self) -> Result<BTreeSet<String>> {
        let mut published = BTreeSet::new();
        for start in self.unpushed("--boundary")?.lines().filter_map(|it| it.strip_prefix('-')) {
            let listing = self.git.run(["rev-list", "--objects", "--no-walk", start, "--"])?;
            let ids: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
            for batch in ids.chunks(BATCH) {
                published.extend(self.secrets_in(batch)?);
            }
        }
        Ok(published)
    }

    /// The names of the secrets that these objects hold.
    fn secrets_in(&self, ids: &[&str]) -> Result<BTreeSet<String>> {
        let sizes = self.git.feed(["cat-file", "--batch-check=%(objectsize)"], &lines(ids))?;
        let bytes: u64 = sizes.lines().filter_map(|size| size.parse::<u64>().ok()).sum();
        let mut names = BTreeSet::new();
        for part in ids.chunks(if bytes > BATCH_BYTES { 1 } else { BATCH }) {
            let text = self.git.feed(["cat-file", "--batch"], &lines(part))?;
            // Text that already looks like a mask must not be mistaken for a secret.
            let text = text.replace("[masked:", "[masked ");
            let masked = self.secrets.mask(&text);
            let found = masked.split("[masked:").skip(1).filter_map(|rest| rest.split(']').next());
            names.extend(found.map(str::to_owned));
        }
        Ok(names)
    }
}

fn refusal(leak: String) -> Error {
    ErrorKind::Blocked.error(format!("{leak}. Take it out of the branch's history before any push"))
}

fn lines(ids: &[&str]) -> String {
    ids.join("\n") + "\n"
}

fn short(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}
