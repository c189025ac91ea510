//! `.gitagent/uncommitted.json`: what the agent saved and git could not commit yet.
//!
//! `git rebase --abort`, `stash`, `checkout` and `reset --hard` erase uncommitted changes. Each
//! change is kept here until it is committed, so that it can be restored.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::delta::Delta;
use super::{Forgotten, MAX_BYTES, forgotten};
use crate::env::{Env, is_dotenv};
use crate::files::text::{self, Style};
use crate::files::{self, StateDir};
use crate::folders::AgentHome;
use crate::git::{self, Provenance};
use crate::protocol::{ErrorKind, Result};

const FILE: &str = "uncommitted.json";
const VERSION: u32 = 1;

/// Read and changed under the memory's lock.
#[derive(Serialize, Deserialize)]
pub(super) struct Uncommitted {
    version: u32,
    /// Oldest first.
    pub changes: Vec<Change>,
}

/// The content of one future commit.
#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    pub subject: String,
    pub provenance: Provenance,
    /// HEAD and the Unix time when the commit first failed. `None` until then.
    pub failed_at: Option<(Option<String>, i64)>,
    pub edits: BTreeMap<String, Edit>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Edit {
    Lines(Delta),
    /// The whole file, in base64.
    File(String),
    /// The file or folder was deleted.
    Absent,
}

impl Edit {
    /// The file as it is now.
    pub fn of_file(dir: &Path, path: &str) -> Result<Self> {
        let bytes = files::read(&dir.join(path), MAX_BYTES);
        let bytes = bytes.map_err(|error| files::describe(&error, path))?;
        Ok(bytes.map_or(Self::Absent, |bytes| Self::File(BASE64_STANDARD.encode(bytes))))
    }

    pub fn delta(&self) -> Option<&Delta> {
        match self {
            Self::Lines(delta) => Some(delta),
            _ => None,
        }
    }
}

impl Uncommitted {
    pub fn exists(state: &StateDir) -> bool {
        state.join(FILE).exists()
    }

    pub fn read(state: &StateDir) -> Result<Self> {
        let shown = state.show(FILE);
        let bytes = files::read(&state.join(FILE), u64::MAX - 1);
        let Some(bytes) = bytes.map_err(|error| files::describe(&error, &shown))? else {
            return Ok(Self { version: VERSION, changes: Vec::new() });
        };
        let cause = match serde_json::from_slice::<Self>(&bytes) {
            Ok(read) if read.version == VERSION => return Ok(read),
            Ok(_) => "a newer Gitagent wrote it".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(ErrorKind::Storage.error(format!(
            "{shown} cannot be read ({cause}). It holds saved changes that are not committed. \
             Check that the agent's files have them, and then delete it."
        )))
    }

    pub fn write(&self, state: &StateDir) -> Result<()> {
        let write = || {
            if self.changes.is_empty() {
                return files::if_present(fs::remove_file(state.join(FILE))).map(drop);
            }
            state.ensure()?;
            files::replace(&state.join(FILE), &serde_json::to_vec(self)?)
        };
        write().map_err(|error: io::Error| files::describe(&error, &state.show(FILE)).into())
    }

    pub fn push(&mut self, subject: &str, provenance: Provenance, edits: BTreeMap<String, Edit>) {
        self.changes.push(Change { subject: subject.into(), provenance, failed_at: None, edits });
    }

    /// Notes HEAD and the time for the changes that fail to commit for the first time.
    pub fn mark_failed(&mut self, dir: &Path, env: &Env) {
        for change in self.changes.iter_mut().filter(|it| it.failed_at.is_none()) {
            change.failed_at = Some((git::head(dir, env), jiff::Timestamp::now().as_second()));
        }
    }

    /// Each path's edits, oldest first.
    pub fn by_path(&self) -> BTreeMap<&str, Vec<(&Change, &Edit)>> {
        let mut paths: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for change in &self.changes {
            for (path, edit) in &change.edits {
                paths.entry(path.as_str()).or_default().push((change, edit));
            }
        }
        paths
    }

    /// Drops the forgotten entries, and the subjects that may repeat them.
    pub fn forget(&mut self, forgotten: &Forgotten) {
        for change in &mut self.changes {
            for edit in change.edits.values_mut() {
                if let Edit::Lines(delta) = edit
                    && delta.forget(forgotten)
                {
                    change.subject = super::DEFAULT_SUBJECT.into();
                }
            }
        }
    }

    /// Reapplies the changes that are missing from the files. Returns whether there were any.
    pub fn restore(&self, home: &AgentHome, env: &Env, warn: &dyn Fn(&str)) -> Result<bool> {
        let (dir, state) = (&home.learning, &home.state);
        let mut has_restored = false;
        let mut paths: Vec<_> = self.by_path().into_iter().collect();
        // Restore the tombstones first, since they decide which lines the other files may contain.
        paths.sort_by_key(|(path, _)| *path != forgotten::PATH);
        for (path, edits) in paths {
            let Some(file) = plain_file(dir, path) else { continue };
            let target = Target { dir, state, env, warn, path, file, edits };
            if target.restore().map_err(|error| files::describe(&error, path))? {
                has_restored = true;
                warn(&format!(
                    "{path} had lost changes that the agent saved and git had not committed yet. \
                     They are back."
                ));
            }
        }
        Ok(has_restored)
    }
}

/// `None` unless Gitagent could have saved to this path. The list is not trusted: a cloned
/// repository can supply one, and a sandboxed command can replace a saved file with a symlink.
fn plain_file(dir: &Path, path: &str) -> Option<PathBuf> {
    let file = files::real_path(dir).join(super::layers::inside(path).ok()?);
    (files::real_path(&file) == file && !file.is_symlink() && !is_dotenv(&file)).then_some(file)
}

/// One file, with all of its uncommitted edits.
struct Target<'a> {
    dir: &'a Path,
    state: &'a StateDir,
    env: &'a Env,
    warn: &'a dyn Fn(&str),
    path: &'a str,
    file: PathBuf,
    edits: Vec<(&'a Change, &'a Edit)>,
}

