//! The data that crosses the engine's boundaries. Nothing here does I/O.

mod history;
mod message;
mod request;
mod usage;

pub use history::{
    Call, CallResult, Flaw, History, Image, Item, Origin, Part, Prompt, Reply, StopReason,
};
pub use message::{AssistantMessage, DeltaKind, Message, Subtype};
pub use request::{Constraints, ToolSpec};
pub use usage::{Costs, ModelUsage, Usage};

/// A JSON object, in the order of its keys.
pub type Object = serde_json::Map<String, serde_json::Value>;
