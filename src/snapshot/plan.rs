//! Works out an undo: each span is reverted in turn, newest first, on top of what is there now.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use git2::{FileMode, MergeFileInput, Repository};
use serde::Serialize;

use super::diff::has_too_many_lines;
use super::tree::{Difference, Entry, Snapshot, differences, lost_sight_of};
use super::{Barrier, SnapshotId, barrier};
use crate::git::GitError;

#[derive(Debug, Default)]
pub struct Plan {
    /// Sorted by path.
    pub changes: Vec<Change>,
    /// Paths edited since in a way that cannot be merged. They are left as they are.
    pub conflicts: Vec<String>,
    /// Paths that a span made ignored, too large or another repository. They stay too.
    pub unseen: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
    #[serde(skip)]
    pub(super) from: Option<Entry>,
    #[serde(skip)]
    pub(super) to: Option<Entry>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Restore,
    Delete,
    Create,
    /// Restored, with edits from outside the spans kept.
    Merge,
}

pub fn plan(
    repository: &Repository,
    dir: &Path,
    spans: &[(SnapshotId, SnapshotId)],
    now: &SnapshotId,
) -> Result<Plan, GitError> {
    let mut histories: BTreeMap<String, Vec<Difference>> = BTreeMap::new();
    let mut plan = Plan::default();
    for span in spans {
        plan.unseen.extend(lost_sight_of(repository, span)?);
        for difference in differences(repository, span)? {
            histories.entry(difference.path.clone()).or_default().push(difference);
        }
    }
    let now = Snapshot::read(repository, now)?;
    for (path, history) in histories {
        let from = now.entry(&path);
        let undone = if now.leaves_out(&path) { None } else { undo(repository, from, &history)? };
        let Some(to) = undone else {
            plan.conflicts.push(path);
            continue;
        };
        let kind = match (from, to) {
            _ if from == to => continue,
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            _ if to == history[0].before => ChangeKind::Restore,
            _ => ChangeKind::Merge,
        };
        plan.changes.push(Change { path, kind, from, to });
    }

    let deleted = deleted(&plan.changes);
    let (free, blocked) = plan.changes.iter().cloned().partition(|it| is_free(dir, it, &deleted));
    plan.changes = free;
    plan.conflicts.extend(Vec::into_iter(blocked).map(|change: Change| change.path));
    plan.conflicts.sort();
    Ok(plan)
}

/// What the file becomes, or `None` for a conflict.
fn undo(
    repository: &Repository,
    mut state: Option<Entry>,
    history: &[Difference],
) -> Result<Option<Option<Entry>>, GitError> {
    if state == history[0].before {
        return Ok(Some(state));
    }
    for &Difference { before, after, .. } in history.iter().rev() {
        state = match (after, state, before) {
            _ if state == after || state == before => before,
            (Some(base), Some(ours), Some(theirs)) => {
                match merge(repository, base, ours, theirs)? {
                    None => return Ok(None),
                    merged => merged,
                }
            }
            _ => return Ok(None),
        };
    }
    Ok(Some(state))
}

fn merge(
    repository: &Repository,
    base: Entry,
    ours: Entry,
    theirs: Entry,
) -> Result<Option<Entry>, GitError> {
    if [base, ours, theirs].iter().any(|entry| entry.mode == FileMode::Link) {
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
    let [base, ours, theirs] = blobs.each_ref().map(|blob| {
        let mut input = MergeFileInput::new();
        input.content(blob.content());
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None)?;
    if !merged.is_automergeable() {
        return Ok(None);
    }
    Ok(Some(Entry { id: repository.blob(merged.content())?, mode }))
}

pub fn deleted(changes: &[Change]) -> HashSet<&str> {
    changes.iter().filter(|it| it.to.is_none()).map(|it| it.path.as_str()).collect()
}

/// Whether nothing stands in the change's way once the `deleted` paths are gone.
pub fn is_free(dir: &Path, change: &Change, deleted: &HashSet<&str>) -> bool {
    match barrier(dir, &change.path) {
        Some(Barrier::Repository(_)) => false,
        Some(Barrier::NoFolder(path)) => change.from.is_none() && deleted.contains(path),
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
