//! What the model has seen of each file. It is folded from the results of its calls, so it follows
//! the conversation through a resume, a fork and a rewind.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::protocol::{FileAction, FileVersion};

/// What a file holds that the model has not seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unseen {
    Nothing,
    /// Some or all of its text.
    Text,
    /// A change that was made since the model last read or wrote it.
    Change,
}

/// Clones share their state, so a call sees what the calls before it did.
#[derive(Debug, Default, Clone)]
pub struct SeenFiles(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    known: HashMap<String, Known>,
    /// From the calls of the last reply, whose results the model has not been sent yet.
    pending: Vec<FileVersion>,
}

#[derive(Debug, Clone)]
struct Known {
    hash: String,
    unseen: Unseen,
    /// The first and last line of each page of this version that was read.
    pages: Vec<(usize, usize)>,
}

impl SeenFiles {
    /// Judges the file as it is now. A `read` in the same reply does not count, since the model
    /// made all of that reply's calls before it saw any result.
    pub fn unseen(&self, path: &str, hash: &str) -> Unseen {
        let state = self.0.lock();
        let own_changes = state.pending.iter().filter(|version| {
            version.path == path
                && matches!(version.action, FileAction::Wrote | FileAction::Edited { .. })
        });
        let known = state.known.get(path).cloned();
        let known = own_changes.fold(known, |known, version| Some(Known::after(known, version)));
        Known::unseen_in(known.as_ref(), hash)
    }

    pub(super) fn add(&self, version: FileVersion) {
        self.0.lock().pending.push(version);
    }

    /// Marks all results so far as sent to the model.
    pub(super) fn deliver(&self) {
        let State { known, pending } = &mut *self.0.lock();
        for version in pending.drain(..) {
            let next = Known::after(known.remove(&version.path), &version);
            known.insert(version.path, next);
        }
    }

    /// After a compaction the model no longer has the files' text.
    pub(super) fn forget_text(&self) {
        self.deliver();
        for known in self.0.lock().known.values_mut() {
            known.pages.clear();
            if known.unseen == Unseen::Nothing {
                known.unseen = Unseen::Text;
            }
        }
    }
}

impl Known {
    fn unseen_in(known: Option<&Self>, hash: &str) -> Unseen {
        match known {
            None => Unseen::Text,
            Some(known) if known.hash == hash => known.unseen,
            Some(_) => Unseen::Change,
        }
    }

    fn after(before: Option<Self>, FileVersion { hash, action, .. }: &FileVersion) -> Self {
        let mut pages = Vec::new();
        let unseen = match action {
            FileAction::Wrote => Unseen::Nothing,
            FileAction::Opened => Unseen::Text,
            // An edit shows the model nothing, so somebody else's change stays unseen.
            FileAction::Edited { from } => Self::unseen_in(before.as_ref(), from),
            FileAction::Read { first, last, total } => {
                let unseen = Self::unseen_in(before.as_ref(), hash);
                pages = before.filter(|it| it.hash == *hash).map_or(pages, |it| it.pages);
                pages.push((*first, *last));
                pages.sort_unstable();
                let covered = pages.iter().fold(0, |covered: usize, &(first, last)| {
                    if first.saturating_sub(1) <= covered { covered.max(last) } else { covered }
                });
                if covered >= *total { Unseen::Nothing } else { unseen }
            }
        };
        Self { hash: hash.clone(), unseen, pages }
    }
}
