//! The lines of a journal.

use serde::{Deserialize, Serialize};

use crate::protocol::{CallResult, Origin, Prompt, Reply, Usage};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Session(Header),
    /// The commit checked out in the agent's folder, when it differs from the one last recorded.
    Agent {
        commit: String,
    },
    Prompt(Prompt),
    /// A user message that came while a prompt was being answered.
    Steer(Prompt),
    /// A message from Gitagent itself to the model.
    Reminder(Prompt),
    /// A failed or aborted reply is recorded too, but never sent to a model.
    Reply(Reply),
    Result(CallResult),
    /// A request that was paid for and gave no reply, such as a summary or a failed attempt.
    Spend {
        origin: Origin,
        usage: Usage,
    },
    Compaction(Compaction),
    Error {
        message: String,
    },
    End,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub session: String,
    pub agent: String,
}

/// Replaces the older part of the history with `head`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compaction {
    pub head: Prompt,
    /// How many of the last items stay.
    pub keep: usize,
    /// The results among them are abridged to this many characters, and lose their images.
    pub result_limit: Option<usize>,
}
