//! The log's format: how a record is hashed, and how a reader checks the chain.
//!
//! A log is an optional `pruned` header, then any lines that have no hashes, then the chain.

use std::io::{self, BufRead, BufReader, Read};

use aws_lc_rs::digest::{Context, SHA256, digest};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files;
use crate::files::text::{BOM, hex};
use crate::protocol::SessionId;

pub(super) const FORMAT: u32 = 1;
pub(super) const MAX_LINE_BYTES: u64 = 64 << 20;

pub(super) fn too_new() -> io::Error {
    io::Error::other("the audit log was written by a newer Gitagent; upgrade this one")
}

/// A record's sequence number and hash. Number 0 stands for the unhashed lines before the chain.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ChainLink {
    pub seq: u64,
    pub hash: String,
}

/// The line for `event`, which is a JSON object, and its hash.
pub(super) fn seal(session_id: &SessionId, event: &str, seq: u64, prev: &str) -> (String, String) {
    let (now, session_id) = (Timestamp::now(), Value::from(&**session_id));
    let fields = &event[1..event.len() - 1];
    let body = format!(
        r#"{{"timestamp":"{now:.3}","session_id":{session_id},{fields},"v":{FORMAT},"seq":{seq},"prev":{}"#,
        Value::from(prev)
    );
    let hash = hash(body.as_bytes());
    (format!("{body}{}\n", ending(&hash)), hash)
}

