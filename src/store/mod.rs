//! The `store` option: what would be on disk, kept by the host as append-only logs of text. A log
//! grows only from the length that its writer expects, which is all the locking there is.
//! `docs/store.md` gives the interface and the logs' formats.

mod audit;
mod client;
mod folder;
mod journals;
mod replica;
mod scratch;

pub use client::{Client, log_name};
pub use folder::StoredFolder;
pub use replica::{Part, Replica, Wanted};
