//! A journal as read back. Rewinds make a tree of its entries, and the way from the first entry to
//! the last is the conversation. The file may come from anywhere, so nothing in it is assumed.

use super::{Conversation, Entry, Header, Line};
use crate::protocol::{Costs, Prompt, Reply};

/// Stands in the conversation where damage has destroyed what a reply answered.
const GAP: &str = "A part of this conversation was lost here, as in a power cut.";

#[derive(Debug, Default)]
pub struct Log {
    pub(super) name: String,
    pub(super) lines: Vec<Line>,
    /// For each line, whether the conversation leads through it.
    pub(super) is_current: Vec<bool>,
    /// The numbers of the file's lines that are damaged.
    pub(super) damaged: Vec<u64>,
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
    /// The index of the entry with this id or, if damage destroyed it, of the one before.
    pub(super) fn index_of(&self, id: u64) -> Option<usize> {
        self.lines.partition_point(|line| line.id <= id).checked_sub(1)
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
        let (mut last, mut follows_gap) = (None, false);
        Conversation::of(current.flat_map(|(line, _)| {
            follows_gap |= !self.damaged.is_empty() && line.parent > last;
            last = Some(line.id);
            // Providers want a user's message or a result before each reply.
            let lacks_question = match line.entry {
                Entry::Reply(_) => std::mem::take(&mut follows_gap),
                Entry::Prompt(_) => {
                    follows_gap = false;
                    false
                }
                _ => false,
            };
            let note = lacks_question.then(|| Entry::Reminder(Prompt::text(GAP)));
            note.into_iter().chain([line.entry])
        }))
    }
}
