//! Failures of the git program and of libgit2.

use git2::ErrorCode::{InvalidSpec, NotFound};

use crate::protocol::{Error, ErrorKind};

/// Whether a commit failed because git does not track the files, or may not, so that a retry is
/// pointless.
pub fn is_about_untracked_files(error: &Error) -> bool {
    const CAUSES: [&str; 4] = [
        "not a git repository",
        "are ignored by",
        "is outside repository",
        "did not match any files",
    ];
    error.kind == ErrorKind::Blocked || CAUSES.iter().any(|it| error.message.contains(it))
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        let is_absent = matches!(error.code(), NotFound | InvalidSpec);
        if is_absent { ErrorKind::NotFound } else { ErrorKind::Failed }.error(error.message())
    }
}
