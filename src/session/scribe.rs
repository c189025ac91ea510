//! A session's journal, as the parts of a running session share it.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use super::outlet::Outlet;
use crate::files;
use crate::journal::{Entry, Journal, Log};

pub(super) struct Scribe {
    pub session: String,
    slot: Mutex<Slot>,
    /// A resumed session in which nothing happens leaves its journal as it was.
    has_news: AtomicBool,
    is_failing: AtomicBool,
    outlet: Outlet,
}

enum Slot {
    Open(Journal),
    /// Holds the entries that come meanwhile, as from a write that outlived its interrupt. That
    /// write may hold locks which the borrower needs, so it must not be made to wait.
    Lent(Vec<Entry>),
    Ended,
}

impl Scribe {
    pub fn new(session: String, journal: Journal, is_new: bool, outlet: Outlet) -> Arc<Self> {
        Arc::new(Self {
            session,
            slot: Mutex::new(Slot::Open(journal)),
            has_news: is_new.into(),
            is_failing: false.into(),
            outlet,
        })
    }

    pub fn append(&self, entry: &Entry) {
        let is_last = matches!(entry, Entry::End);
        let mut slot = self.slot.lock();
        if let Slot::Lent(waiting) = &mut *slot {
            return waiting.push(entry.clone());
        }
        if let Slot::Open(journal) = &mut *slot
            && (self.has_news.swap(true, SeqCst) || !is_last)
        {
            let written = journal.append(entry);
            let was_failing = self.is_failing.swap(written.is_err(), SeqCst);
            if let Some(error) = written.err().filter(|_| is_last || !was_failing) {
                let cause = files::describe(&error, &journal.path().to_string_lossy());
                self.outlet.warn(&match is_last {
                    true => format!("The end of this session is not recorded: {cause}. It resumes from the last entry that was."),
                    false => format!("The journal cannot be written: {cause}. Make room before the session ends, and it catches up."),
                });
            }
        }
        if is_last {
            *slot = Slot::Ended;
        }
    }

    /// Lends the journal, with all that it holds. Blocks.
    pub fn with_log<T>(
        &self,
        work: impl FnOnce(&mut Journal, Log) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut slot = self.slot.lock();
        let mut journal = match mem::replace(&mut *slot, Slot::Lent(Vec::new())) {
            Slot::Open(journal) => journal,
            other => {
                *slot = other;
                return Err("The session has ended".into());
            }
        };
        drop(slot);
        let path = journal.path().to_owned();
        let flushed = journal.flush().map_err(|it| files::describe(&it, &path.to_string_lossy()));
        let result = flushed.and_then(|()| work(&mut journal, Log::read(&path)?));
        let lent = mem::replace(&mut *self.slot.lock(), Slot::Open(journal));
        if let Slot::Lent(waiting) = lent {
            waiting.iter().for_each(|entry| self.append(entry));
        }
        result
    }
}
