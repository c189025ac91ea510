//! Where an agent's files come from: its folder, or a commit of it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Source;
use crate::env::Env;
use crate::files::{StateDir, text};
use crate::git::{self, Revision};
use crate::protocol::{Error, ErrorKind, Result, bail};

/// A commit that the agent is loaded from.
#[derive(Debug, Clone)]
pub struct Version {
    pub commit: String,
    /// A copy of the agent's folder as that commit has it.
    pub dir: PathBuf,
    /// The copy stays for as long as this is open.
    _lease: Arc<File>,
}

impl Version {
    pub fn short(&self) -> &str {
        text::head(&self.commit, 7)
    }
}

impl Source {
    /// The agent in `dir`, or as the commit `name` has it. A commit's files are copied to the
    /// cache, since scripts cannot run from git's objects.
    pub fn open(
        dir: &Path,
        state: &StateDir,
        name: Option<&str>,
        env: &Env,
    ) -> Result<(Self, Option<Version>)> {
        let Some(name) = name.map(str::trim) else { return Ok((Self::Folder(dir.into()), None)) };
        let shown = dir.display();
        if !git::is_in_repository(dir) {
            bail!("There is no version {name:?}: {shown} is not in a git repository");
        }
        let unreadable = |cause: Error| format!("The version {name:?} cannot be read: {cause}");
        let revision = Revision::open(dir, name).map_err(|error| {
            if error.kind == ErrorKind::NotFound {
                format!(
                    "There is no commit, branch or tag {name:?} in {shown}. `git log --oneline \
                     --all` lists them, and `git fetch` gets the remote's."
                )
            } else {
                unreadable(error)
            }
        })?;
        revision.fetch_missing(dir, env).map_err(unreadable)?;
        let source = Self::Commit(revision.clone());
        if source.find_yaml("agent").map_err(|problem| format!("{name}: {problem}"))?.is_none() {
            bail!(
                "The version {name:?} has no agent.yaml in {shown}. `git log -- agent.yaml` shows \
                 when it was added."
            );
        }
        let state = state.ensure().map_err(|error| unreadable(error.into()))?;
        let (dir, lease) = revision.export(state).map_err(unreadable)?;
        Ok((source, Some(Version { commit: revision.id(), dir, _lease: Arc::new(lease) })))
    }

    /// Whether this is a commit, and `path` leads out of its repository.
    pub fn is_outside_repository(&self, path: &str) -> bool {
        matches!(self, Self::Commit(revision) if !revision.contains(path))
    }
}
