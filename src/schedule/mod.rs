//! Prompts that run on time, from the files under `schedules/`. However many schedulers serve an
//! agent, in whatever processes, each firing has one run at most, and a job's runs never overlap.

mod definition;
mod job;
mod locks;
mod runner;
mod runs;
mod scheduler;
mod store;
mod timing;

pub use definition::{Mode, Schedule, Written};
pub use job::Run;
pub use runner::{Announcement, Job, NextRun, Runner};
pub use scheduler::{Files, serve};
pub use store::{Changes, Found, Listing, Store};
pub use timing::{Alarm, Ring, local_zone};
