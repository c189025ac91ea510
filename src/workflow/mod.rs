//! Workflows: their files, and running their steps as sessions. A run that stops keeps what it
//! has finished.

mod definition;
pub mod expression;
pub mod flows;
mod progress;
mod run;
mod step;
mod stored_run;
pub mod template;

pub use definition::Definition;
pub use progress::StepResult;
pub use run::{Completed, Observer, Runner, Start};
pub use stored_run::StoredRun;
