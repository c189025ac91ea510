//! Puts in place what an agent needs before it can load.

mod scaffold;

pub use scaffold::{Scaffolded, scaffold};
