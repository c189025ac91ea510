//! Failures of the git program and of libgit2.

use std::io;

use crate::protocol::{Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git could not be started ({0}); install it and put it on PATH")]
    NotInstalled(io::Error),
    #[error("{0}")]
    Failed(String),
    #[error("{}", .0.message())]
    Read(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl GitError {
    /// Whether a ref or revision does not exist.
    pub fn is_not_found(&self) -> bool {
        use git2::ErrorCode::{InvalidSpec, NotFound};
        matches!(self, Self::Read(error) if matches!(error.code(), NotFound | InvalidSpec))
    }

    /// Whether a commit failed because git does not track the files, so that a retry is pointless.
    pub fn is_about_untracked_files(&self) -> bool {
        const CAUSES: [&str; 5] = [
            "not a git repository",
            "are ignored by",
            "is outside repository",
            "did not match any files",
            "is never committed",
        ];
        matches!(self, Self::Failed(cause) if CAUSES.iter().any(|it| cause.contains(it)))
    }
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        let kind = if error.is_not_found() { ErrorKind::NotFound } else { ErrorKind::Failed };
        kind.error(error.to_string())
    }
}
