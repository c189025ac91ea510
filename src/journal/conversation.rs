//! The fold from entries to what the model is sent.

use super::{Compaction, Entry};
use crate::files::text;
use crate::protocol::{Call, CallResult, History, Item, Part, Prompt, StopReason};

const CUT_OFF: &str = "The session ended before this call returned, so it may or may not have run.";

#[derive(Debug, Default)]
pub struct Conversation {
    history: History,
    /// The last reply's calls, each with its result once that is in. Results arrive in any order.
    open: Vec<(Call, Option<CallResult>)>,
    requests: Vec<String>,
}

impl Conversation {
    pub fn history(&self) -> &History {
        &self.history
    }

    /// All that the user has said, also before a compaction.
    pub fn requests(&self) -> &[String] {
        &self.requests
    }

    pub fn apply(&mut self, entry: Entry) {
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
                self.open = reply.calls().map(|call| (call.clone(), None)).collect();
                self.history.push(Item::Reply(reply));
            }
            Entry::Result(result) => {
                if let Some((_, slot)) =
                    self.open.iter_mut().find(|(call, _)| call.id == result.call_id)
                {
                    *slot = Some(result);
                }
                if self.open.iter().all(|(_, result)| result.is_some()) {
                    self.close_open_calls();
                }
            }
            Entry::Compaction(compaction) if compaction.is_clearing() => {
                self.open.clear();
                self.requests.clear();
                self.history.replace(Vec::new());
            }
            Entry::Compaction(compaction) => {
                // The session that wrote it was resumed, so it counted the calls as closed.
                self.close_open_calls();
                self.history.replace(compaction.applied_to(self.history.items()));
            }
            Entry::Session(_)
            | Entry::Agent { .. }
            | Entry::Spend { .. }
            | Entry::Before { .. }
            | Entry::After { .. }
            | Entry::Rewind { .. }
            | Entry::Error { .. }
            | Entry::End => {}
        }
    }

    /// Becomes `other`, in a new generation.
    pub fn replace(&mut self, other: Self) {
        self.history.replace(other.history.items().to_vec());
        (self.open, self.requests) = (other.open, other.requests);
    }

    pub(super) fn close_open_calls(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let results = self
            .open
            .drain(..)
            .map(|(call, result)| result.unwrap_or_else(|| CallResult::error(&call, CUT_OFF)));
        self.history.push(Item::Results(results.collect()));
    }
}

impl Compaction {
    /// Keeps nothing, and puts nothing in its place.
    pub fn clearing() -> Self {
        Self { head: Prompt::text(""), keep: 0, result_limit: None }
    }

    pub fn is_clearing(&self) -> bool {
        self.keep == 0 && self.head.content.is_empty() && self.head.images.is_empty()
    }

    fn applied_to(&self, items: &[Item]) -> Vec<Item> {
        let last = items[items.len().saturating_sub(self.keep)..].iter();
        let kept =
            last.skip_while(|item| matches!(item, Item::Results(_))).cloned().map(|mut item| {
                match (&mut item, self.result_limit) {
                    // A signature covers the history before it, which is gone.
                    (Item::Reply(reply), _) => {
                        reply.parts.retain(|part| !matches!(part, Part::Thinking { .. }))
                    }
                    (Item::Results(results), Some(limit)) => {
                        for result in results {
                            result.content = text::abridge(&result.content, limit).into_owned();
                            result.images.clear();
                        }
                    }
                    _ => {}
                }
                item
            });
        std::iter::once(Item::Prompt(self.head.clone())).chain(kept).collect()
    }
}