impl Target<'_> {
    /// Returns whether the file was written.
    fn restore(&self) -> io::Result<bool> {
        let Some((_, last @ (Edit::Lines(_) | Edit::File(_)))) = self.edits.last() else {
            return Ok(false);
        };
        loop {
            let old = files::read(&self.file, MAX_BYTES)?;
            let new = match last {
                Edit::File(encoded) => self.whole(old.as_deref(), encoded)?,
                _ => self.lines(old.as_deref().unwrap_or_default())?,
            };
            let Some(new) = new else { return Ok(false) };
            fs::create_dir_all(self.file.parent().unwrap_or(self.dir))?;
            let is_written = match &old {
                Some(old) => files::replace_unchanged(&self.file, Some(old), &new)?,
                None => files::create(&self.file, &new)?,
            };
            if is_written {
                return Ok(true);
            }
        }
    }

    /// The file's new bytes, if it lacks some of the edits.
    fn lines(&self, bytes: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let current = text::decode(bytes);
        let deltas: Vec<_> = self.edits.iter().filter_map(|(_, edit)| edit.delta()).collect();
        let mut new = current.text.clone();
        if !Delta::are_applied(&deltas, &new) {
            // Skip edits that the user has since committed by hand. They may have changed them on
            // purpose.
            let versions = self.committed_since();
            let is_committed =
                |count: &usize| versions.iter().any(|it| Delta::are_applied(&deltas[..*count], it));
            let committed = (1..=deltas.len()).rev().find(is_committed).unwrap_or(0);
            if !Delta::are_applied(&deltas[committed..], &new) {
                new = deltas[committed..].iter().fold(new, |text, delta| delta.apply(&text));
            }
        }
        let new = Forgotten::read_folder(self.dir)?.strip(&new).into_owned();
        if new == current.text {
            return Ok(None);
        }
        if current.lossy {
            return Err(io::Error::other("the file is not UTF-8"));
        }
        Ok(Some(Style::of(bytes).apply(&new).into_owned().into_bytes()))
    }

    /// The versions of the file that have been committed since its first edit failed to commit.
    fn committed_since(&self) -> Vec<String> {
        let Self { dir, env, path, .. } = self;
        let Some((head, time)) = &self.edits[0].0.failed_at else { return Vec::new() };
        // If git fails, reapply the edits. An extra line is better than a lost one.
        let commits = git::commits_since(dir, path, head.as_deref(), *time, env);
        let commits = commits.unwrap_or_default().into_iter();
        commits.filter_map(|commit| git::committed_text(dir, &commit, path, env)).collect()
    }

    /// Returns the saved bytes if the file is absent or matches a committed version. Any other
    /// content is somebody's work, so it is kept, and they are copied to the state folder instead.
    fn whole(&self, current: Option<&[u8]>, encoded: &str) -> io::Result<Option<Vec<u8>>> {
        let Self { dir, env, warn, path, .. } = self;
        let saved = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
        let Some(current) = current else { return Ok(Some(saved)) };
        if current == saved {
            return Ok(None);
        }
        let current = text::decode(current).text;
        let is_as_committed = self.edits.iter().any(|(change, _)| {
            let head = change.failed_at.as_ref().map_or(Some("HEAD"), |(head, _)| head.as_deref());
            let committed = head.and_then(|head| git::committed_text(dir, head, path, env));
            committed.is_some_and(|it| it.trim_end() == current.trim_end())
        });
        if is_as_committed {
            return Ok(Some(saved));
        }
        let name = format!("set-aside/{:08x}/{path}", crc32fast::hash(&saved));
        let copy = self.state.ensure()?.join(&name);
        fs::create_dir_all(copy.parent().unwrap_or(dir))?;
        if files::create(&copy, &saved)? {
            warn(&format!(
                "{path} has changed since the agent saved it, and stays as it is. The agent's \
                 version is in {}.",
                self.state.show(&name)
            ));
        }
        Ok(None)
    }
}
