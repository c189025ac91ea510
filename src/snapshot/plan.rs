//! Works out an undo: each file's changes are reverted in turn, newest first, on top of what is
//! there now.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use git2::{FileMode, Repository};

use super::diff::has_too_many_lines;
use super::history::{History, Revision, Step};
use super::objects::Entry;
use super::{Store, disk, objects};
use crate::git;
use crate::protocol::Result;

/// `None` for a file that does not exist.
pub type Content = Option<Vec<u8>>;

/// The changes that undo some steps. Only the paths in `changes` are touched.
#[derive(Debug, Default)]
pub struct Plan {
    /// Sorted by path.
    pub changes: Vec<Change>,
    /// Files that have since been edited in a way that cannot be merged.
    pub conflicts: Vec<String>,
    /// What the steps changed, and what is unknown of that.
    pub history: History,
    /// Each file as it is now, unless it cannot be read.
    current: BTreeMap<String, Option<Entry>>,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
    /// Part of the change happened while a command ran, so somebody else may have made it.
    pub is_by_command: bool,
    pub(super) from: Option<Entry>,
    pub(super) to: Option<Entry>,
}

/// The versions of a regular file, for a caller that undoes its changes in its own way.
pub struct Versions {
    pub current: Content,
    /// Before and after each change, oldest first.
    pub changes: Vec<(Content, Content)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "RewindAction"))]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Restore,
    Delete,
    Create,
    /// Others' edits are kept.
    Merge,
}

impl Store {
    /// Plans the undo of `steps`, which are oldest first, against the folder's current state.
    pub fn plan(&self, steps: &[Step]) -> Result<Plan> {
        let repository = self.lock()?;
        let plan = plan(&repository, &self.dir, History::read(&repository, steps)?)?;
        if !plan.history.lost.is_empty() || plan.history.lost_commands > 0 {
            self.shadow.forget_index()?;
        }
        Ok(plan)
    }

    /// `None` if the file is, or was, anything but a plain one, or if a version cannot be read.
    pub fn versions(&self, plan: &Plan, path: &str) -> Result<Option<Versions>> {
        let is_plain = disk::obstacle(&self.dir, path).is_none() && !self.dir.join(path).is_dir();
        let repository = self.lock()?;
        let content = |entry: Option<Entry>| match entry {
            None => Some(None),
            Some(Entry { mode: FileMode::Link, .. }) => None,
            Some(Entry { id, .. }) => Some(Some(repository.find_blob(id).ok()?.content().to_vec())),
        };
        let read = || {
            let changes = plan.history.files.get(path)?.iter();
            let changes = changes.map(|it| Some((content(it.before)?, content(it.after)?)));
            let changes = changes.collect::<Option<_>>()?;
            Some(Versions { current: content(*plan.current.get(path)?)?, changes })
        };
        Ok(read().filter(|_| is_plain))
    }

    /// Overrides the planned content of a file, for which [`Self::versions`] must have returned a
    /// value.
    pub fn replan(&self, plan: &mut Plan, path: &str, content: &Content) -> Result<()> {
        let from = plan.current[path];
        let mode = from.map_or(FileMode::Blob, |entry| entry.mode);
        let repository = self.lock()?;
        let to = content.as_ref().map(|it| objects::store(&repository, it, mode)).transpose()?;
        plan.conflicts.retain(|other| other != path);
        plan.changes.retain(|change| change.path != path);
        plan.changes.extend(Change::new(path, from, to, &plan.history.files[path]));
        plan.changes.sort_by(|first, second| first.path.cmp(&second.path));
        Ok(())
    }
}

impl Change {
    fn new(
        path: &str,
        from: Option<Entry>,
        to: Option<Entry>,
        revisions: &[Revision],
    ) -> Option<Self> {
        let kind = match (from, to) {
            _ if from == to => return None,
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            _ if to == revisions[0].before => ChangeKind::Restore,
            _ => ChangeKind::Merge,
        };
        let is_by_command = revisions.iter().any(|it| it.is_by_command);
        Some(Self { path: path.to_owned(), kind, is_by_command, from, to })
    }
}

