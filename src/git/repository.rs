//! Finds or creates a repository.

use std::path::Path;

use super::{Git, GitError};
use crate::env::Env;

pub fn is_in_repository(dir: &Path) -> bool {
    !git2::Repository::discover(dir).is_err_and(|error| error.code() == git2::ErrorCode::NotFound)
}

pub fn init(dir: &Path, env: &Env) -> Result<(), GitError> {
    Git::new(dir, env).run(["init", "--quiet"]).map(drop)
}
