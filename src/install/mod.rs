//! Fetches, scaffolds and installs what an agent needs before it can load.

mod fetch;
pub mod plugin;
mod scaffold;
mod staging;

pub use fetch::fetch;
pub use scaffold::{Scaffold, Scaffolded, scaffold};
