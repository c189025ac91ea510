//! Lists an agent's schedules, and runs them as sessions that ask nobody.

use std::pin::pin;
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
use crate::protocol::{ErrorContext, ErrorKind, Message, Prompt, Result, bail};
use crate::schedule::{
    self, Files, Job, RawSchedule, Run, Runner, Schedule, ScheduleObserver, ScheduleRun, Store,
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
    #[serde(skip)]
    last_answer: Option<String>,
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
                last_answer: found.last_answer,
            }
        });
        Ok(jobs.collect())
    }

    pub fn schedule_statuses(&self) -> Result<Vec<ScheduleStatus>> {
        let statuses = self.schedules(&self.time_zone())?.into_iter().map(|info| ScheduleStatus {
            last_answer: info.last_answer.as_ref().map(|answer| self.mask(answer)),
            info,
        });
        Ok(statuses.collect())
    }

    /// Newest first.
    pub fn schedule_runs(&self, id: &str, limit: usize) -> Result<Vec<ScheduleRun>> {
        let runs = self.schedule_store().runs(id, limit)?.into_iter();
        Ok(runs.map(|run| ScheduleRun { result: self.mask(&run.result), ..run }).collect())
    }

    /// Replaces no schedule and no file, and saves nothing if the time cannot be used.
    pub fn create_schedule(&self, given: &serde_json::Value) -> Result<()> {
        let written: RawSchedule = yaml::from_tree(given).kind(ErrorKind::Usage)?;
        let (dir, store) = (self.editable_dir()?, self.schedule_store());
        let schedule = written.resolve().kind(ErrorKind::Usage)?;
        let id = &schedule.id;
        if dir.join(format!("schedules/{id}.yaml")).symlink_metadata().is_ok()
            || store.list().found.iter().any(|found| found.schedule.id == *id)
        {
            bail!(Conflict, "There is a schedule {id} already. Choose another name.");
        }
        let timer = Timer::set(&schedule, &self.time_zone(), Timestamp::now());
        timer.context("That time cannot be used").kind(ErrorKind::Usage)?;
        store.save(given).map(drop)
    }

    /// The store of an agent whose files can be changed.
    pub(super) fn editable_schedules(&self) -> Result<Store> {
        self.editable_dir().map(|_| self.schedule_store())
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
        let absent =
            || store.not_found(id).reword(|it| format!("{it}. See `gitagent schedule list`."));
        let job = Job::of(&found.ok_or_else(absent)?.schedule);
        let run = Run::begin(&store, id)?.ok_or_else(|| {
            ErrorKind::Conflict
                .error(format!("\"{id}\" is already running. Try again when it has finished."))
        })?;
        Ok(run.execute(&job, false, sessions).await.is_ok())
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
        ScheduleSessions { options, services, observer, stop }
    }

    pub(super) fn schedule_store(&self) -> Store {
        Store::new(&self.folders.home)
    }
}

/// Answers each job's prompt in a session of its own.
pub struct ScheduleSessions {
    options: Options,
    services: Services,
    observer: Arc<dyn ScheduleObserver>,
    stop: CancellationToken,
}

#[async_trait]
impl Runner for ScheduleSessions {
    async fn run_prompt(&self, Job { id, prompt, stop }: &Job) -> Result<String> {
        let command = Command::Prompt { prompt: Prompt::text(prompt), echo: false };
        let on_message = |message: &Message| {
            message.notice().into_iter().for_each(|it| self.observer.warn(&format!("{id}: {it}")));
        };
        let (options, services) = (self.options.clone(), self.services.clone());
        let mut running = pin!(session::run_once(options, services, command, stop, on_message));
        let answer = tokio::select! {
            biased;
            () = self.stop.cancelled() => {
                stop.cancel();
                running.await
            }
            answer = &mut running => answer,
        };
        answer.map_err(|error| match error.kind {
            ErrorKind::Aborted => error.reword(|_| "Interrupted".into()),
            _ => error,
        })
    }

    fn observer(&self) -> &dyn ScheduleObserver {
        &*self.observer
    }
}
