//! What a call did to a file, and what it showed the model of one.

use serde::{Deserialize, Serialize};

/// The change that a `write` or an `edit` makes. Secrets are masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    /// The file behind any links: relative inside the working folder, and absolute outside it.
    pub path: String,
    pub is_new: bool,
    /// Absent if the file is binary, or the change is too large to show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hunks: Option<Vec<Hunk>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    /// The number of its first line before the change, from 1.
    pub old_start: usize,
    pub new_start: usize,
    /// Each starts with `+`, `-` or a space, and has no line ending.
    pub lines: Vec<String>,
}

/// A version of a file that a call read or wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    /// Spelt as in [`FileChange`].
    pub path: String,
    pub hash: String,
    #[serde(flatten)]
    pub action: FileAction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum FileAction {
    /// Lines `first` to `last` of `total` were shown.
    Read {
        first: usize,
        last: usize,
        total: usize,
    },
    /// It was read, but cannot be shown whole as text.
    Opened,
    Wrote,
    /// `from` is the hash of the version that the edit was applied to.
    Edited {
        from: String,
    },
}
