//! What the voice package keeps of a chat, for each git branch: its history, a summary of it, and
//! the context that both models are given.

mod context;
mod history;
mod name;
mod paths;
mod summary;

pub use context::{Context, FOR_AGENT, FOR_VOICE, context};
pub use history::{append, append_to, delete, load};
pub use paths::Chat;
pub use summary::summarize;
