//! Work that goes to a git remote: repo mode's clones and their session branches, and journals.
//! A token reaches only its own host, and never the disk or a command line. Work is deleted only
//! once it is pushed.

mod access;
mod checkout;
pub mod sessions;

pub use access::Access;
pub use checkout::{Checkout, Options};
