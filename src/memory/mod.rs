//! What an agent remembers: text files in layers, changed under a lock and committed. No change
//! removes a line that its author never saw. Everything here blocks.

mod commit;
mod delta;
mod entry;
mod excerpt;
mod forgotten;
mod history;
mod layers;
mod layout;
mod memories;
mod merge;
mod pattern;
mod plugin_layers;
mod project;
mod read;
mod redact;
mod search;
mod seed;
mod store;
mod uncommitted;

pub use commit::{
    Committer, NotCommitted, Saved, commit_uncommitted, follow_rewind, restore_uncommitted,
};
pub use entry::Entry;
pub use excerpt::{Excerpt, MAX_PROMPT_BYTES};
pub use forgotten::Forgotten;
pub use history::BlamedEntry;
pub use layers::{Layer, Layers};
pub use layout::{DEFAULT_PATH, DEFAULT_SUBJECT, TITLE, check_checked_out, lock, read_text};
pub use memories::Memories;
pub use merge::merge;
pub use pattern::Pattern;
pub use plugin_layers::PluginLayers;
pub use project::ProjectMemory;
pub use read::Memory;
pub use redact::Redactor;
pub use search::Found;
pub use seed::{ensure_repository, seed};
pub use store::{Change, Store, Stored};

use layout::{ARCHIVE, MAX_BYTES, archive_path};
