//! Waits for each job's time and starts its run.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::job::lock_failure;
use super::store::Stamp;
use super::{Found, Job, Listing, Mode, NextRun, Run, Runner, Schedule, Store, Timer, locks};
use crate::files::off_thread;
use crate::protocol::{Error, ErrorContext, Result};
use crate::source::Problem;

/// Timers pause while a machine sleeps and ignore clock changes, so the clock is checked at least
/// this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    /// The scheduler ends when no job has a firing left.
    ReadOnce,
    Watched,
}

struct Scheduler {
    store: Store,
    zone: TimeZone,
    runner: Arc<dyn Runner>,
    /// The enabled jobs, by id.
    jobs: BTreeMap<String, ScheduledJob>,
    /// The files' stamp when they were last read.
    stamp: Option<Stamp>,
    /// The problems that have already been reported.
    problems: Vec<Problem>,
    /// The run of a `once` job returns its schedule, so that its timer can be cleared.
    runs: JoinSet<Option<Schedule>>,
}

struct ScheduledJob {
    found: Found,
    /// `None` if its time is invalid, or its one run is over.
    timer: Option<Timer>,
}

/// Fires jobs until `stop`, and then waits for the runs that have begun.
pub async fn serve(
    store: Store,
    zone: TimeZone,
    files: Files,
    runner: Arc<dyn Runner>,
    stop: CancellationToken,
) {
    let (jobs, problems, runs) = Default::default();
    let mut scheduler = Scheduler { store, zone, runner, jobs, stamp: None, problems, runs };
    let mut checked = Timestamp::now();
    scheduler.read_files(checked).await;
    while !stop.is_cancelled() {
        let now = Timestamp::now();
        scheduler.fire_due(now, now < checked);
        checked = now;
        let wait = match scheduler.upcoming().into_iter().map(|(_, next)| next.timestamp()).min() {
            Some(next) => Timestamp::now().duration_until(next).try_into().unwrap_or_default(),
            None if files == Files::Watched => LONGEST_WAIT,
            None => break,
        };
        tokio::select! {
            () = tokio::time::sleep(wait.min(LONGEST_WAIT)) => {}
            () = stop.cancelled() => {}
            Some(ended) = scheduler.runs.join_next() => {
                let spent = ended.unwrap_or_else(|failure| resume_unwind(failure.into_panic()));
                // The job's file is disabled too, but that write may have failed.
                if let Some(spent) = spent
                    && let Some(job) = scheduler.jobs.get_mut(&spent.id)
                    && job.found.schedule.is_timed_as(&spent)
                {
                    job.timer = None;
                }
            }
        }
        if files == Files::Watched {
            scheduler.read_files(checked).await;
        }
    }
    scheduler.runs.join_all().await;
}

impl Scheduler {
    /// Reloads the files if they changed. New timers start from `since`, so that no firing is lost
    /// between checks.
    async fn read_files(&mut self, since: Timestamp) {
        let (store, known) = (self.store.clone(), self.stamp.take());
        let mut has_changed = known.is_none();
        let (stamp, listing) = off_thread(move || {
            let stamp = Some(store.stamp());
            let listing = (stamp != known).then(|| store.list());
            (stamp, listing)
        })
        .await;
        self.stamp = stamp;
        let Some(Listing { found, problems }) = listing else { return };
        for problem in problems.iter().filter(|problem| !self.problems.contains(problem)) {
            self.runner.observer().warn(&problem.to_string());
        }
        self.problems = problems;

        let mut old = std::mem::take(&mut self.jobs);
        for found in found.into_iter().filter(|found| found.schedule.enabled) {
            let schedule = &found.schedule;
            let timer = match old.remove(&schedule.id) {
                Some(kept) if kept.found.schedule.is_timed_as(schedule) => kept.timer,
                _ => {
                    has_changed = true;
                    let warn =
                        |cause: Error| self.runner.observer().warn(&found.skipped(&cause.message));
                    Timer::set(schedule, &self.zone, since).map_err(warn).ok()
                }
            };
            self.jobs.insert(schedule.id.clone(), ScheduledJob { found, timer });
        }
        if has_changed || !old.is_empty() {
            self.runner.observer().on_upcoming(&self.upcoming());
        }
    }

    fn upcoming(&self) -> Vec<NextRun<'_>> {
        let jobs = self.jobs.iter();
        jobs.filter_map(|(id, job)| Some((id.as_str(), job.timer.as_ref()?.next()?))).collect()
    }

    fn fire_due(&mut self, now: Timestamp, is_clock_set_back: bool) {
        for (id, ScheduledJob { found, timer }) in &mut self.jobs {
            let Some(timer) = timer else { continue };
            if is_clock_set_back {
                timer.rewind(now);
            }
            let tick = timer.tick(now);
            if let Some(missed) = tick.missed {
                self.runner.observer().warn(&format!(
                    "\"{id}\" missed its time of {missed}, as when the machine sleeps. Missed runs are not made up."
                ));
            }
            let Some(due) = tick.due else { continue };
            let (store, runner) = (self.store.clone(), self.runner.clone());
            let (id, file) = (id.clone(), found.file.clone());
            self.runs.spawn(async move {
                let admitted = off_thread(move || admit(&store, &id, &file, due)).await;
                let (run, schedule) =
                    admitted.map_err(|cause| runner.observer().warn(&cause.message)).ok()??;
                let job = Job::of(&schedule);
                let is_once = schedule.mode == Mode::Once;
                // The result has already been reported to the runner.
                run.execute(&job, is_once, &*runner).await.ok();
                is_once.then_some(schedule)
            });
        }
    }
}

/// Claims a firing. `None` if another scheduler has it, or the job was removed or disabled.
fn admit(store: &Store, id: &str, file: &str, due: Timestamp) -> Result<Option<(Run, Schedule)>> {
    // The file is read again: another scheduler may have used up a `once` job meanwhile.
    let current = || -> Result<_> {
        if !store.agent_dir.join(file).exists() {
            return Ok(None);
        }
        let read =
            store.read(file).and_then(|it| it.resolve().map_err(|it| Problem::new(file, it)));
        let schedule = read.context(format!("\"{id}\" is skipped"))?;
        Ok((schedule.id == id && schedule.enabled).then_some(schedule))
    };
    // Check before claiming, so that a scheduler with a stale view does not claim a firing that
    // it will not run.
    if current()?.is_none()
        || !locks::claim(&store.state, id, due).map_err(|error| lock_failure(id, &error))?
    {
        return Ok(None);
    }
    let run = Run::begin(store, id)?
        .ok_or_else(|| format!("\"{id}\" is still running, so its time of {due} is skipped"))?;
    Ok(current()?.map(|schedule| (run, schedule)))
}
