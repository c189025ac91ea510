//! The data that crosses the engine's boundaries. Nothing here does I/O.

mod change;
mod effort;
mod error;
mod history;
mod hook;
mod ids;
mod image;
mod message;
mod names;
mod permissions;
mod request;
mod system;
mod tool_filter;
mod usage;

pub use change::{FileAction, FileChange, FileVersion, Hunk};
pub use effort::Effort;
pub(crate) use error::bail;
pub use error::{Error, ErrorContext, ErrorKind, Hint, Result, Wording};
pub use history::{Call, CallResult, Flaw, History, Item, Origin, Part, Prompt, Reply, StopReason};
pub use hook::{HookEvent, HookKind};
pub use ids::{CallId, SessionId, SnapshotId};
pub use image::{Image, MAX_MESSAGE_BYTES, check_message_size};
pub use message::{AssistantMessage, DeltaKind, Message, Subtype};
pub use names::{covers_tool, key_letters, matches_pattern, own_tool_name, tool_spellings};
pub use permissions::{PermissionMode, Permissions, split_rule};
pub use request::{Access, Constraints, Parameters, ToolSpec};
pub use system::{CloneInfo, ComplianceRule, Details, PendingCall, RunResult, SandboxInfo};
pub use tool_filter::{ToolFilter, split_tool_names};
pub use usage::{Costs, ModelUsage, Usage};

/// A JSON object, in the order of its keys.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The result of a call that was stopped, or never started, because its run was.
pub const ABORTED: &str = "Operation aborted";

/// The time as every stored file spells it: ISO 8601 in UTC, with milliseconds.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
