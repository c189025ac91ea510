//! A journal as read back. Rewinds make a tree of its entries, and the way from the first entry to
//! the last is the conversation. The file may come from anywhere, so nothing in it is assumed.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::{Conversation, Entry, Header, Line, VERSION};
use crate::files::{self, text};
use crate::protocol::{Costs, Prompt, Reply};

/// Above the largest message, with room for its escapes.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// The largest whole number that every JSON reader keeps.
const MAX_ID: u64 = (1 << 53) - 1;

#[derive(Debug, Default)]
pub struct Log {
    name: String,
    lines: Vec<Line>,
    /// For each line, whether the conversation leads through it.
    is_current: Vec<bool>,
    pub(super) version: u32,
    /// The length without a torn last line.
    pub whole_bytes: u64,
    pub(super) lacks_newline: bool,
}

/// A stretch of time in which the session may have changed files.
#[derive(Debug, Clone)]
pub struct Span {
    /// The index of the line that opened it.
    start: usize,
    /// `None` if no snapshot could be taken.
    pub before: Option<String>,
    /// `None` if it is still open.
    pub after: Option<String>,
    /// Its end was not recorded in time, so it may hold the changes of others.
    pub is_late: bool,
}

/// The way back to an earlier point.
pub struct Route {
    /// The entry that the conversation goes on from.
    pub to: u64,
    /// What to undo, oldest first.
    pub spans: Vec<Span>,
    /// How many prompts leave the conversation.
    pub dropped: usize,
}

impl Log {
    pub fn read(path: &Path) -> Result<Self, String> {
        let name = path.to_string_lossy();
        let file = files::open(path).map_err(|error| files::describe(&error, &name))?;
        Self::parse(BufReader::new(file), &name)
    }

    pub fn parse(reader: impl BufRead, name: &str) -> Result<Self, String> {
        Self::parse_until(reader, name, |_| false)
    }

    /// Stops after the first entry that `is_enough`.
    pub(super) fn parse_until(
        mut reader: impl BufRead,
        name: &str,
        is_enough: impl Fn(&Entry) -> bool,
    ) -> Result<Self, String> {
        let mut log = Self { name: name.to_owned(), ..Self::default() };
        let (mut follows, mut bytes) = (Vec::new(), Vec::new());
        for number in 1.. {
            files::read_line(&mut reader, &mut bytes, MAX_LINE_BYTES)
                .map_err(|error| files::describe(&error, name))?;
            let is_ended = bytes.ends_with(b"\n");
            let json = bytes.strip_prefix(text::BOM.as_bytes()).unwrap_or(&bytes).trim_ascii();
            let damaged = |cause: &dyn std::fmt::Display| {
                format!(
                    "{name}: line {number} is damaged ({cause}). The file is left as it is. To use the part before, keep a copy and delete that line and the rest."
                )
            };
            match serde_json::from_slice::<Line>(json) {
                Ok(line) => {
                    if let Entry::Session(header) = &line.entry {
                        check_version(header.version.into(), name)?;
                        log.version = header.version;
                    }
                    follows.push(log.place(&line).map_err(|cause| damaged(&cause))?);
                    log.lines.push(line);
                }
                Err(_) if !is_ended => break,
                Err(_) if json.is_empty() => {}
                Err(error) => {
                    let loose: Value = serde_json::from_slice(json).unwrap_or_default();
                    check_version(loose["version"].as_u64().unwrap_or(0), name)?;
                    return Err(damaged(&error));
                }
            }
            log.whole_bytes += bytes.len() as u64;
            log.lacks_newline = !is_ended;
            if log.lines.last().is_some_and(|line| is_enough(&line.entry)) {
                break;
            }
        }
        log.is_current = vec![false; log.lines.len()];
        for index in std::iter::successors(log.lines.len().checked_sub(1), |index| follows[*index])
        {
            log.is_current[index] = true;
        }
        Ok(log)
    }

