//! Puts in place what an agent needs before it can load.

mod fetch;
mod scaffold;
mod staging;

pub use fetch::fetch;
pub use scaffold::{Scaffolded, scaffold};