fn ending(hash: &str) -> String {
    format!(r#","hash":"{hash}"}}"#)
}

fn hash(bytes: &[u8]) -> String {
    hex(digest(&SHA256, bytes).as_ref())
}

pub(super) struct Digest(Context);

impl Default for Digest {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Digest {
    pub fn add_line(&mut self, line: &[u8]) {
        self.0.update(line);
        self.0.update(b"\n");
    }

    pub fn hex(&self) -> String {
        hex(self.0.clone().finish().as_ref())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub damage: Damage,
    /// The record's `seq`, or 0 for the lines before the chain.
    pub record: u64,
    pub line: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Damage {
    Changed,
    Removed,
    /// A line that is not part of the chain is where the record should be.
    Inserted,
    /// The anchor is missing, so it is unknown whether this record is the last.
    Unanchored,
}

#[derive(Default, Deserialize)]
pub(super) struct Fields {
    timestamp: Option<String>,
    pub event: Option<String>,
    v: Option<u32>,
    seq: Option<u64>,
    prev: Option<String>,
    hash: Option<String>,
    /// In a header: the digest of the lines without hashes that remain.
    unhashed: Option<String>,
}

impl Fields {
    pub fn time(&self) -> Option<Timestamp> {
        self.timestamp.as_ref()?.parse().ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Header,
    Unhashed,
    Record,
    Damaged,
}

/// Reads a log from its start, one line in memory at a time.
pub(super) struct ChainReader<R> {
    input: BufReader<R>,
    pub line: Vec<u8>,
    pub line_number: u64,
    /// Where the last whole line ends.
    pub offset: u64,
    /// The file ends in half a record, which is in `line`.
    pub is_torn: bool,
    /// The first fault. Reading continues after it, so that a writer can find the chain's end.
    pub fault: Option<Fault>,
    last: Option<ChainLink>,
    /// The lines without hashes, until the chain begins.
    unhashed: Option<Digest>,
    expected_unhashed: Option<String>,
}

impl<R: Read> ChainReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: BufReader::new(input),
            line: Vec::new(),
            line_number: 0,
            offset: 0,
            is_torn: false,
            fault: None,
            last: None,
            unhashed: Some(Digest::default()),
            expected_unhashed: None,
        }
    }

    /// The link that the next record must follow.
    pub fn last(&self) -> ChainLink {
        let hash = || self.unhashed.as_ref().map(Digest::hex).unwrap_or_default();
        self.last.clone().unwrap_or_else(|| ChainLink { seq: 0, hash: hash() })
    }

    pub fn step(&mut self) -> io::Result<Option<(Kind, Fields)>> {
        if !self.read_line()? {
            self.end_unhashed();
            return Ok(None);
        }
        let parsed = serde_json::from_slice::<Fields>(&self.line);
        let is_record = parsed.is_ok();
        let fields = parsed.unwrap_or_default();
        let is_sealed = fields.hash.as_deref().is_some_and(|claimed| {
            let body = self.line.strip_suffix(ending(claimed).as_bytes());
            body.is_some_and(|body| hash(body) == claimed)
        });
        let kind = match (&fields, &mut self.unhashed) {
            (Fields { v: Some(v), .. }, _) if is_sealed && *v > FORMAT => return Err(too_new()),
            (Fields { seq: Some(seq), prev: Some(prev), hash: Some(hash), .. }, _) if is_sealed => {
                self.follow(ChainLink { seq: *seq, hash: hash.clone() }, prev, &fields)
            }
            (Fields { seq: None, hash: None, .. }, Some(digest)) => {
                digest.add_line(&self.line);
                Kind::Unhashed
            }
            (Fields { seq: None, hash: None, .. }, None) if is_record => {
                self.report_damage_at_next(Damage::Inserted);
                Kind::Damaged
            }
            _ => {
                self.report_damage_at_next(Damage::Changed);
                Kind::Damaged
            }
        };
        Ok(Some((kind, fields)))
    }

    fn follow(&mut self, link: ChainLink, prev: &str, fields: &Fields) -> Kind {
        if fields.unhashed.is_some() && self.line_number == 1 {
            self.last = Some(ChainLink { seq: link.seq, hash: prev.to_owned() });
            self.expected_unhashed.clone_from(&fields.unhashed);
            return Kind::Header;
        }
        self.end_unhashed();
        let last = self.last();
        match link.seq.checked_sub(last.seq) {
            Some(1) if last.hash == prev => {}
            Some(1) => self.report_damage(Damage::Changed, last.seq, self.line_number - 1),
            Some(2..) => self.report_damage_at_next(Damage::Removed),
            _ => self.report_damage_at_next(Damage::Inserted),
        }
        (self.last, self.unhashed) = (Some(link), None);
        Kind::Record
    }

    fn end_unhashed(&mut self) {
        if let Some(expected) = self.expected_unhashed.take()
            && self.unhashed.as_ref().is_some_and(|digest| digest.hex() != expected)
        {
            self.report_damage(Damage::Changed, 0, 1);
        }
    }

    fn report_damage_at_next(&mut self, damage: Damage) {
        self.report_damage(damage, self.last().seq.saturating_add(1), self.line_number);
    }

    pub fn report_damage(&mut self, damage: Damage, record: u64, line: u64) {
        let line = if record == 0 { 1 } else { line };
        self.fault.get_or_insert(Fault { damage, record, line });
    }

    /// Reads the next non-blank line, without a BOM or trailing whitespace.
    fn read_line(&mut self) -> io::Result<bool> {
        loop {
            self.line.clear();
            let mut input = (&mut self.input).take(MAX_LINE_BYTES + 1);
            let length = input.read_until(b'\n', &mut self.line)? as u64;
            files::check_size(length, MAX_LINE_BYTES).map_err(|error| {
                io::Error::other(format!("line {} is {error}", self.line_number + 1))
            })?;
            if self.offset == 0 && self.line.starts_with(BOM.as_bytes()) {
                self.line.drain(..BOM.len());
            }
            let is_ended = self.line.ends_with(b"\n");
            self.line.truncate(self.line.trim_ascii_end().len());
            self.is_torn = !is_ended
                && !self.line.is_empty()
                && serde_json::from_slice::<IgnoredAny>(&self.line).is_err();
            if length == 0 || self.is_torn {
                return Ok(false);
            }
            self.offset += length;
            self.line_number += 1;
            if !self.line.is_empty() {
                return Ok(true);
            }
        }
    }
}
