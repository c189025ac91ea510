//! Commits every change in a clone that belongs to one session. Never use it in the user's own
//! folder.

use std::path::{Path, PathBuf};

use super::branch::{Branch, WorkTree};
use super::commit::{as_author, check_idle, commit_tree};
use super::{Committed, Git, GitError, Provenance};
use crate::env::Env;
use crate::files::{self, text};

/// The private files, such as `.env`, are left out even if they are tracked or staged. A file that
/// git cannot stage is an error, after the rest is committed.
pub async fn commit_all(
    clone: &Branch<'_>,
    subject: String,
    provenance: Provenance,
) -> Result<(), GitError> {
    clone.adopt_head().await?;
    let skipped = clone.stage_all().await?;
    let (dir, env) = (clone.dir.to_owned(), clone.env.clone());
    files::off_thread(move || commit_staged(&dir, &subject, &provenance, &env)).await?;
    skipped.map_or(Ok(()), Err)
}

fn commit_staged(
    dir: &Path,
    subject: &str,
    provenance: &Provenance,
    env: &Env,
) -> Result<Committed, GitError> {
    let git = Git::new(dir, env);
    let git_dir = PathBuf::from(git.run(["rev-parse", "--absolute-git-dir"])?);
    let _lock = files::lock(&git_dir.join("gitagent-commit"))?;
    check_idle(&git, &git_dir)?;
    // `diff --quiet` exits with 1 if there is a difference.
    if git.look_up(["diff", "--cached", "--quiet", "--no-ext-diff", "--no-textconv"])?.is_some() {
        return Ok(Committed::Unchanged);
    }
    let (git, signed) = as_author(git, env)?;
    let (parent, tree) = (git.head()?, git.run(["write-tree"])?);
    let message = provenance.message(&text::one_line(subject));
    let id = commit_tree(&git, &tree, parent.as_deref(), signed, &message)?;
    let expected = parent.as_deref().unwrap_or("");
    git.run(["update-ref", "-m", "gitagent: all changes", "HEAD", &id, expected])?;
    Ok(Committed::New(id))
}
