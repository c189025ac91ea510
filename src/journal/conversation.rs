//! Builds the history that is sent to the model from a journal's entries.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use super::{Compaction, Entry, SeenFiles, compaction};
use crate::protocol::{Call, CallId, CallResult, History, Item, StopReason};

const CUT_OFF: &str = "The session ended before this call returned, so it may or may not have run.";
const NOT_STARTED: &str = "The session ended before this call was started, so it did not run.";
/// The first version of the journal that records the start of each call.
const RECORDS_STARTS: u32 = 4;

/// What a conversation needs next.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// A reply from the model.
    Ask,
    /// The results of these calls.
    Run(Vec<Call>),
    /// Nothing, until the user says more.
    Done,
}

#[derive(Debug, Default)]
pub struct Conversation {
    history: History,
    /// The last reply's calls, each with its result once that is in. Results arrive in any order.
    open: Vec<(Call, Option<CallResult>)>,
    /// Maps the id of each call with no result to its index in `open`.
    awaited: HashMap<CallId, usize>,
    /// Compactions not yet applied to `history`, each with the number of items before it.
    compactions: Vec<(usize, Compaction)>,
    requests: Vec<String>,
    seen: SeenFiles,
    /// The open calls that have started. `None` where the journal cannot tell.
    started: Option<HashSet<CallId>>,
}

impl Conversation {
    /// Builds the conversation of a stopped session. Calls that have no result get an error result.
    pub(super) fn of(entries: impl Iterator<Item = Entry>, is_whole: bool) -> Self {
        let mut conversation = Self::default();
        for entry in entries {
            if let Entry::Session(header) = &entry {
                conversation.close_open_calls();
                // A fork's first line is new, and the entries after it may be of any version.
                let can_tell =
                    is_whole && header.version >= RECORDS_STARTS && header.forked_from.is_empty();
                conversation.started = can_tell.then(HashSet::new);
            }
            conversation.add(entry);
        }
        conversation.close_open_calls();
        conversation.compact();
        conversation
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn next_step(&self) -> Step {
        let waiting = self.open.iter().filter(|(_, result)| result.is_none());
        let waiting: Vec<_> = waiting.map(|(call, _)| call.clone()).collect();
        match self.history.items().last() {
            _ if !waiting.is_empty() => Step::Run(waiting),
            None | Some(Item::Reply(_)) => Step::Done,
            Some(Item::Prompt(_) | Item::Results(_)) => Step::Ask,
        }
    }

    /// All that the user has said, also before a compaction.
    pub fn requests(&self) -> &[String] {
        &self.requests
    }

    pub fn seen_files(&self) -> &SeenFiles {
        &self.seen
    }

    pub fn apply(&mut self, entry: Entry) {
        self.add(entry);
        self.compact();
    }

    /// Puts edited copies in place of the items, in a new generation. Their count must not change,
    /// since compactions count items.
    pub fn rewrite(&mut self, items: Vec<Item>) {
        self.history.replace(items);
    }

    /// Replaces this conversation with `other`, and starts a new generation of the history.
    pub fn replace(&mut self, mut other: Self) {
        self.history.replace(other.history.take());
        *self = Self { history: take(&mut self.history), ..other };
    }

    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Prompt(prompt) | Entry::Steer(prompt) => {
                self.close_open_calls();
                self.requests.push(prompt.content.clone());
                self.history.push(Item::Prompt(prompt));
            }
            Entry::Reminder(prompt) => {
                self.close_open_calls();
                self.history.push(Item::Prompt(prompt));
            }
            Entry::Reply(reply)
                if matches!(reply.stop, StopReason::Error | StopReason::Aborted) => {}
            Entry::Reply(reply) => {
                self.close_open_calls();
                self.seen.deliver();
                self.open = reply.calls().map(|call| (call.clone(), None)).collect();
                self.awaited = reply.calls().map(|call| call.id.clone()).zip(0..).collect();
                self.history.push(Item::Reply(reply));
            }
            Entry::Result(mut result) => {
                if let Some(at) = self.awaited.remove(&result.call_id) {
                    result.change = None;
                    result.file.take().into_iter().for_each(|version| self.seen.add(*version));
                    self.open[at].1 = Some(result);
                }
                if self.awaited.is_empty() {
                    self.close_open_calls();
                }
            }
            Entry::Compaction(compaction) if compaction.is_clearing() => {
                let started = self.started.take();
                self.replace(Self { started, ..Self::default() })
            }
            Entry::Compaction(compaction) => {
                // The session that wrote it was resumed, so it counted the calls as closed.
                self.close_open_calls();
                self.seen.forget_text();
                self.compactions.push((self.history.items().len(), compaction));
            }
            Entry::Started { call_id, .. } => {
                if let Some(started) = &mut self.started {
                    started.insert(call_id);
                }
            }
            Entry::Session(_)
            | Entry::Setup(_)
            | Entry::Approval { .. }
            | Entry::Agent { .. }
            | Entry::Spend { .. }
            | Entry::Before { .. }
            | Entry::After { .. }
            | Entry::Changed { .. }
            | Entry::Unchanged { .. }
            | Entry::Rewind { .. }
            | Entry::Error { .. }
            | Entry::End => {}
        }
    }

    fn compact(&mut self) {
        if !self.compactions.is_empty() {
            let items = compaction::apply(self.history.take(), take(&mut self.compactions));
            self.history.replace(items);
        }
    }

    fn close_open_calls(&mut self) {
        if self.open.is_empty() {
            return;
        }
        self.awaited.clear();
        let started = self.started.as_mut().map(take);
        let results = self.open.drain(..).map(|(call, result)| {
            let may_have_run = started.as_ref().is_none_or(|started| started.contains(&call.id));
            result.unwrap_or_else(|| {
                CallResult::error(&call, if may_have_run { CUT_OFF } else { NOT_STARTED })
            })
        });
        self.history.push(Item::Results(results.collect()));
    }
}
