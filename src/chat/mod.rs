//! The web UI's chat for each git branch: its history, its summary, and the context given to the
//! voice model and to the agent. A chat spans many sessions and includes speech that no session
//! sees, so it is stored apart from the journals.

mod context;
mod history;
mod name;
mod paths;
mod summary;

pub use context::{Context, FOR_AGENT, FOR_VOICE, context};
pub use history::{append, delete, load};
pub use paths::Chat;
pub use summary::summarize;
