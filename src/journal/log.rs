//! A journal that has been read. Rewinds make its entries a tree, and the path from the first entry
//! to the last is the conversation. The file is untrusted.

use super::{Conversation, Entry, Header, Line};
use crate::protocol::{Costs, ErrorKind, Prompt, Reply, Result};

/// Replaces a message that damage destroyed, so that the reply after it follows a user message.
const GAP: &str = "A part of this conversation was lost here, as in a power cut.";

#[derive(Debug, Default)]
pub struct Log {
    pub(super) name: String,
    pub(super) lines: Vec<Line>,
    /// For each line, whether it is part of the current conversation.
    pub(super) is_current: Vec<bool>,
    /// The numbers of the file's lines that are damaged.
    pub(super) damaged: Vec<u64>,
    pub(super) version: u32,
    /// The length without a torn last line.
    pub whole_bytes: u64,
    pub(super) lacks_newline: bool,
}

impl Log {
    /// The index of the entry with this id or, if damage destroyed it, of the one before.
    pub(super) fn index_of(&self, id: u64) -> Option<usize> {
        self.lines.partition_point(|line| line.id <= id).checked_sub(1)
    }

    pub fn header(&self) -> Result<&Header> {
        match self.lines.first().map(|line| &line.entry) {
            Some(Entry::Session(header)) => Ok(header),
            _ => Err(ErrorKind::Storage.error(format!("{} holds no session.", self.name))),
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

    /// All replies, including rewound ones, so that a turn's number is never reused.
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
                costs.add(origin.label(), usage);
            }
        }
        costs
    }

    pub fn into_conversation(self) -> Conversation {
        let current = self.lines.into_iter().zip(self.is_current).filter(|(_, is)| *is);
        let (mut last, mut follows_gap) = (None, false);
        let entries = current.flat_map(|(line, _)| {
            follows_gap |= !self.damaged.is_empty() && line.parent > last;
            last = Some(line.id);
            // Providers require a user message or a tool result before each reply.
            let lacks_question = follows_gap && matches!(line.entry, Entry::Reply(_));
            follows_gap &= !matches!(line.entry, Entry::Reply(_) | Entry::Prompt(_));
            let note = lacks_question.then(|| Entry::Reminder(Prompt::text(GAP)));
            note.into_iter().chain([line.entry])
        });
        Conversation::of(entries, self.damaged.is_empty())
    }
}
