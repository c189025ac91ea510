//! OAuth for remote servers. Only [`log_in`] involves a browser: a session uses the stored tokens,
//! refreshes them, and otherwise says which command to run.

mod authorizer;
mod callback;
mod login;
mod refresh;
mod requests;
mod store;

pub(super) use authorizer::{Authorizer, BearerClient};
pub use login::Browser;
pub(super) use login::log_in;
pub(super) use store::SignInFile;
