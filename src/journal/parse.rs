//! Reads a journal's file. Damage costs only the entries that it destroyed: a power cut can leave
//! NULs as a line, after an entry or in place of several, and the entries around them are kept.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::{Entry, Header, Line, Log, VERSION};
use crate::files::{self, text};
use crate::protocol::{Error, ErrorKind, Result};

/// Above the largest message, with room for its escapes.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// The largest whole number that every JSON reader keeps.
const MAX_ID: u64 = (1 << 53) - 1;
const MAX_NAMED: usize = 5;

/// Names the file in an error.
pub(super) fn failed(path: &Path) -> impl Fn(io::Error) -> Error + Copy {
    move |error| ErrorKind::Storage.error(files::describe(&error, &path.to_string_lossy()))
}

impl Log {
    pub fn read(path: &Path) -> Result<Self> {
        let file = files::open(path).map_err(failed(path))?;
        Self::parse(BufReader::new(file), &path.to_string_lossy())
    }

    pub fn parse(reader: impl BufRead, name: &str) -> Result<Self> {
        Self::parse_until(reader, name, |_| false)
    }

    /// Stops after the first entry that `is_enough`.
    pub(super) fn parse_until(
        mut reader: impl BufRead,
        name: &str,
        is_enough: impl Fn(&Entry) -> bool,
    ) -> Result<Self> {
        let log = Self { name: name.to_owned(), ..Self::default() };
        let mut parser = Parser { log, follows: Vec::new(), has_seen_nul: false };
        let mut bytes = Vec::new();
        for number in 1.. {
            files::read_line(&mut reader, &mut bytes, MAX_LINE_BYTES)
                .map_err(failed(name.as_ref()))?;
            parser.add_line(&bytes, number)?;
            let last = parser.log.lines.last();
            if !bytes.ends_with(b"\n") || last.is_some_and(|line| is_enough(&line.entry)) {
                break;
            }
        }
        let Parser { mut log, follows, .. } = parser;
        log.is_current = vec![false; log.lines.len()];
        for index in std::iter::successors(log.lines.len().checked_sub(1), |index| follows[*index])
        {
            log.is_current[index] = true;
        }
        Ok(log)
    }

    fn unusable(&self, cause: &str) -> Error {
        ErrorKind::Storage.error(format!("{}: {cause}", self.name))
    }

    /// A warning for the user, if any line is damaged.
    pub fn damage(&self) -> Option<String> {
        let named: Vec<_> = self.damaged.iter().take(MAX_NAMED).map(u64::to_string).collect();
        let lines = match self.damaged.len() {
            0 => return None,
            1 => format!("line {} is", named[0]),
            2..=MAX_NAMED => format!("lines {} are", named.join(", ")),
            count => format!("{count} lines, from line {}, are", named[0]),
        };
        Some(format!(
            "{}: {lines} damaged, as by a power cut. What stood there is lost, and the rest of the session is used.",
            self.name
        ))
    }
}

struct Parser {
    log: Log,
    /// For each entry, the index of the one that it follows in the conversation.
    follows: Vec<Option<usize>>,
    has_seen_nul: bool,
}

impl Parser {
    fn add_line(&mut self, bytes: &[u8], number: u64) -> Result<()> {
        // No JSON holds a NUL, so each piece between them is a whole entry or a part of one.
        let (mut offset, mut last_entry_end, mut first_damage) = (0, None, None);
        for piece in bytes.split(|byte| *byte == 0) {
            if offset > 0 {
                self.has_seen_nul = true;
                first_damage.get_or_insert(offset - 1);
            }
            let json = piece.strip_prefix(text::BOM.as_bytes()).unwrap_or(piece).trim_ascii();
            match (!json.is_empty()).then(|| self.add_entry(json)).transpose()? {
                Some(Ok(())) => last_entry_end = Some(offset + piece.len()),
                // With no session entry and no sign of a crash, the file is no journal.
                Some(Err(cause))
                    if self.log.lines.is_empty()
                        && !self.has_seen_nul
                        && piece.ends_with(b"\n") =>
                {
                    return Err(self.log.unusable(&format!("line {number} is damaged ({cause})")));
                }
                Some(Err(_)) => drop(first_damage.get_or_insert(offset)),
                None => {}
            }
            offset += piece.len() + 1;
        }
        // If the line has no newline, anything after its last entry was still being written.
        let is_ended = bytes.ends_with(b"\n");
        if let Some(whole) = if is_ended { Some(bytes.len()) } else { last_entry_end } {
            self.log.whole_bytes += whole as u64;
            self.log.lacks_newline = !is_ended;
            self.log.damaged.extend(first_damage.filter(|at| *at < whole).map(|_| number));
        }
        Ok(())
    }

    /// The inner error says why this is no entry. The outer one is a format that is too new.
    fn add_entry(&mut self, json: &[u8]) -> Result<Result<()>> {
        let line = match serde_json::from_slice::<Line>(json) {
            Ok(line) => line,
            Err(error) => {
                let loose: Value = serde_json::from_slice(json).unwrap_or_default();
                self.check_version(loose["version"].as_u64().unwrap_or(0))?;
                return Ok(Err(error.into()));
            }
        };
        if let Entry::Session(header) = &line.entry {
            self.check_version(header.version.into())?;
            self.log.version = header.version;
        }
        if self.log.lines.is_empty() && self.has_seen_nul && line.id > 0 {
            self.replace_header(&line.time);
        }
        Ok(self.place(&line).map_err(Error::from).map(|follows| {
            self.follows.push(follows);
            self.log.lines.push(line);
        }))
    }

    /// Inserts a header in place of a destroyed first line, taking the session's id from the file
    /// name.
    fn replace_header(&mut self, time: &str) {
        let file = files::name_of(self.log.name.as_ref());
        let session = file.split('.').next().unwrap_or_default().into();
        let entry = Entry::Session(Header { version: VERSION, session, ..Header::default() });
        self.log.lines.push(Line { id: 0, parent: None, time: time.to_owned(), entry });
        self.follows.push(None);
    }

    /// The index of the entry that a new one follows.
    fn place(&self, line: &Line) -> Result<Option<usize>, &'static str> {
        match (self.log.lines.last(), &line.entry) {
            (None, Entry::Session(_)) if line.id == 0 => Ok(None),
            (None, _) => Err("a journal starts with a session entry"),
            (Some(last), _) if line.id <= last.id || line.id > MAX_ID => {
                Err("its id is out of order")
            }
            (_, Entry::Rewind { from }) => {
                let parent = line.parent.filter(|parent| *parent.max(from) < line.id);
                parent.map(|id| self.log.index_of(id)).ok_or("it leads to no earlier entry")
            }
            _ => Ok(Some(self.log.lines.len() - 1)),
        }
    }

    fn check_version(&self, version: u64) -> Result<()> {
        if version > VERSION.into() {
            return Err(self.log.unusable(&format!("format {version} needs a newer Gitagent")));
        }
        Ok(())
    }
}
