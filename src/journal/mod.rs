//! The record of a session: one append-only JSONL file with one writer. A live session and one
//! read back from its file go through the same fold. `docs/journal.md` gives the format.

mod conversation;
mod entry;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use conversation::Conversation;
pub use entry::{Compaction, Entry, Header};

use crate::env::Secrets;
use crate::files::{StateDir, text};
use crate::protocol::now;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Line<E> {
    id: u64,
    parent: Option<u64>,
    time: String,
    #[serde(flatten)]
    entry: E,
}

pub struct Journal {
    file: File,
    last: Option<u64>,
    secrets: Secrets,
}

impl Journal {
    pub fn create(state: &StateDir, header: Header, secrets: Secrets) -> io::Result<Self> {
        let folder = state.join("sessions");
        fs::create_dir_all(&folder)?;
        let create = |stem: &str| {
            File::options()
                .append(true)
                .create_new(true)
                .mode(0o600)
                .open(folder.join(format!("{stem}.jsonl")))
        };
        // The host may choose the id, so it can be any text, and can be used twice.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let stem = text::head(&header.session, 100).replace(|c| !is_plain(c), "_");
        let file = match create(&stem) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                create(&format!("{stem}.{}", uuid::Uuid::new_v4().simple()))
            }
            other => other,
        };
        let mut journal = Self { file: file?, last: None, secrets };
        journal.append(&Entry::Session(header))?;
        Ok(journal)
    }

    /// The entry survives the death of the process once this returns.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let id = self.last.map_or(0, |last| last + 1);
        let mut json = serde_json::to_string(&Line { id, parent: self.last, time: now(), entry })?;
        self.secrets.mask_json(&mut json);
        json.push('\n');
        self.file.write_all(json.as_bytes())?;
        self.last = Some(id);
        Ok(())
    }
}

/// Folds a journal into its conversation. A torn last line is left out, and calls that have no
/// result get one which says that they were cut off.
pub fn read(path: &Path) -> io::Result<Conversation> {
    let invalid = |cause: String| {
        io::Error::new(ErrorKind::InvalidData, format!("{}: {cause}", path.display()))
    };
    let mut conversation = Conversation::default();
    let mut lines = BufReader::new(File::open(path)?).split(b'\n').enumerate().peekable();
    while let Some((index, line)) = lines.next() {
        match serde_json::from_slice::<Line<Entry>>(&line?).map(|line| line.entry) {
            Ok(Entry::Session(header)) if header.version > VERSION => {
                return Err(invalid(format!("format {} needs a newer Gitagent", header.version)));
            }
            Ok(entry) => conversation.apply(entry),
            Err(_) if lines.peek().is_none() => {}
            Err(error) => return Err(invalid(format!("line {} is damaged: {error}", index + 1))),
        }
    }
    conversation.close_open_calls();
    Ok(conversation)
}
