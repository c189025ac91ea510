//! Notices a model that makes the same calls and gets the same results, turn after turn.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use crate::files::text;
use crate::protocol::{Call, CallResult};

/// The model is told each time that it has failed this many more turns in the same way.
const REMIND_EVERY: u32 = 3;
const MAX_FAILED_TURNS: u32 = 10;
const QUOTED_CHARS: usize = 300;
const NOTHING_NEW: &str = "You have made this call before, with the same result. Unless you are waiting for a change, take the next step, or give your final answer without a call.";

#[derive(Default)]
pub(super) struct Repeats {
    /// A hash of each call so far, with its result.
    seen: HashSet<u64>,
    hasher: RandomState,
    /// Turns with a failed call, from the last turn in which anything new happened.
    failed_turns: u32,
    /// Turns in a row whose calls all succeeded and brought nothing new.
    idle_turns: u32,
}

pub(super) enum Verdict {
    Proceed,
    /// With the text for the model.
    Remind(String),
    /// With the error for the user.
    Stop(String),
}

impl Repeats {
    /// Takes one turn's calls, and their results in the same order. A new call or a new result is
    /// progress. A repeated success may be polling, so the model is told of it once and not stopped.
    pub fn observe(&mut self, calls: &[Call], results: &[CallResult]) -> Verdict {
        let known = self.seen.len();
        for (call, result) in calls.iter().zip(results) {
            if self.seen.insert(self.hasher.hash_one((&call.name, &call.args, &result.content))) {
                self.failed_turns = 0;
            }
        }
        let Some(CallResult { name, content, .. }) = results.iter().find(|result| result.is_error)
        else {
            self.idle_turns = if self.seen.len() > known { 0 } else { self.idle_turns + 1 };
            return if self.idle_turns == 1 {
                Verdict::Remind(NOTHING_NEW.into())
            } else {
                Verdict::Proceed
            };
        };
        self.failed_turns += 1;
        match self.failed_turns {
            turns @ MAX_FAILED_TURNS.. => Verdict::Stop(format!(
                "The model is stuck in a loop: it repeated calls that failed in the same way for {turns} turns. The last error of {name}: {}",
                text::abridge(content, QUOTED_CHARS)
            )),
            turns if turns % REMIND_EVERY == 0 => Verdict::Remind(format!(
                "You are repeating the same call of {name}, and it fails with the same error each time. Read the error and do something different, or stop and say what blocks you."
            )),
            _ => Verdict::Proceed,
        }
    }
}
