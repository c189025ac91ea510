//! The interface through which the scheduler runs prompts and reports to its client.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Schedule;
use crate::protocol::Result;

#[derive(Deserialize)]
pub struct Job {
    pub id: String,
    pub prompt: String,
    /// Cancelled when this run is to stop.
    #[serde(skip)]
    pub stop: CancellationToken,
}

impl Job {
    pub fn of(schedule: &Schedule) -> Self {
        let (id, prompt) = (schedule.id.clone(), schedule.prompt.clone());
        Self { id, prompt, stop: CancellationToken::new() }
    }
}

/// Runs a job's prompt. The command and the SDK implement it.
#[async_trait]
pub trait Runner: Send + Sync {
    async fn run_prompt(&self, job: &Job) -> Result<String>;
    fn observer(&self) -> &dyn ScheduleObserver;
}

/// Hears how the jobs go.
pub trait ScheduleObserver: Send + Sync {
    fn on_event(&self, message: &ScheduleEvent);

    fn warn(&self, text: &str);
    /// A job's whole answer, or the cause of its failure. An event has only the start of it.
    fn finished(&self, _id: &str, _answer: &Result<String>) {}
    /// The next time of each job that has one, at the start and whenever the jobs change.
    fn on_upcoming(&self, upcoming: &[NextRun]);
}

/// A job's id, and when it next runs.
pub type NextRun<'a> = (&'a str, jiff::ZonedDateTime);

/// In both, `ts` is when the run started.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ScheduleEvent<'a> {
    ScheduleStart { id: &'a str, prompt: &'a str, ts: &'a str },
    ScheduleResult { id: &'a str, result: &'a str, success: bool, ts: &'a str },
}
