//! Builds the history that is sent to the model from a journal's entries.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use super::{Compaction, Entry, SeenFiles, compaction};
use crate::protocol::{Call, CallId, CallResult, History, Item, PendingCall, StopReason};

pub const CUT_OFF: &str =
    "The session ended before this call returned, so it may or may not have run.";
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
    /// All calls for which approval has been asked, each with the hash of what was shown.
    asked: HashMap<CallId, Option<String>>,
    /// The ids of the user's messages, each with whether it belongs to the last prompt.
    message_ids: HashMap<String, bool>,
    /// The error that came after the last reply.
    failure: Option<String>,
}

impl Conversation {
    /// Builds the conversation of a stopped session. A call that may have run gets an error
    /// result. One that never started stays open until something else comes.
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
            if is_whole && matches!(entry, Entry::Approval { .. } | Entry::Started { .. }) {
                conversation.started.get_or_insert_default();
            }
            conversation.add(entry);
        }
        let cut_off = conversation.waiting().filter(|it| may_have_run(&conversation.started, it));
        for result in Vec::from_iter(cut_off.map(|call| CallResult::error(call, CUT_OFF))) {
            conversation.add(Entry::Result(result));
        }
        conversation.started.get_or_insert_default();
        conversation.compact();
        conversation
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn next_step(&self) -> Step {
        let waiting: Vec<_> = self.waiting().cloned().collect();
        match self.history.items().last() {
            _ if !waiting.is_empty() => Step::Run(waiting),
            None | Some(Item::Reply(_)) => Step::Done,
            Some(Item::Prompt(_) | Item::Results(_)) => Step::Ask,
        }
    }

    fn waiting(&self) -> impl Iterator<Item = &Call> {
        self.open.iter().filter(|(_, result)| result.is_none()).map(|(call, _)| call)
    }

    /// The open calls that wait for approval.
    pub fn pending(&self) -> Vec<PendingCall> {
        let asked = self.waiting().filter(|call| self.was_asked(&call.id)).cloned();
        asked
            .map(|it| PendingCall { tool_call_id: it.id, tool_name: it.name, args: it.args })
            .collect()
    }

    pub fn was_asked(&self, call: &CallId) -> bool {
        self.asked.contains_key(call)
    }

    pub fn shown_change(&self, call: &CallId) -> Option<String> {
        self.asked.get(call).cloned().flatten()
    }

    /// For a live call, whose `Approval` goes to the journal alone.
    pub fn note_asked(&mut self, call: CallId) {
        self.asked.entry(call).or_default();
    }

    /// Whether the message of that id belongs to the last prompt. `None` if there is none.
    pub fn is_current_message(&self, id: &str) -> Option<bool> {
        self.message_ids.get(id).copied()
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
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
        if matches!(entry, Entry::Prompt(_)) {
            self.message_ids.values_mut().for_each(|is_current| *is_current = false);
        }
        match entry {
            Entry::Prompt(mut prompt) | Entry::Steer(mut prompt) => {
                self.close_open_calls();
                self.message_ids.extend(prompt.id.take().map(|id| (id, true)));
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
                self.failure = None;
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
                let (started, asked) = (self.started.take(), take(&mut self.asked));
                let message_ids = take(&mut self.message_ids);
                self.replace(Self { started, asked, message_ids, ..Self::default() })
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
            Entry::Approval { call_id, change } => drop(self.asked.insert(call_id, change)),
            Entry::Error { message } => self.failure = Some(message),
            Entry::Session(_)
            | Entry::Setup(_)
            | Entry::Agent { .. }
            | Entry::Spend { .. }
            | Entry::Before { .. }
            | Entry::After { .. }
            | Entry::Changed { .. }
            | Entry::Unchanged { .. }
            | Entry::Rewind { .. }
            | Entry::End => {}
        }
    }

    fn compact(&mut self) {
        if !self.compactions.is_empty() {
            let items = compaction::apply(self.history.take(), take(&mut self.compactions));
            self.history.replace(items);
        }
    }

    /// Gives each call that has no result an error.
    pub fn close_open_calls(&mut self) {
        if self.open.is_empty() {
            return;
        }
        self.awaited.clear();
        let started = self.started.as_mut().map(take);
        let results = self.open.drain(..).map(|(call, result)| {
            let cause = if may_have_run(&started, &call) { CUT_OFF } else { NOT_STARTED };
            result.unwrap_or_else(|| CallResult::error(&call, cause))
        });
        self.history.push(Item::Results(results.collect()));
    }
}

fn may_have_run(started: &Option<HashSet<CallId>>, call: &Call) -> bool {
    started.as_ref().is_none_or(|started| started.contains(&call.id))
}
