//! Work that goes to a git remote: the clones of repo mode and of e2b, and journals.
//! A token reaches only its own host, and never the disk or a command line. Work is deleted only
//! once it is pushed.

mod access;
mod checkout;
mod relay;
pub mod sessions;

pub use access::Access;
pub use checkout::{
    Checkout, Options, PartialClone, commit_subject, private_folder, session_branch, stored_branch,
    without_model,
};
pub use relay::Relay;
