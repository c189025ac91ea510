//! The storage interface for journals, and the summary by which a store lists each one.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Entry, Header, Kind, Log};
use crate::env::Secrets;
use crate::files::text;
use crate::folders::Folders;
use crate::protocol::{Prompt, Result};

const TITLE_CHARS: usize = 60;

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

/// How an id is looked up.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    /// For programs, whose ids may stand for users: `user-1` must never open `user-12`.
    #[default]
    Whole,
    /// For a person at the command line: the start of an id will do, in any letter case.
    Prefix,
}

pub struct Summary {
    pub path: PathBuf,
    pub header: Header,
    pub started: String,
    pub updated: SystemTime,
    pub bytes: u64,
    /// The start of the first prompt, if there was one.
    pub title: Option<String>,
}

impl Summary {
    /// From the start of a journal. `None` if that has no first line.
    pub fn read(
        start: impl BufRead,
        path: PathBuf,
        updated: SystemTime,
        bytes: u64,
    ) -> Result<Option<Self>> {
        let is_prompt = |entry: &Entry| matches!(entry, Entry::Prompt(_));
        let start = Log::parse_until(start, &path.to_string_lossy(), is_prompt)?;
        let Some(first) = start.lines().first() else { return Ok(None) };
        let title = start.prompts().next().map(|(_, prompt)| title(prompt));
        let (header, started) = (start.header()?.clone(), first.time.clone());
        Ok(Some(Summary { path, header, started, updated, bytes, title }))
    }

    pub fn is_conversation(&self) -> bool {
        self.header.kind == Kind::User && self.title.is_some()
    }
}

/// A short title for a prompt.
pub fn title(prompt: &Prompt) -> String {
    let line = text::one_line(text::head(&prompt.as_typed(), TITLE_CHARS * 10));
    match text::head(&line, TITLE_CHARS) {
        "" => "(an image)".into(),
        head if head.len() < line.len() => format!("{head}…"),
        _ => line,
    }
}
