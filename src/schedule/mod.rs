//! Runs prompts on a schedule, from the files under `schedules/`. Even with several schedulers in
//! different processes, each firing runs at most once, and a job's runs never overlap.

mod definition;
mod job;
mod locks;
mod runner;
mod runs;
mod scheduler;
mod store;
mod timing;

pub use definition::{Mode, RawSchedule, Schedule};
pub use job::Run;
pub use runner::{Job, NextRun, Runner, ScheduleEvent, ScheduleObserver};
pub use runs::ScheduleRun;
pub use scheduler::{Files, serve};
pub use store::{Changes, Found, Listing, Store};
pub use timing::{Tick, Timer, local_zone, named_zone};
