//! A session's journal, and the snapshots that go into it. Sub-agents share their parent's, since
//! what they change is part of its prompt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use super::outlet::Outlet;
use crate::files::{self, off_thread};
use crate::journal::{Entry, Journal, Log};
use crate::snapshot::Store;
use crate::workspace::Workspace;

pub(super) struct Scribe {
    pub session: String,
    /// `None` once the session has ended.
    journal: Mutex<Option<Journal>>,
    /// A resumed session in which nothing happens leaves its journal as it was.
    has_news: AtomicBool,
    is_failing: AtomicBool,
    /// Held while a snapshot is taken, so that calls side by side all wait for it.
    span: Mutex<Span>,
    /// Lets a prompt that only reads end without a visit to another thread.
    may_have_span: AtomicBool,
    outlet: Outlet,
}

#[derive(PartialEq)]
enum Span {
    Closed,
    Open,
    Failed,
}

impl Scribe {
    pub fn new(session: String, journal: Journal, is_new: bool, outlet: Outlet) -> Arc<Self> {
        Arc::new(Self {
            session,
            journal: Mutex::new(Some(journal)),
            has_news: is_new.into(),
            is_failing: false.into(),
            span: Mutex::new(Span::Closed),
            may_have_span: false.into(),
            outlet,
        })
    }

    pub fn append(&self, entry: &Entry) {
        let is_last = matches!(entry, Entry::End);
        let mut slot = self.journal.lock();
        if let Some(journal) = &mut *slot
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
            *slot = None;
        }
    }

    /// Lends the journal, with all that it holds. Blocks.
    pub fn with_log<T>(
        &self,
        work: impl FnOnce(&mut Journal, Log) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut slot = self.journal.lock();
        let journal = slot.as_mut().ok_or("The session has ended")?;
        let path = journal.path().to_owned();
        journal.flush().map_err(|error| files::describe(&error, &path.to_string_lossy()))?;
        work(journal, Log::read(&path)?)
    }

    /// Returns once the files are recorded as they were before the prompt's first change.
    pub async fn before_change(self: &Arc<Self>, workspace: &Arc<Workspace>) {
        if workspace.is_remote() {
            return;
        }
        self.may_have_span.store(true, SeqCst);
        let (this, workspace) = (self.clone(), workspace.clone());
        off_thread(move || {
            let mut span = this.span.lock();
            // An interrupt can end the prompt before this thread gets to run.
            if *span == Span::Closed && this.may_have_span.load(SeqCst) {
                let snapshot = this.take(&workspace, "A rewind cannot undo this prompt's changes.");
                *span = if snapshot.is_some() { Span::Open } else { Span::Failed };
                this.append(&Entry::Before { snapshot });
            }
        })
        .await;
    }

    pub async fn after_changes(self: &Arc<Self>, workspace: &Arc<Workspace>) {
        if !self.may_have_span.swap(false, SeqCst) {
            return;
        }
        let (this, workspace) = (self.clone(), workspace.clone());
        off_thread(move || {
            if std::mem::replace(&mut *this.span.lock(), Span::Closed) == Span::Open {
                this.close_span(&workspace, false);
            }
        })
        .await;
    }

    /// Blocks.
    pub fn close_span(&self, workspace: &Workspace, late: bool) {
        let loss = "A rewind will count changes up to the next snapshot as this session's.";
        if let Some(snapshot) = self.take(workspace, loss) {
            self.append(&Entry::After { snapshot, late });
        }
    }

    fn take(&self, workspace: &Workspace, loss: &str) -> Option<String> {
        let store = Store::open(&workspace.dir, &workspace.env);
        let taken = store.and_then(|store| store.take(&self.session));
        let taken = taken
            .map_err(|cause| self.outlet.warn(&format!("{}. {loss}", cause.trim_end_matches('.'))))
            .ok()?;
        taken.warnings.iter().for_each(|warning| self.outlet.warn(warning));
        Some(taken.id.to_string())
    }
}
