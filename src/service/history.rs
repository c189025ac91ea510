//! The history of what the agent is: its personality, rules, skills and other parts. Its memory has
//! a history of its own, and the files that it works on are the project's.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{MemoryOrigin, Service};
use crate::env::may_hold_secrets;
use crate::files::{self, os};
use crate::git::{self, CommittedFile, LoggedCommit, Provenance};
use crate::protocol::{ErrorContext, ErrorKind, FileChange, Result, SessionId, bail};
use crate::tools;

const PARTS: [&str; 15] = [
    "agent.yaml",
    "agent.yml",
    "SOUL.md",
    "RULES.md",
    "DUTIES.md",
    "agents",
    "compliance",
    "config",
    "examples",
    "hooks",
    "knowledge",
    "schedules",
    "skills",
    "tools",
    "workflows",
];
const MAX_FILE_BYTES: u64 = 32 << 20;
/// How many files of one change get their lines shown.
const MAX_SHOWN_FILES: usize = 100;

/// A commit that changed the agent.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AgentChange {
    #[serde(flatten)]
    pub origin: MemoryOrigin,
    /// The agent's own files among those that it changed.
    pub paths: Vec<String>,
}

/// The session that made a change.
#[derive(Deserialize)]
pub struct Author {
    session: SessionId,
    model: String,
}

impl Service {
    /// Newest first.
    pub fn history(&self, limit: usize) -> Result<Vec<AgentChange>> {
        self.check_folder()?;
        let commits = git::log(&self.folders.home.dir, "HEAD", &PARTS, limit, &self.env)?;
        let change = |(commit, paths)| AgentChange { origin: self.origin(&commit), paths };
        Ok(commits.into_iter().map(change).collect())
    }

