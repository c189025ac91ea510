//! Reads from a journal what the session's calls did to files.

use std::collections::{BTreeMap, HashSet};

use super::stores;
use crate::env::Env;
use crate::folders::Folders;
use crate::journal::{Entry, Log, Root};
use crate::protocol::Result;
use crate::snapshot::{Command, SnapshotId, Step, Store};

#[derive(Default)]
pub struct Steps {
    /// Oldest first.
    pub recorded: Vec<Step>,
    /// The files that an edit changed with no record, each with the cause.
    pub unrecorded: BTreeMap<String, String>,
    /// A snapshot could not be taken before or after a command.
    pub lacks_snapshot: bool,
    /// Journals before version 3 have snapshots around whole prompts, not around commands.
    pub has_whole_prompts: bool,
}

impl Steps {
    /// `wanted` has the ids of the entries that count. `ending` is from [`end_cut_off`].
    pub fn read(log: &Log, root: Root, wanted: &HashSet<u64>, ending: Option<&Entry>) -> Self {
        let mut steps = Self::default();
        // The wanted command that has no end yet, and how many steps came before it.
        let mut open: Option<(&SnapshotId, usize)> = None;
        let entries = log.lines().iter().map(|line| (wanted.contains(&line.id), &line.entry));
        for (is_wanted, entry) in entries.chain(ending.map(|entry| (false, entry))) {
            match entry {
                Entry::Changed { root: other, .. } if *other != root => {}
                Entry::Before { .. } | Entry::After { .. } if root != Root::Workspace => {}
                Entry::Before { snapshot: None, .. } => steps.lacks_snapshot |= is_wanted,
                Entry::Before { snapshot: Some(snapshot), watch } => {
                    // Its own end was lost, so anyone may have made the changes up to here.
                    if let Some(start) = open.take() {
                        steps.add_command(start, snapshot, &[], Some(&[]));
                    }
                    open = is_wanted.then_some((snapshot, steps.recorded.len()));
                    steps.has_whole_prompts |= is_wanted && watch.is_none();
                }
                Entry::After { snapshot, late, edits, own } => {
                    if let Some(start) = open.take() {
                        steps.add_command(start, snapshot, edits, late.then_some(own.as_slice()));
                    }
                }
                Entry::Changed { paths, record: Some(record), .. } if is_wanted => {
                    let (record, paths) = (record.clone(), paths.clone());
                    steps.recorded.push(Step::Edit { record, paths });
                }
                Entry::Changed { paths, cause, .. } if is_wanted => {
                    let cause = cause.clone().unwrap_or_default();
                    steps.unrecorded.extend(paths.iter().map(|it| (it.clone(), cause.clone())));
                }
                Entry::Unchanged { record } if is_wanted => {
                    steps.take_edit(0, record);
                }
                _ => {}
            }
        }
        steps.lacks_snapshot |= open.is_some();
        steps
    }

    /// The session's own edits that came while the command ran become part of it.
    fn add_command(
        &mut self,
        (before, earlier_steps): (&SnapshotId, usize),
        after: &SnapshotId,
        edits: &[SnapshotId],
        only: Option<&[String]>,
    ) {
        let edits =
            edits.iter().map(|id| (id.clone(), self.take_edit(earlier_steps, id))).collect();
        let only = only.map(|paths| paths.iter().cloned().collect());
        let command = Command { before: before.clone(), after: after.clone(), edits, only };
        self.recorded.push(Step::Command(command));
    }

    /// Removes the last edit with this record, unless it is among the first `skipped` steps.
    fn take_edit(&mut self, skipped: usize, id: &SnapshotId) -> bool {
        let is_it = |step: &Step| matches!(step, Step::Edit { record, .. } if record == id);
        let found = self.recorded.iter().rposition(is_it).filter(|index| *index >= skipped);
        found.map(|index| self.recorded.remove(index)).is_some()
    }
}

/// The entry that ends the last command, if the session died while that ran. Blocks.
pub fn end_cut_off(log: &Log, store: &Store) -> Result<Option<Entry>> {
    let mut entries = log.lines().iter().rev().map(|line| &line.entry);
    let last = entries
        .find(|it| matches!(it, Entry::Before { snapshot: Some(_), .. } | Entry::After { .. }));
    let Some(Entry::Before { snapshot: Some(before), watch }) = last else { return Ok(None) };
    let session = &log.header()?.session;
    let ended = store.end_cut_off(session, before, watch.as_deref())?;
    let snapshot = ended.taken.id;
    Ok(Some(Entry::After { snapshot, late: true, edits: ended.edits, own: ended.own }))
}

/// Each file of its workspace that a session changed, as it was before the first change. `None` is
/// a file that did not exist. One larger than `limit` is left out. Blocks.
pub fn files_before(
    log: &Log,
    folders: &Folders,
    limit: usize,
    env: &Env,
) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
    let wanted = log.current().map(|line| line.id).collect();
    let steps = Steps::read(log, Root::Workspace, &wanted, None).recorded;
    if steps.is_empty() {
        return Ok(BTreeMap::new());
    }
    stores::of_workspace(folders, log.header()?.workspace.as_deref(), env)
        .files_before(&steps, limit)
}
