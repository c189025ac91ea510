//! `gitagent schedule`: lists an agent's schedules, and runs them as sessions that ask nobody.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::Common;
use crate::cli::args::{Limits, Permissions};
use crate::cli::client::unless_signalled;
use crate::cli::screen::{Screen, Tone};
use crate::cli::{Signal, Stop, telemetry, trust};
use crate::files::text;
use crate::journal::Kind;
use crate::policy::Trust;
use crate::protocol::{ABORTED, Message, Prompt, now};
use crate::schedule::{
    self, Alarm, Announcement, Files, Found, Job, NextRun, Run, Runner, Schedule, Store,
};
use crate::session::{self, Command, Options, Services};
use crate::source::Source;

const LOCAL_TIME: &str = "%Y-%m-%d %H:%M:%S %Z";

#[derive(clap::Args)]
#[command(mut_args(|flag| flag.global(true)))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each schedule, with its next run and its last
    List,
    /// Run one job now, whether or not it is enabled
    Run {
        /// The schedule's id
        id: String,
        #[command(flatten)]
        flags: SessionFlags,
    },
    /// Run the jobs on time until stopped, following changes to their files
    Start(SessionFlags),
}

#[derive(clap::Args)]
struct SessionFlags {
    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten)]
    limits: Limits,
    /// provider:id, or provider:id@base-url
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Lay config/<NAME>.yaml over config/default.yaml
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
}

pub(super) async fn run(
    args: Args,
    screen: &Screen,
    services: Services,
    mut signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    let (Action::Run { flags, .. } | Action::Start(flags)) = &args.action else {
        return act(args, screen, services, signals).await;
    };
    let (dir, json) = (args.common.dir.clone(), args.common.json);
    let options = Options {
        dir: dir.clone(),
        env: flags.env.clone(),
        ..flags.permissions.options(screen.has_terminal(), dir.as_deref())
    };
    let trust = options.trust;
    if trust == Trust::Ask {
        // The jobs ask nobody, and go by the stored answer. They give the warnings too.
        trust::settle(options, None, |_: &str| {}, screen, services.clone(), &mut signals).await?;
    }
    let work = |services| act(args, screen, services, signals);
    telemetry::around(dir.as_deref(), trust, json, screen, services, work).await
}

async fn act(
    args: Args,
    screen: &Screen,
    services: Services,
    mut signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    // Each session adds the `.env` files to its own copy, as they are when it starts.
    let mut env = services.env.clone();
    let dir = args.common.enter(&mut env, screen);
    let zone = schedule::local_zone(&env, |text| screen.warn(text));
    check_folder(&dir, !matches!(args.action, Action::List))?;
    let store = Store::new(dir.clone());
    let stop = CancellationToken::new();
    let sessions = |flags: SessionFlags| Sessions {
        options: Options {
            dir: Some(dir),
            kind: Kind::Schedule,
            model: flags.model,
            env: flags.env,
            max_turns: flags.limits.max_turns,
            max_budget_usd: flags.limits.max_budget_usd,
            ..flags.permissions.options(false, args.common.dir.as_deref())
        },
        services,
        screen: screen.clone(),
        is_json: args.common.json,
        stop: stop.clone(),
    };
    let work = async {
        match args.action {
            Action::List => list(&store, &zone, screen, args.common.json),
            Action::Run { id, flags } => return run_now(&store, &id, &sessions(flags)).await,
            Action::Start(flags) => {
                let sessions = Arc::new(sessions(flags));
                schedule::serve(store, zone, Files::Watched, sessions, stop.clone()).await;
            }
        }
        Ok(())
    };
    let mut work = std::pin::pin!(work);
    let signalled = match unless_signalled(&mut signals, &mut work).await {
        Ok(ended) => return ended,
        Err(signalled) => signalled,
    };
    // The runs end their children and write their logs, unless a second signal will not wait.
    stop.cancel();
    unless_signalled(&mut signals, work).await?.ok();
    Err(signalled)
}

fn check_folder(dir: &Path, needs_agent: bool) -> Result<(), Stop> {
    if !dir.is_dir() {
        return Err(Stop::Failed(format!("The agent folder {} does not exist", dir.display())));
    }
    if needs_agent && matches!(Source::Folder(dir.to_owned()).find_yaml("agent"), Ok(None)) {
        return Err(Stop::Failed(format!(
            "There is no agent.yaml in {}. Run `gitagent` in that folder to create an agent.",
            dir.display()
        )));
    }
    Ok(())
}