    /// The agent's own files that differ from its last commit.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        self.check_folder()?;
        let mut paths = git::uncommitted(&self.folders.home.dir, &PARTS)?;
        paths.retain(|path| !may_hold_secrets(path));
        Ok(paths)
    }

    /// What a commit did to the agent's files, or with `None` what is not committed yet.
    pub fn changes(&self, commit: Option<&str>) -> Result<Vec<FileChange>> {
        let (dir, secrets) = (&self.folders.home.dir, self.env.secrets());
        let (paths, before) = match commit {
            Some(commit) => (self.find_change(commit)?.1, format!("{commit}^")),
            None => (self.uncommitted()?, "HEAD".into()),
        };
        let at = |commit: &str, path: &str| self.file_at(commit, path).map(|it| Some(it?.bytes));
        let versions = |path: &str| -> Result<_> {
            let new = match commit {
                Some(commit) => at(commit, path)?,
                None => files::read(&plain_file(dir, path)?, MAX_FILE_BYTES)?,
            };
            Ok((at(&before, path)?, new))
        };
        let changes = paths.into_iter().enumerate().map(|(index, path)| {
            let is_shown = index < MAX_SHOWN_FILES && !may_hold_secrets(&path);
            let versions = is_shown.then(|| versions(&path).ok()).flatten();
            let is_new = versions.as_ref().is_some_and(|(old, _)| old.is_none());
            let hunks = versions.and_then(|(old, new)| {
                tools::hunks(&old.unwrap_or_default(), &new.unwrap_or_default(), &secrets)
            });
            FileChange { path, is_new, hunks }
        });
        Ok(changes.collect())
    }

    /// Commits the changes in and under `paths` that are to the agent's own files or its `memory/`,
    /// and nothing else. Gives the files.
    pub fn commit(
        &self,
        paths: &[String],
        subject: &str,
        by: Option<Author>,
    ) -> Result<Vec<String>> {
        let (dir, secrets) = (self.editable_dir()?, self.env.secrets());
        let mut changed = git::uncommitted(dir, &[&PARTS[..], &["memory"]].concat())?;
        changed.retain(|it| {
            paths.iter().any(|path| Path::new(it).starts_with(path)) && !may_hold_secrets(it)
        });
        for path in &changed {
            let new = files::read(&dir.join(path), MAX_FILE_BYTES).context(path)?;
            let old = self.file_at("HEAD", path).ok().flatten().map(|it| it.bytes);
            let text = String::from_utf8_lossy(new.as_deref().unwrap_or_default());
            if let Some(found) = secrets.find_added(&text, &old.unwrap_or_default()) {
                bail!(Blocked, "{path} holds {found}. Remove it");
            }
        }
        if !changed.is_empty() {
            let provenance = by.map_or_else(Provenance::by_hand, |Author { session, model }| {
                Provenance { session, model, turn: 0 }
            });
            let paths: Vec<_> = changed.iter().map(String::as_str).collect();
            let committed = git::commit(dir, &paths, &self.mask(subject), &provenance, &self.env)?;
            committed.warning().into_iter().for_each(|warning| (self.warn)(&warning));
        }
        Ok(changed)
    }

    /// Takes a commit's changes to the agent's files back, by a new commit. Later changes stay. If
    /// one of them is in the way, nothing is changed.
    pub fn revert(&self, commit: &str) -> Result<Vec<String>> {
        let dir = self.editable_dir()?;
        let (LoggedCommit { subject, .. }, paths) = self.find_change(commit)?;
        if let Some(path) = self.uncommitted()?.into_iter().find(|it| paths.contains(it)) {
            bail!(Conflict, "{path} has changes that are not committed. Commit them first.");
        }
        let mut planned = Vec::new();
        for path in paths.iter().filter(|path| !may_hold_secrets(path)) {
            let file = plain_file(dir, path)?;
            let current = files::read(&file, MAX_FILE_BYTES).context(path)?;
            let [after, before] = [commit, &format!("{commit}^")].map(|it| self.file_at(it, path));
            let reverted = reverted(before?, after?, current).ok_or_else(|| {
                let cause = "was changed again in the same place. Revert that first, or edit it.";
                ErrorKind::Conflict.error(format!("{path} {cause}"))
            })?;
            if reverted.is_none() && matches!(path.as_str(), "agent.yaml" | "agent.yml") {
                bail!(Conflict, "That commit made the agent. Without {path} it could not run.");
            }
            planned.push((path, file, reverted));
        }
        for (path, file, reverted) in planned {
            write(&file, reverted).map_err(|error| files::describe(&error, path))?;
        }
        let committed = self.commit(&paths, &format!("Revert \"{subject}\""), None);
        let committed = committed.context("The files are reverted, but not committed")?;
        if committed.is_empty() {
            bail!(Conflict, "That change has been taken back already.");
        }
        Ok(committed)
    }

    fn find_change(&self, commit: &str) -> Result<(LoggedCommit, Vec<String>)> {
        let found = git::log(&self.folders.home.dir, commit, &PARTS, 1, &self.env).ok();
        let found = found.into_iter().flatten().find(|(it, _)| it.commit == commit);
        let absent = || format!("No commit with the whole id \"{commit}\" changed the agent.");
        found.ok_or_else(absent).kind(ErrorKind::NotFound)
    }

    fn file_at(&self, commit: &str, path: &str) -> Result<Option<CommittedFile>> {
        git::file_at(&self.folders.home.dir, commit, path, MAX_FILE_BYTES, &self.env).context(path)
    }
}

/// A link could lead to any file of the machine.
fn plain_file(dir: &Path, path: &str) -> Result<std::path::PathBuf> {
    let file = files::real_path(dir).join(path);
    if files::real_path(&file) != file || file.is_symlink() {
        bail!(Conflict, "{path} is behind a link.");
    }
    Ok(file)
}

/// The file without the change from `before` to `after`. `None` if a later change is in the way.
fn reverted(
    before: Option<CommittedFile>,
    after: Option<CommittedFile>,
    current: Option<Vec<u8>>,
) -> Option<Option<CommittedFile>> {
    let is_current =
        |file: &Option<CommittedFile>| file.as_ref().map(|it| &it.bytes) == current.as_ref();
    if is_current(&after) || is_current(&before) {
        return Some(before);
    }
    let (before, after, current) = (before?, after?, current?);
    let bytes = git::merge_texts([&after.bytes, &current, &before.bytes]).ok()??;
    Some(Some(CommittedFile { bytes, is_executable: before.is_executable }))
}

fn write(file: &Path, content: Option<CommittedFile>) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let Some(CommittedFile { bytes, is_executable }) = content else {
        files::if_present(fs::remove_file(file))?;
        // Only an empty folder goes, as in a checkout.
        fs::remove_dir(folder).ok();
        return Ok(());
    };
    fs::create_dir_all(folder)?;
    files::replace(file, &bytes)?;
    if is_executable { os::set_mode(&files::open(file)?, 0o755) } else { Ok(()) }
}
