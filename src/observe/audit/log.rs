//! Appends to the log under its lock, after repairing any damage from a crash.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::anchor::{self, Anchor};
use super::chain::{ChainLink, ChainReader, seal};
use crate::files::os::{FileExt, OpenOptionsExt};
use crate::files::{self, StateDir};
use crate::protocol::SessionId;

pub const FILE: &str = "audit.jsonl";
pub(super) const TORN: &str = "torn_record";
pub(super) const ANCHOR_LOST: &str = "anchor_lost";

pub(super) struct Log<'a> {
    pub path: PathBuf,
    pub file: File,
    pub session_id: &'a SessionId,
    anchor: File,
    pub last: ChainLink,
    /// The sequence number of the last record that is actually in the file.
    found: u64,
}

impl<'a> Log<'a> {
    /// Waits for other writers, in this process or another.
    pub fn lock(state: &StateDir, session_id: &'a SessionId) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        let anchor = files::open_with(&options, &state.join(anchor::FILE))?;
        anchor.lock()?;
        let path = state.join(FILE);
        let file = files::open_with(options.append(true), &path)?;
        let size = file.metadata()?.len();
        let anchored = Anchor::read(&anchor)?;
        if let Some(Anchor { last, .. }) =
            anchored.as_ref().filter(|anchored| anchored.size == size)
        {
            let (last, found) = (last.clone(), last.seq);
            return Ok(Self { path, file, session_id, anchor, last, found });
        }

        let mut reader = ChainReader::new(&file);
        while reader.step()?.is_some() {}
        let (found, whole) = (reader.last(), reader.offset);
        let torn = reader.is_torn.then(|| String::from_utf8_lossy(&reader.line).into_owned());
        let was_lost = anchored.is_none() && found.seq > 0;
        // Continuing from the anchor keeps the gap visible if records were removed.
        let anchored = anchored.map(|anchored| anchored.last);
        let binding =
            anchored.filter(|anchored| must_match_anchor(anchored, &found, torn.is_some()));
        let (found, last) = (found.seq, binding.unwrap_or(found));
        let mut log = Self { path, file, session_id, anchor, last, found };
        log.end_at(whole)?;
        if was_lost {
            log.append(&json!({ "event": ANCHOR_LOST }).to_string())?;
        }
        if let Some(text) = torn {
            log.append(&json!({ "event": TORN, "text": text }).to_string())?;
        }
        log.write_anchor()?;
        Ok(log)
    }

    /// Whether `written`, a record that this session added, is missing from the log. If so, the
    /// chain continues from that record, so that the gap shows even if the anchor was removed too.
    pub fn has_lost(&mut self, written: &ChainLink) -> bool {
        if self.last.seq < written.seq {
            self.last = written.clone();
        }
        self.found < written.seq
    }

    /// `event` is a JSON object.
    pub fn append(&mut self, event: &str) -> io::Result<()> {
        let seq = self.last.seq.saturating_add(1);
        let (line, hash) = seal(self.session_id, event, seq, &self.last.hash);
        self.file.write_all(line.as_bytes())?;
        self.last = ChainLink { seq, hash };
        self.write_anchor()
    }

    pub fn write_anchor(&self) -> io::Result<()> {
        Anchor::write(&self.anchor, self.last.clone(), self.file.metadata()?.len())
    }

    /// Cuts the file at `length`, and ends its last line.
    fn end_at(&mut self, length: u64) -> io::Result<()> {
        files::truncate(&self.path, length)?;
        let mut last = [b'\n'];
        if length > 0 {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        if last == [b'\n'] { Ok(()) } else { self.file.write_all(b"\n") }
    }
}

/// Whether the log must end where the anchor says. It need not after a crash, which can leave the
/// anchor behind the log or pointing at a half-written record.
pub(super) fn must_match_anchor(anchored: &ChainLink, found: &ChainLink, is_torn: bool) -> bool {
    match anchored.seq.checked_sub(found.seq) {
        None => false,
        Some(0) => anchored.seq > 0,
        Some(ahead) => ahead > u64::from(is_torn),
    }
}
