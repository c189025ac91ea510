//! The record of a session: one append-only JSONL file with one writer. A live session and one
//! read back from its file go through the same fold. `docs/sessions.md` gives the format.

mod backend;
mod compaction;
mod conversation;
mod entry;
mod log;
mod order;
mod parse;
mod route;
mod seen;
mod store;
mod workspace;
mod writer;

pub use backend::{JournalSink, JournalStore, Match, Summary, title};
pub use conversation::{CUT_OFF, Conversation, Step};
pub use entry::{Compaction, Entry, Header, Kind, Line, RecordedSetup, Root};
pub use log::Log;
pub use route::RewindRoute;
pub use seen::{SeenFiles, Unseen};
pub use store::SessionStore;
pub use writer::{Journal, extend, file_stem, is_running};

pub const VERSION: u32 = 4;
