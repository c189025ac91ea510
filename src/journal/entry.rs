//! The lines of a journal.

use serde::{Deserialize, Serialize};

use crate::protocol::{
    CallId, CallResult, Object, Origin, Prompt, Reply, SessionId, SnapshotId, Usage,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Entry {
    Session(Header),
    /// The commit checked out in the agent's folder, when it differs from the one last recorded.
    Agent {
        commit: String,
    },
    /// What the model is sent besides the conversation, when it differs from what was last recorded.
    Setup(RecordedSetup),
    Prompt(Prompt),
    /// A user message that came while a prompt was being answered.
    Steer(Prompt),
    /// A message from Gitagent itself to the model.
    Reminder(Prompt),
    /// A failed or aborted reply is recorded too, but never sent to a model.
    Reply(Reply),
    /// A call waits for a person or the host to approve it.
    Approval {
        call_id: CallId,
        /// A hash of the change to a file that was shown.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        change: Option<String>,
    },
    /// A call is about to run. `args` is set if hooks or an approver changed the model's.
    Started {
        call_id: CallId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        args: Option<Object>,
    },
    Result(CallResult),
    /// A request that cost money but produced no reply, such as a summary or a failed attempt.
    Spend {
        origin: Origin,
        usage: Usage,
    },
    Compaction(Compaction),
    /// The workspace before a command. `snapshot` is `None` if none could be taken. Until version
    /// 3, this and `After` enclosed all the changes of a prompt or of a rewind.
    Before {
        snapshot: Option<SnapshotId>,
        /// The id under which the snapshot store tracks the running command.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        watch: Option<String>,
    },
    After {
        snapshot: SnapshotId,
        /// Taken when the session was next opened, since a crash prevented it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        late: bool,
        /// The records of the edits that any session made while the command ran.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edits: Vec<SnapshotId>,
        /// If it is late, the files that are known to have changed before the crash.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        own: Vec<String>,
    },
    /// A tool, or a rewind, is about to change these files. It has a `record` in the snapshot
    /// store, or else the `cause` of having none.
    Changed {
        #[serde(default, skip_serializing_if = "Root::is_workspace")]
        root: Root,
        paths: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        record: Option<SnapshotId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        rewind: bool,
    },
    /// The last change with this record failed, and left its files as they were.
    Unchanged {
        record: SnapshotId,
    },
    /// The conversation continues from this entry's parent. `from` is the last entry before the
    /// rewind.
    Rewind {
        from: u64,
    },
    Error {
        message: String,
    },
    End,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub version: u32,
    pub session: SessionId,
    pub agent: String,
    #[serde(default)]
    pub kind: Kind,
    /// For a sub-agent, the session that all the delegating began in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<SessionId>,
    /// The sessions whose entries this one starts with, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forked_from: Vec<SessionId>,
    /// The real path of the workspace, unless that is the agent's own folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// The key of that workspace's project, by which it is known again after a move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedSetup {
    pub system: String,
    /// Each has `name`, `description` and `parameters`.
    pub tools: Vec<serde_json::Value>,
}

/// The folder that recorded paths are relative to.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Root {
    #[default]
    Workspace,
    /// Where the agent saves its memory and skills.
    Agent,
    /// The project's private memory.
    Project,
}

impl Root {
    fn is_workspace(&self) -> bool {
        *self == Self::Workspace
    }
}

/// Who started a session.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SessionKind"))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    User,
    SubAgent,
    Workflow,
    Schedule,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line<E = Entry> {
    pub id: u64,
    pub parent: Option<u64>,
    pub time: String,
    #[serde(flatten)]
    pub entry: E,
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
