//! Commits every change of a clone that a session has to itself. Never for the user's own folder.

use std::path::{Path, PathBuf};

use super::branch::with_private_paths;
use super::commit::{as_author, check_idle, commit_tree};
use super::{Committed, Git, GitError, Provenance};
use crate::env::Env;
use crate::files::{self, text};

/// The private files, such as `.env`, are left out even if they are tracked or staged.
pub fn commit_all(
    dir: &Path,
    subject: &str,
    provenance: &Provenance,
    env: &Env,
) -> Result<Committed, GitError> {
    let git = Git::new(dir, env).with("GIT_LITERAL_PATHSPECS", "0");
    let git_dir = PathBuf::from(git.run(["rev-parse", "--absolute-git-dir"])?);
    let _lock = files::lock(&git_dir.join("gitagent-commit"))?;
    check_idle(&git_dir)?;
    git.run(with_private_paths(&["add", "--all", "--", "."], "exclude,"))?;
    git.run(with_private_paths(&["reset", "--quiet", "--"], ""))?;
    // It exits with 1 if there is a difference.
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