fn plan(repository: &Repository, dir: &Path, history: History) -> Result<Plan> {
    let mut plan = Plan { history, ..Plan::default() };
    for (path, revisions) in &plan.history.files {
        if plan.history.lost.contains(path) {
            continue;
        }
        let Ok(found) = disk::read(dir, path) else {
            plan.conflicts.push(path.clone());
            continue;
        };
        let stored = found.map(|(bytes, mode)| objects::store(repository, &bytes, mode));
        let from = stored.transpose()?;
        plan.current.insert(path.clone(), from);
        match undo(repository, from, revisions) {
            Ok(None) => plan.conflicts.push(path.clone()),
            Ok(Some(to)) if to.is_none_or(|it| repository.find_blob(it.id).is_ok()) => {
                plan.changes.extend(Change::new(path, from, to, revisions));
            }
            _ => drop(plan.history.lost.insert(path.clone())),
        }
    }

    let deleted = deleted(&plan.changes);
    let (free, blocked) = plan.changes.iter().cloned().partition(|it| is_free(dir, it, &deleted));
    plan.changes = free;
    plan.conflicts.extend(Vec::into_iter(blocked).map(|change: Change| change.path));
    plan.conflicts.sort();
    Ok(plan)
}

/// The file's state after the undo, or `None` for a conflict.
fn undo(
    repository: &Repository,
    mut state: Option<Entry>,
    history: &[Revision],
) -> Result<Option<Option<Entry>>> {
    if state == history[0].before {
        return Ok(Some(state));
    }
    for &Revision { before, after, .. } in history.iter().rev() {
        state = match (after, state, before) {
            _ if state == after || state == before => before,
            (Some(base), Some(ours), Some(theirs)) => {
                match merge(repository, [base, ours, theirs])? {
                    None => return Ok(None),
                    merged => merged,
                }
            }
            _ => return Ok(None),
        };
    }
    Ok(Some(state))
}

fn merge(repository: &Repository, sides: [Entry; 3]) -> Result<Option<Entry>> {
    let [base, ours, theirs] = sides;
    if sides.iter().any(|entry| entry.mode == FileMode::Link) {
        return Ok(None);
    }
    let mode = if ours.mode == base.mode { theirs.mode } else { ours.mode };
    if ours.id == base.id || theirs.id == base.id {
        return Ok(Some(Entry { id: if ours.id == base.id { theirs.id } else { ours.id }, mode }));
    }
    let blob = |entry: Entry| repository.find_blob(entry.id);
    let blobs = [blob(base)?, blob(ours)?, blob(theirs)?];
    if blobs.iter().any(|blob| blob.content().contains(&0) || has_too_many_lines(blob.content())) {
        return Ok(None);
    }
    let merged = git::merge_texts(blobs.each_ref().map(|blob| blob.content()))?;
    merged.map(|bytes| objects::store(repository, &bytes, mode)).transpose()
}

pub fn deleted(changes: &[Change]) -> HashSet<&str> {
    changes.iter().filter(|it| it.to.is_none()).map(|it| it.path.as_str()).collect()
}

/// Whether the change's path is unobstructed once the `deleted` paths are gone.
pub fn is_free(dir: &Path, change: &Change, deleted: &HashSet<&str>) -> bool {
    match disk::obstacle(dir, &change.path) {
        Some(path) => change.from.is_none() && deleted.contains(path),
        None => change.from.is_some() || is_vacated(dir, &change.path, deleted),
    }
}

fn is_vacated(dir: &Path, path: &str, deleted: &HashSet<&str>) -> bool {
    let place = dir.join(path);
    match place.symlink_metadata() {
        Err(error) => crate::files::is_absent(&error),
        Ok(found) if !found.is_dir() => deleted.contains(path),
        Ok(_) => fs::read_dir(place).is_ok_and(|mut entries| {
            entries.all(|entry| {
                let name = entry.ok().and_then(|entry| entry.file_name().into_string().ok());
                name.is_some_and(|name| is_vacated(dir, &format!("{path}/{name}"), deleted))
            })
        }),
    }
}