fn list(store: &Store, zone: &TimeZone, screen: &Screen, is_json: bool) {
    let listing = store.list();
    listing.problems.iter().for_each(|problem| screen.warn(&problem.to_string()));
    let now = Timestamp::now();
    let jobs = listing.found.iter().map(|found| {
        let alarm = found.schedule.enabled.then(|| Alarm::set(&found.schedule, zone, now));
        let alarm = alarm.transpose().inspect_err(|cause| screen.warn(&found.skipped(cause)));
        (found, alarm.map(|alarm| alarm.and_then(|alarm| alarm.next())))
    });
    if is_json {
        let rows = jobs.map(|(Found { file, schedule }, next)| {
            let mut row = json!(schedule);
            row["file"] = json!(file);
            row["problem"] = json!(next.as_ref().err());
            row["nextRunAt"] =
                json!(next.ok().flatten().map(|it| format!("{:.3}", it.timestamp())));
            row
        });
        return screen.out(&format!("{:#}\n", rows.collect::<Value>()));
    }
    if listing.found.is_empty() {
        return screen.note(Tone::Dim, "No schedules. Each is a YAML file in schedules/.");
    }
    let rows = jobs.map(|(found, next)| {
        let next = match next {
            Ok(Some(next)) => next.strftime(LOCAL_TIME).to_string(),
            Ok(None) => "disabled".into(),
            Err(_) => "skipped".into(),
        };
        [found.schedule.id.clone(), when(&found.schedule), next, last(&found.schedule, zone)]
            .map(|cell| text::one_line(&cell))
    });
    let header = ["ID", "WHEN", "NEXT", "LAST"].map(String::from);
    screen.table(std::iter::once(header).chain(rows).collect());
}

fn when(schedule: &Schedule) -> String {
    match schedule.mode {
        schedule::Mode::Once => format!("once: {}", schedule.moment().unwrap_or(&schedule.cron)),
        schedule::Mode::Repeat => schedule.cron.clone(),
    }
}

fn last(schedule: &Schedule, zone: &TimeZone) -> String {
    let Some(written) = &schedule.last_run_at else { return "never".into() };
    let local =
        |time: Timestamp| time.to_zoned_datetime(zone.clone()).strftime(LOCAL_TIME).to_string();
    let time = written.parse().map_or_else(|_| written.clone(), local);
    format!("{time} {}", schedule.last_result.as_deref().unwrap_or_default())
}

async fn run_now(store: &Store, id: &str, sessions: &Sessions) -> Result<(), Stop> {
    let listing = store.list();
    let Some(found) = listing.found.into_iter().find(|found| found.schedule.id == id) else {
        listing.problems.iter().for_each(|problem| sessions.warn(&problem.to_string()));
        return Err(Stop::Failed(format!("{}. See `gitagent schedule list`.", store.absent(id))));
    };
    let own = listing.problems.iter().filter(|problem| problem.file == found.file);
    own.for_each(|problem| sessions.warn(&problem.to_string()));
    let run = Run::begin(store, id).map_err(Stop::Failed)?.ok_or_else(|| {
        Stop::Failed(format!("\"{id}\" is already running. Try again when it has finished."))
    })?;
    let job = Job { id: found.schedule.id, prompt: found.schedule.prompt };
    run.execute(&job, false, sessions).await.map(drop).map_err(|_| Stop::Reported)
}

/// Answers each prompt in a session of its own.
struct Sessions {
    options: Options,
    services: Services,
    screen: Screen,
    is_json: bool,
    stop: CancellationToken,
}

#[async_trait]
impl Runner for Sessions {
    async fn run_prompt(&self, Job { id, prompt }: &Job) -> Result<String, String> {
        let command = Command::Prompt { prompt: Prompt::text(prompt), echo: false };
        let hear = |message: &Message| {
            if let Some(notice) = message.notice() {
                self.warn(&format!("{id}: {notice}"));
            }
        };
        let (options, services) = (self.options.clone(), self.services.clone());
        let answered = session::errand(options, services, command, &self.stop, hear).await;
        let answer = answered.map_err(|cause| {
            let cause = if cause == ABORTED { "Interrupted".into() } else { cause };
            self.screen.error(&format!("{id}: {cause}"));
            cause
        })?;
        if !self.is_json {
            self.screen.out(&format!("{}\n", answer.trim_end_matches('\n')));
        }
        Ok(answer)
    }

    fn announce(&self, message: &Announcement) {
        if self.is_json {
            return self.screen.out(&format!("{}\n", json!(message)));
        }
        let line = match message {
            Announcement::ScheduleStart { id, ts, .. } => format!("{ts} {id} started"),
            Announcement::ScheduleResult { id, success, .. } => {
                format!("{} {id} {}", now(), if *success { "finished" } else { "failed" })
            }
        };
        self.screen.note(Tone::Cyan, &line);
    }

    fn warn(&self, text: &str) {
        self.screen.warn(text);
    }

    fn armed(&self, upcoming: &[NextRun]) {
        if upcoming.is_empty() {
            self.screen.note(Tone::Dim, "Nothing is scheduled. Watching schedules/ for changes.");
        }
        for (id, next) in upcoming {
            self.screen
                .note(Tone::Dim, &format!("{id} next runs at {}", next.strftime(LOCAL_TIME)));
        }
    }
}
