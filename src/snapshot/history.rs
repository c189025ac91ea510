//! Groups the changes of a session's calls by file.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use git2::Repository;

use super::objects::Entry;
use super::tree::{self, Difference, differences};
use super::{SnapshotId, edit};
use crate::protocol::Result;

/// A call that may have changed files.
#[derive(Debug, Clone)]
pub enum Step {
    /// `paths` names the files if the record turns out to be damaged.
    Edit {
        record: SnapshotId,
        paths: Vec<String>,
    },
    Command(Command),
}

#[derive(Debug, Clone)]
pub struct Command {
    pub before: SnapshotId,
    pub after: SnapshotId,
    /// The edits that were made while it ran, oldest first, and whether each is the session's own.
    pub edits: Vec<(SnapshotId, bool)>,
    /// Set if `after` was taken late. Only these files are known to have changed while the command
    /// ran.
    pub only: Option<HashSet<String>>,
}

/// One change of one file. `None` is an absent file.
#[derive(Debug, Clone, Copy)]
pub struct Revision {
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    pub is_by_command: bool,
}

#[derive(Debug, Default)]
pub struct History {
    /// Each file's changes, oldest first. Others may have changed it between any two.
    pub(super) files: BTreeMap<String, Vec<Revision>>,
    /// Paths that a command took out of snapshots, by making them ignored, too large or a nested
    /// repository.
    pub unseen: BTreeSet<String>,
    /// Files that may have changed only after a command was interrupted, each with the snapshot
    /// from before the command.
    pub unsure: BTreeMap<String, SnapshotId>,
    /// Files whose record or stored copy is damaged.
    pub lost: BTreeSet<String>,
    /// How many commands have a snapshot that is damaged.
    pub lost_commands: usize,
}

impl History {
    /// Fails if a snapshot was pruned, since part of the session's history is then missing.
    pub fn read(repository: &Repository, steps: &[Step]) -> Result<Self> {
        let mut history = Self::default();
        for step in steps {
            match step {
                Step::Edit { record, paths } => {
                    tree::check_kept(repository, record)?;
                    match edit::read(repository, record) {
                        Ok(found) => found.into_iter().for_each(|it| history.add(it, false)),
                        Err(_) => history.lost.extend(paths.iter().cloned()),
                    }
                }
                Step::Command(it) if it.before == it.after && it.edits.is_empty() => {}
                Step::Command(command) => history.add_command(repository, command)?,
            }
        }
        Ok(history)
    }

    /// Attributes to the command each change to a file that is not one of the recorded edits.
    fn add_command(&mut self, repository: &Repository, command: &Command) -> Result<()> {
        tree::check_kept(repository, &command.before)?;
        tree::check_kept(repository, &command.after)?;
        let edits: Vec<_> =
            command.edits.iter().map(|(id, is_own)| (edit::read(repository, id), is_own)).collect();
        // If an edit is unreadable, its change would be wrongly attributed to the command.
        let found = differences(repository, &command.before, &command.after).ok();
        let found = found.filter(|_| edits.iter().all(|(edit, _)| edit.is_ok()));
        self.lost_commands += usize::from(found.is_none());
        let found = found.unwrap_or_default();
        self.unseen.extend(found.unseen);

        let mut rest: BTreeMap<_, _> =
            found.changed.into_iter().map(|it| (it.path, (it.before, it.after))).collect();
        for (differences, is_own) in edits {
            for edit in differences.unwrap_or_default() {
                if let Some((start, _)) = rest.get_mut(&edit.path) {
                    let before = std::mem::replace(start, edit.after);
                    let path = edit.path.clone();
                    self.add_work_of(command, Difference { path, before, after: edit.before });
                }
                if *is_own {
                    self.add(edit, false);
                }
            }
        }
        for (path, (before, after)) in rest {
            self.add_work_of(command, Difference { path, before, after });
        }
        Ok(())
    }

    fn add_work_of(&mut self, command: &Command, difference: Difference) {
        if difference.before == difference.after {
            return;
        }
        if command.only.as_ref().is_some_and(|only| !only.contains(&difference.path)) {
            self.unsure.entry(difference.path).or_insert_with(|| command.before.clone());
        } else {
            self.add(difference, true);
        }
    }

    fn add(&mut self, Difference { path, before, after }: Difference, is_by_command: bool) {
        self.files.entry(path).or_default().push(Revision { before, after, is_by_command });
    }
}
