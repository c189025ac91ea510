//! A session's journal, as the parts of a running session share it.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use super::events::EventSink;
use crate::journal::{Entry, JournalSink, Log};
use crate::protocol::{Result, SessionId, bail};

pub(super) struct JournalWriter {
    pub session: SessionId,
    slot: Mutex<Slot>,
    /// A resumed session in which nothing happens leaves its journal as it was.
    has_news: AtomicBool,
    is_failing: AtomicBool,
    events: EventSink,
}

enum Slot {
    Open(Box<dyn JournalSink>),
    /// Holds the entries that come meanwhile, as from a write that outlived its interrupt. That
    /// write may hold locks which the borrower needs, so it must not be made to wait.
    Borrowed(Vec<Entry>),
    Ended,
}

impl JournalWriter {
    pub fn new(
        session: SessionId,
        journal: Box<dyn JournalSink>,
        is_new: bool,
        events: EventSink,
    ) -> Arc<Self> {
        Arc::new(Self {
            session,
            slot: Mutex::new(Slot::Open(journal)),
            has_news: is_new.into(),
            is_failing: false.into(),
            events,
        })
    }

    pub fn append(&self, entry: &Entry) {
        let is_last = matches!(entry, Entry::End);
        let mut slot = self.slot.lock();
        if let Slot::Borrowed(waiting) = &mut *slot {
            return waiting.push(entry.clone());
        }
        if let Slot::Open(journal) = &mut *slot
            && (self.has_news.swap(true, SeqCst) || !is_last)
        {
            let written = journal.append(None, entry);
            let was_failing = self.is_failing.swap(written.is_err(), SeqCst);
            if let Some(cause) = written.err().filter(|_| is_last || !was_failing) {
                self.events.warn(&match is_last {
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
        work: impl FnOnce(&mut dyn JournalSink, Log) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.slot.lock();
        let mut journal = match mem::replace(&mut *slot, Slot::Borrowed(Vec::new())) {
            Slot::Open(journal) => journal,
            other => {
                *slot = other;
                bail!("The session has ended");
            }
        };
        drop(slot);
        let result = journal.read().and_then(|log| work(&mut *journal, log));
        let lent = mem::replace(&mut *self.slot.lock(), Slot::Open(journal));
        if let Slot::Borrowed(waiting) = lent {
            waiting.iter().for_each(|entry| self.append(entry));
        }
        result
    }
}
