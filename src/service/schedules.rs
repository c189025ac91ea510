//! Lists an agent's schedules, and runs them as sessions that ask nobody.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::files::yaml;
use crate::journal::Kind;
use crate::policy::{Approver, Trust};
use crate::protocol::{ErrorKind, Message, Prompt, Result};
use crate::schedule::{
    self, Changes, Files, Job, NextRun, RawSchedule, Run, Runner, Schedule, ScheduleEvent, Store,
    Timer,
};
use crate::session::{self, Command, Options, Services};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleInfo {
    #[serde(flatten)]
    pub schedule: Schedule,
    pub file: String,
    /// Why its time cannot be used.
    pub problem: Option<String>,
    pub next_run_at: Option<String>,
    /// The same moment, in the job's own zone.
    #[serde(skip)]
    pub next_run: Option<jiff::ZonedDateTime>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleStatus {
    #[serde(flatten)]
    pub info: ScheduleInfo,
    /// The start of the last run's answer, or the cause of its failure.
    pub last_answer: Option<String>,
}

/// Hears how the jobs go.
pub trait ScheduleObserver: Send + Sync {
    fn on_event(&self, message: &ScheduleEvent);

    /// A job's whole answer, or the cause of its failure.
    fn finished(&self, id: &str, answer: &Result<String>);

    /// The next time of each job that has one, at the start and whenever the jobs change.
    fn on_upcoming(&self, upcoming: &[NextRun]);
}

impl Service {
    pub fn time_zone(&self) -> TimeZone {
        schedule::local_zone(&self.env, |text| (self.warn)(text))
    }

    pub fn schedules(&self, zone: &TimeZone) -> Result<Vec<ScheduleInfo>> {
        self.check_folder()?;
        let listing = self.schedule_store().list();
        listing.problems.iter().for_each(|problem| (self.warn)(&problem.to_string()));
        let jobs = listing.found.into_iter().map(|found| {
            let alarm =
                found.schedule.enabled.then(|| Timer::set(&found.schedule, zone, Timestamp::now()));
            let alarm =
                alarm.transpose().inspect_err(|cause| (self.warn)(&found.skipped(&cause.message)));
            let next_run = alarm.as_ref().ok().and_then(|alarm| alarm.as_ref()?.next());
            ScheduleInfo {
                next_run_at: next_run.as_ref().map(|time| format!("{:.3}", time.timestamp())),
                next_run,
                problem: alarm.err().map(String::from),
                schedule: found.schedule,
                file: found.file,
            }
        });
        Ok(jobs.collect())
    }

    pub fn schedule_statuses(&self) -> Result<Vec<ScheduleStatus>> {
        let store = self.schedule_store();
        let statuses = self.schedules(&self.time_zone())?.into_iter().map(|info| ScheduleStatus {
            last_answer: store.last_answer(&info.schedule.id).map(|answer| self.mask(&answer)),
            info,
        });
        Ok(statuses.collect())
    }

    /// Replaces no schedule and no file, and saves nothing if the time cannot be used.
    pub fn create_schedule(&self, given: &serde_json::Value) -> Result<()> {
        let written: RawSchedule =
            yaml::from_tree(given).map_err(|it| ErrorKind::Usage.error(it.cause))?;
        let (dir, store) = (self.editable_dir()?, self.schedule_store());
        let schedule = written.resolve().map_err(|cause| ErrorKind::Usage.error(cause))?;
        let id = &schedule.id;
        if dir.join(format!("schedules/{id}.yaml")).symlink_metadata().is_ok()
            || store.list().found.iter().any(|found| found.schedule.id == *id)
        {
            return Err(ErrorKind::Conflict
                .error(format!("There is a schedule {id} already. Choose another name.")));
        }
        Timer::set(&schedule, &self.time_zone(), Timestamp::now()).map_err(|cause| {
            ErrorKind::Usage.error(format!("That time cannot be used: {cause}"))
        })?;
        Ok(store.save(given).map(drop)?)
    }

    pub fn enable_schedule(&self, id: &str, enabled: bool) -> Result<()> {
        let changes = Changes { enabled: Some(enabled), last_run_at: None, last_result: None };
        self.change_schedule(id, |store| store.update(id, &changes))
    }

    pub fn delete_schedule(&self, id: &str) -> Result<()> {
        self.change_schedule(id, |store| store.delete(id))
    }

    fn change_schedule(&self, id: &str, change: impl FnOnce(&Store) -> Result<bool>) -> Result<()> {
        self.editable_dir()?;
        let store = self.schedule_store();
        change(&store)?
            .then_some(())
            .ok_or_else(|| ErrorKind::NotFound.error(store.not_found_message(id)))
    }

    /// Runs a job now, enabled or not. Says whether it succeeded; the observer has heard how.
    pub async fn run_schedule(&self, id: &str, sessions: &ScheduleSessions) -> Result<bool> {
        self.fetch_agent().await?;
        self.check_agent()?;
        let store = self.schedule_store();
        let listing = store.list();
        let found = listing.found.into_iter().find(|found| found.schedule.id == id);
        let problems = listing
            .problems
            .iter()
            .filter(|it| found.as_ref().is_none_or(|found| it.file == found.file));
        problems.for_each(|problem| (self.warn)(&problem.to_string()));
        let absent = || {
            ErrorKind::NotFound
                .error(format!("{}. See `gitagent schedule list`.", store.not_found_message(id)))
        };
        let Schedule { id, prompt, .. } = found.ok_or_else(absent)?.schedule;
        let run = Run::begin(&store, &id)?.ok_or_else(|| {
            ErrorKind::Conflict
                .error(format!("\"{id}\" is already running. Try again when it has finished."))
        })?;
        Ok(run.execute(&Job { id, prompt }, false, sessions).await.is_ok())
    }

    /// Runs the jobs on time until `sessions` is stopped, following changes to their files.
    pub async fn serve_schedules(&self, sessions: ScheduleSessions) -> Result<()> {
        self.fetch_agent().await?;
        self.check_agent()?;
        let stop = sessions.stop.clone();
        self.serve_schedules_with(Arc::new(sessions), stop).await;
        Ok(())
    }

    /// The same for a host that starts each job's session itself. The agent need not load yet.
    pub async fn serve_schedules_with(&self, runner: Arc<dyn Runner>, stop: CancellationToken) {
        schedule::serve(self.schedule_store(), self.time_zone(), Files::Watched, runner, stop)
            .await;
    }

    /// `options` begin as [`Service::options`].
    pub fn schedule_sessions(
        &self,
        options: Options,
        services: Services,
        observer: Arc<dyn ScheduleObserver>,
        stop: CancellationToken,
    ) -> ScheduleSessions {
        let trust = if options.trust == Trust::Ask { Trust::Remembered } else { options.trust };
        let options =
            Options { kind: Kind::Schedule, approver: Approver::Nobody, trust, ..options };
        ScheduleSessions { options, services, observer, warn: self.warn.clone(), stop }
    }

    fn schedule_store(&self) -> Store {
        Store::new(&self.folders.home)
    }
}

/// Answers each job's prompt in a session of its own.
pub struct ScheduleSessions {
    options: Options,
    services: Services,
    observer: Arc<dyn ScheduleObserver>,
    warn: super::Warn,
    stop: CancellationToken,
}

#[async_trait]
impl Runner for ScheduleSessions {
    async fn run_prompt(&self, Job { id, prompt }: &Job) -> Result<String> {
        let command = Command::Prompt { prompt: Prompt::text(prompt), echo: false };
        let on_message = |message: &Message| {
            message.notice().into_iter().for_each(|notice| self.warn(&format!("{id}: {notice}")));
        };
        let (options, services) = (self.options.clone(), self.services.clone());
        let answer = session::run_once(options, services, command, &self.stop, on_message).await;
        let answer = answer.map_err(|error| match error.kind {
            ErrorKind::Aborted => error.reword(|_| "Interrupted".into()),
            _ => error,
        });
        self.observer.finished(id, &answer);
        answer
    }

    fn on_event(&self, message: &ScheduleEvent) {
        self.observer.on_event(message);
    }

    fn warn(&self, text: &str) {
        (self.warn)(text);
    }

    fn on_upcoming(&self, upcoming: &[NextRun]) {
        self.observer.on_upcoming(upcoming);
    }
}
