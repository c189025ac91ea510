//! The one writer of a journal. Its lock is the kernel's, so it ends with the process.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::parse::failed;
use super::{Entry, Header, JournalSink, Line, Log, VERSION, order};
use crate::env::Secrets;
use crate::files::os::{OpenOptionsExt, advisory};
use crate::files::{self, text};
use crate::protocol::{ErrorKind, Hint, Result, now};

/// A listing, or a process that is dying, holds the lock for a moment.
const LOCK_ATTEMPTS: u32 = 25;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub struct Journal {
    file: Locked,
    path: PathBuf,
    last: Option<u64>,
    secrets: Secrets,
    /// Bytes whose write failed. They are retried with each new entry.
    unwritten: Vec<u8>,
    /// For a journal in an older format, a new header to write before the next entry, so that older
    /// readers refuse the file.
    upgrade: Option<Header>,
}

pub(super) struct Locked(File);

impl Locked {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = failed(path);
        let file =
            files::open_with(File::options().read(true).append(true), path).map_err(failed)?;
        for _ in 0..LOCK_ATTEMPTS {
            match advisory::try_lock(&file) {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(error)) => return Err(failed(error)),
            }
        }
        let name = path.file_stem().unwrap_or_default().display();
        let cause = format!("The session {name} is running elsewhere. End it there first");
        Err(ErrorKind::Conflict.error(cause).with_hint(Hint::ForkSession))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough while another thread's new child still shares the descriptor.
        advisory::unlock(&self.0).ok();
    }
}

impl Journal {
    /// With `source`, the journal is a fork, and starts with all of its entries.
    pub(super) fn create(
        folder: &Path,
        header: Header,
        source: Option<&Log>,
        secrets: Secrets,
    ) -> io::Result<Self> {
        let create = |stem: &str| {
            let path = folder.join(format!("{stem}.jsonl"));
            let mut options = File::options();
            options.read(true).append(true).create_new(true).mode(0o600);
            options.open(&path).map(|file| (file, path))
        };
        // The host may choose the id, so it can be used twice.
        let stem = file_stem(&header.session);
        let (file, path) = match create(&stem) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                create(&format!("{stem}.{}", uuid::Uuid::new_v4().simple()))
            }
            other => other,
        }?;
        advisory::lock(&file)?;
        let file = Locked(file);
        let mut journal =
            Self { file, path, last: None, secrets, unwritten: Vec::new(), upgrade: None };
        journal.queue_new(None, &Entry::Session(header))?;
        for line in source.iter().flat_map(|log| &log.lines()[1..]) {
            journal.queue(line)?;
        }
        // Delete a partial copy, which would look like a valid session.
        journal.flush().inspect_err(|_| drop(fs::remove_file(&journal.path)))?;
        if source.is_some() {
            order::note(&journal.path);
        }
        Ok(journal)
    }

    /// Opens a stored journal for writing. Only a half-written last line is removed from it.
    pub fn reopen(path: &Path, secrets: Secrets) -> Result<(Self, Log)> {
        let failed = failed(path);
        let file = Locked::open(path)?;
        let log = Log::read(path)?;
        let header = log.header()?;
        if file.0.metadata().map_err(failed)?.len() > log.whole_bytes {
            files::truncate(path, log.whole_bytes).map_err(failed)?;
        }
        let journal = Self {
            file,
            path: path.to_owned(),
            last: Some(log.tip()),
            secrets,
            unwritten: if log.lacks_newline { vec![b'\n'] } else { Vec::new() },
            upgrade: (log.version < VERSION).then(|| Header { version: VERSION, ..header.clone() }),
        };
        Ok((journal, log))
    }

    /// The entry survives the death of the process once this succeeds.
    fn write(&mut self, parent: Option<u64>, entry: &Entry) -> io::Result<()> {
        if let Some(header) = self.upgrade.take() {
            self.queue_new(None, &Entry::Session(header))?;
        }
        self.queue_new(parent, entry)?;
        self.flush()?;
        let is_exchange = match entry {
            Entry::Prompt(_) | Entry::Rewind { .. } => true,
            Entry::Reply(reply) => reply.calls().next().is_none(),
            _ => false,
        };
        if is_exchange {
            order::note(&self.path);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            match self.file.0.write(&self.unwritten) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => self.unwritten = self.unwritten.split_off(count),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn queue_new(&mut self, parent: Option<u64>, entry: &Entry) -> io::Result<()> {
        let id = self.last.map_or(0, |last| last + 1);
        self.queue(&Line { id, parent: parent.or(self.last), time: now(), entry })
    }

    fn queue(&mut self, line: &Line<impl Serialize>) -> io::Result<()> {
        let mut json = serde_json::to_string(line)?;
        self.secrets.mask_json(&mut json);
        json.push('\n');
        self.unwritten.extend_from_slice(json.as_bytes());
        self.last = Some(line.id);
        Ok(())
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

pub fn is_running(path: &Path) -> bool {
    let file = files::open(path).map(Locked);
    file.is_ok_and(|file| {
        matches!(advisory::try_lock_shared(&file.0), Err(TryLockError::WouldBlock))
    })
}

/// Extends the journal at `path` to `longer`. Returns false if its content is not a prefix of
/// `longer`.
pub fn extend(path: &Path, longer: &[u8]) -> Result<bool> {
    let failed = failed(path);
    files::open_with(File::options().append(true).create(true).mode(0o600), path)
        .map_err(failed)?;
    let mut file = Locked::open(path)?;
    let mut own = Vec::new();
    file.0.read_to_end(&mut own).map_err(failed)?;
    if !longer.starts_with(&own) {
        let whole = Log::parse(&own[..], &path.to_string_lossy())?.whole_bytes;
        own.truncate(whole as usize);
        if !longer.starts_with(&own) {
            return Ok(false);
        }
        files::truncate(path, whole).map_err(failed)?;
    }
    file.0.write_all(&longer[own.len()..]).map_err(failed)?;
    order::note(path);
    Ok(true)
}

/// The name of a session's file. The host may choose the id, so it can be any text.
pub fn file_stem(id: &str) -> String {
    text::head(id, 100).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