    /// The index of the line that a new one follows.
    fn place(&self, line: &Line) -> Result<Option<usize>, &'static str> {
        match (self.lines.last(), &line.entry) {
            (None, Entry::Session(_)) if line.id == 0 => Ok(None),
            (None, _) => Err("a journal starts with a session entry"),
            (Some(last), _) if line.id <= last.id || line.id > MAX_ID => {
                Err("its id is out of order")
            }
            (_, Entry::Rewind { from }) => {
                let parent = self.index_of(*from).and(line.parent).and_then(|id| self.index_of(id));
                parent.map(Some).ok_or("it leads to no earlier entry")
            }
            _ => Ok(Some(self.lines.len() - 1)),
        }
    }

    fn index_of(&self, id: u64) -> Option<usize> {
        self.lines.binary_search_by_key(&id, |line| line.id).ok()
    }

    pub fn header(&self) -> Result<&Header, String> {
        match self.lines.first().map(|line| &line.entry) {
            Some(Entry::Session(header)) => Ok(header),
            _ => Err(format!("{} holds no session.", self.name)),
        }
    }

    /// All lines, those that were rewound too.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// The lines of the conversation.
    pub fn current(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().zip(&self.is_current).filter(|(_, is)| **is).map(|(line, _)| line)
    }

    /// The id of the last entry.
    pub fn tip(&self) -> u64 {
        self.lines.last().map_or(0, |line| line.id)
    }

    pub fn prompts(&self) -> impl Iterator<Item = (&Line, &Prompt)> {
        self.current().filter_map(|line| match &line.entry {
            Entry::Prompt(prompt) => Some((line, prompt)),
            _ => None,
        })
    }

    /// Rewound ones too: a turn's number is never given twice.
    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.lines.iter().filter_map(|line| match &line.entry {
            Entry::Reply(reply) => Some(reply),
            _ => None,
        })
    }

    pub fn costs(&self) -> Costs {
        let mut costs = Costs::default();
        for line in &self.lines {
            if let Entry::Reply(Reply { origin, usage, .. }) | Entry::Spend { origin, usage } =
                &line.entry
            {
                costs.add(format!("{}:{}", origin.provider, origin.model), usage);
            }
        }
        costs
    }

    fn all_spans(&self) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        let mut open: Option<usize> = None;
        for (start, line) in self.lines.iter().enumerate() {
            let (end, is_late) = match &line.entry {
                Entry::Before { snapshot } => (snapshot.as_ref(), true),
                Entry::After { snapshot, late } => (Some(snapshot), *late),
                _ => continue,
            };
            if let Some(at) = open.take_if(|_| end.is_some()) {
                (spans[at].after, spans[at].is_late) = (end.cloned(), is_late);
            }
            if let Entry::Before { snapshot } = &line.entry {
                open = snapshot.as_ref().map(|_| spans.len()).or(open);
                spans.push(Span { start, before: snapshot.clone(), after: None, is_late: true });
            }
        }
        spans
    }

    pub fn has_open_span(&self) -> bool {
        self.all_spans().iter().any(|span| span.before.is_some() && span.after.is_none())
    }

    /// Those of the conversation, oldest first.
    pub fn spans(&self) -> Vec<Span> {
        self.all_spans().into_iter().filter(|span| self.is_current[span.start]).collect()
    }

    /// To before a prompt, counted from 1.
    pub fn route_to_prompt(&self, number: u32) -> Option<Route> {
        let earlier = number.checked_sub(1)? as usize;
        let index = self.index_of(self.prompts().nth(earlier)?.0.id)?;
        Some(Route {
            to: self.lines[index - 1].id,
            spans: self.spans().into_iter().filter(|span| span.start > index).collect(),
            dropped: self.prompts().count() - earlier,
        })
    }

    /// To just before the last rewind.
    pub fn route_to_undo(&self) -> Option<Route> {
        let to = self.lines.iter().rev().find_map(|line| match line.entry {
            Entry::Rewind { from } => Some(from),
            _ => None,
        })?;
        let index = self.index_of(to)?;
        Some(Route {
            to,
            spans: self.all_spans().into_iter().filter(|span| span.start > index).collect(),
            dropped: self.prompts().filter(|(line, _)| line.id > to).count(),
        })
    }

    pub fn into_conversation(self) -> Conversation {
        let current = self.lines.into_iter().zip(self.is_current).filter(|(_, is)| *is);
        Conversation::of(current.map(|(line, _)| line.entry))
    }
}

fn check_version(version: u64, name: &str) -> Result<(), String> {
    if version > VERSION.into() {
        return Err(format!("{name}: format {version} needs a newer Gitagent"));
    }
    Ok(())
}
