//! One run of a job, and its records.

use std::io;
use std::time::Duration;

use super::definition::check_id;
use super::locks::{Lock, take_stop};
use super::{Job, Runner, ScheduleEvent, Store, runs};
use crate::files::{off_thread, text};
use crate::protocol::{Error, ErrorContext, ErrorKind, Result, now};

const REPORTED_CHARS: usize = 2000;
const STOP_CHECK: Duration = Duration::from_millis(250);

/// Holds a job's lock, so that its runs never overlap.
pub struct Run {
    store: Store,
    lock: Lock,
}

impl Run {
    /// `None` if the job is running, here or in another process. It never yields, so of two
    /// callers the earlier one wins.
    pub fn begin(store: &Store, id: &str) -> Result<Option<Self>> {
        check_id(id)?;
        let lock = Lock::on_job(&store.state, id).map_err(|error| lock_failure(id, &error))?;
        Ok(lock.map(|lock| Self { store: store.clone(), lock }))
    }

    /// Returns the full answer or the cause of the failure. Either is also logged and reported to
    /// the runner.
    pub async fn execute(self, job: &Job, disables: bool, runner: &dyn Runner) -> Result<String> {
        let Self { store, lock } = self;
        let (id, started, observer) = (&job.id, now(), runner.observer());
        observer.on_event(&ScheduleEvent::ScheduleStart { id, prompt: &job.prompt, ts: &started });
        let mut running = runner.run_prompt(job);
        let answer = loop {
            match tokio::time::timeout(STOP_CHECK, &mut running).await {
                Ok(answer) => break answer,
                Err(_) if take_stop(&store.state, id) => job.stop.cancel(),
                Err(_) => {}
            }
        };
        observer.finished(id, &answer);

        let (success, Ok(result) | Err(Error { message: result, .. })) = (answer.is_ok(), &answer);
        let run = (id.clone(), started.clone(), result.clone());
        let failures = off_thread(move || {
            let (id, started, result) = run;
            let log = store.state.show(&format!("schedule-logs/{id}.jsonl"));
            let logged = runs::append(&store.state, &id, &started, success, &result);
            let disabled = if disables { store.set_enabled(&id, false) } else { Ok(()) };
            // A job that was given as an object, or deleted while it ran, has no file.
            let disabled = disabled.err().filter(|error| error.kind != ErrorKind::NotFound);
            [logged.context(format!("{log} cannot be written")).err(), disabled]
        });
        for failure in failures.await.into_iter().flatten() {
            observer.warn(&format!("The run of \"{id}\" was not fully recorded: {failure}"));
        }
        // Unlock first, since a listener may run the job again as soon as it gets the result.
        drop(lock);
        let result = text::head(result, REPORTED_CHARS);
        observer.on_event(&ScheduleEvent::ScheduleResult { id, result, success, ts: &started });
        answer
    }
}

pub(super) fn lock_failure(id: &str, error: &io::Error) -> Error {
    ErrorKind::Storage.error(format!(
        "\"{id}\" cannot run, since schedule-locks/ in the state folder cannot be written: {error}"
    ))
}
