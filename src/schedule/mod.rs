//! Prompts that run on time, from the files under `schedules/`. However many schedulers serve an
//! agent, in whatever processes, each firing has one run at most, and a job's runs never overlap.

mod definition;
mod job;
mod locks;
mod runs;
mod scheduler;
mod store;
mod timing;

use async_trait::async_trait;
use serde::Serialize;

pub use definition::{Mode, Schedule, Written};
pub use job::{Job, Run};
pub use scheduler::{Files, serve};
pub use store::{Changes, Found, Listing, Store};
pub use timing::{Alarm, Ring, local_zone};

/// Whoever answers the prompts and hears how they went: the command line, or JavaScript.
#[async_trait]
pub trait Runner: Send + Sync {
    async fn run_prompt(&self, job: &Job) -> Result<String, String>;

    fn announce(&self, message: &Announcement);

    fn warn(&self, text: &str);

    /// The next time of each job that has one, at the start and whenever the jobs change.
    fn armed(&self, upcoming: &[NextRun]);
}

/// A job's id, and when it next runs.
pub type NextRun<'a> = (&'a str, jiff::ZonedDateTime);

/// In both, `ts` is when the run started.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Announcement<'a> {
    ScheduleStart { id: &'a str, prompt: &'a str, ts: &'a str },
    ScheduleResult { id: &'a str, result: &'a str, success: bool, ts: &'a str },
}
