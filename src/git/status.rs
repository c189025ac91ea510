//! A short status for the model. It runs no program, so no setting of the repository runs code.

use std::path::{Path, PathBuf};

use git2::{Repository, Status, StatusOptions};

/// In a larger repository the look would delay the first request.
const MAX_TRACKED_FILES: usize = 20_000;

/// Each changed path, after a letter as in `git status --short`. `None` if it is not known.
pub fn short_status(dir: &Path) -> Option<Vec<String>> {
    let repository = Repository::discover(dir).ok()?;
    repository.index().ok().filter(|index| index.len() <= MAX_TRACKED_FILES)?;
    let mut options = StatusOptions::new();
    let changes =
        repository.statuses(Some(options.include_untracked(true).exclude_submodules(true))).ok()?;
    let lines = changes.iter().map(|entry| {
        let letter = match entry.status() {
            status if status.is_conflicted() => 'U',
            status if status.intersects(Status::INDEX_DELETED | Status::WT_DELETED) => 'D',
            status if status.is_index_new() => 'A',
            status if status.is_wt_new() => '?',
            _ => 'M',
        };
        format!("{letter} {}", String::from_utf8_lossy(entry.path_bytes()))
    });
    Some(lines.collect())
}

/// The whole paths of the files in the index of the repository around `dir`.
pub fn tracked_files(dir: &Path) -> Vec<PathBuf> {
    let list = || {
        let repository = Repository::discover(dir).ok()?;
        let (top, index) = (repository.workdir()?, repository.index().ok()?);
        Some(index.iter().map(|it| top.join(&*String::from_utf8_lossy(&it.path))).collect())
    };
    list().unwrap_or_default()
}
