//! The storage interface for journals. [`SessionStore`] implements it with files.

use std::io;
use std::path::Path;

use super::parse::failed;
use super::{Entry, Header, Journal, Log, Match, SessionStore, Summary, file_stem};
use crate::env::Secrets;
use crate::folders::Folders;
use crate::protocol::Result;

/// All of it may block.
pub trait JournalStore: Send + Sync {
    fn find(&self, how: Match, id: &str) -> Result<Summary>;

    /// The last session in this workspace in which a user said something.
    fn latest(&self, folders: &Folders) -> Result<Option<Summary>>;

    /// Whether a session with exactly this id has a user message.
    fn is_taken(&self, id: &str) -> bool;

    /// Newest first. An inner error is a journal that cannot be read.
    fn summaries(&self) -> Result<Vec<Result<Summary>>>;

    fn read(&self, found: &Summary) -> Result<Log>;

    /// `path` is a summary's.
    fn delete(&self, path: &Path) -> Result<()>;

    /// Opens a stored journal for exclusive writing.
    fn reopen(&self, found: &Summary, secrets: Secrets) -> Result<(Box<dyn JournalSink>, Log)>;

    /// With `source`, the journal is a fork, and starts with all of its entries.
    fn create(
        &self,
        header: Header,
        source: Option<&Log>,
        secrets: Secrets,
    ) -> io::Result<Box<dyn JournalSink>>;
}

/// The one writer of a journal. It masks secrets.
pub trait JournalSink: Send {
    /// Appends an entry, whose parent defaults to the last one. If the write fails, the entry is
    /// written by the next call that succeeds. The error names the journal.
    fn append(&mut self, parent: Option<u64>, entry: &Entry) -> Result<()>;

    /// All that has been appended.
    fn read(&mut self) -> Result<Log>;
}

impl JournalStore for SessionStore {
    fn find(&self, how: Match, id: &str) -> Result<Summary> {
        self.find_by(how, id)
    }

    fn latest(&self, folders: &Folders) -> Result<Option<Summary>> {
        let is_wanted = |it: &Summary| it.is_conversation() && it.header.belongs_to(folders);
        self.list()?.find(|found| found.as_ref().map_or(true, is_wanted)).transpose()
    }

    fn is_taken(&self, id: &str) -> bool {
        self.path(&file_stem(id)).exists()
            && self.find_by(Match::Whole, id).is_ok_and(|earlier| earlier.title.is_some())
    }

    fn summaries(&self) -> Result<Vec<Result<Summary>>> {
        Ok(self.list()?.collect())
    }

    fn delete(&self, path: &Path) -> Result<()> {
        super::delete(path)
    }

    fn read(&self, found: &Summary) -> Result<Log> {
        Log::read(&found.path)
    }

    fn reopen(&self, found: &Summary, secrets: Secrets) -> Result<(Box<dyn JournalSink>, Log)> {
        Journal::reopen(&found.path, secrets).map(|(journal, log)| (Box::new(journal) as _, log))
    }

    fn create(
        &self,
        header: Header,
        source: Option<&Log>,
        secrets: Secrets,
    ) -> io::Result<Box<dyn JournalSink>> {
        Ok(Box::new(Journal::create(self.state.ensure()?, header, source, secrets)?))
    }
}

impl JournalSink for Journal {
    fn append(&mut self, parent: Option<u64>, entry: &Entry) -> Result<()> {
        self.write(parent, entry).map_err(failed(&self.path))
    }

    fn read(&mut self) -> Result<Log> {
        self.flush().map_err(failed(&self.path))?;
        Log::read(&self.path)
    }
}
