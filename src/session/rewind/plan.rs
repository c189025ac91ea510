//! What a rewind would do, and what it did.

use serde::{Deserialize, Serialize};

use crate::snapshot::ChangeKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "RewindTarget"))]
#[serde(rename_all = "camelCase")]
pub enum Target {
    /// Before this prompt, counted from 1.
    Prompt(u32),
    /// Just before the last rewind.
    Undo,
}

/// Paths count from the workspace, and are whole for a file outside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RewindPlan {
    pub target: Target,
    /// The start of the prompt that is the target.
    pub title: Option<String>,
    pub files: Vec<PlannedFile>,
    pub kept: Vec<KeptFile>,
    /// The journal is old, and has snapshots around whole prompts, not around commands.
    pub has_whole_prompts: bool,
    /// Shell commands that print a file as it was before work that a crash cut off.
    pub earlier_versions: Vec<String>,
    /// Some command's changes stay, since no snapshot was taken.
    pub lacks_snapshot: bool,
    /// Some command's changes stay, since its snapshot is damaged.
    pub has_damaged_snapshot: bool,
    /// How many prompts leave the conversation.
    pub dropped_prompts: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PlannedFile {
    pub path: String,
    pub action: ChangeKind,
    /// It changed while a command ran, so somebody else may have changed it.
    pub is_by_command: bool,
}

/// A file in which some change stays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KeptFile {
    pub path: String,
    pub reason: KeepReason,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum KeepReason {
    ChangedAfterCrash,
    LeftOutSince,
    EditedSince,
    DamagedCopy,
    /// With the cause.
    NotRecorded(String),
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Rewound {
    pub plan: RewindPlan,
    /// Where the deleted files are, if there were any.
    pub trash: Option<String>,
    /// What the user must know about the commit of memory and skills.
    pub remarks: Vec<String>,
}

impl Target {
    /// As in "Rewind to …".
    pub fn name(self) -> String {
        match self {
            Self::Prompt(number) => format!("before prompt {number}"),
            Self::Undo => "before the last rewind".into(),
        }
    }
}
