//! `gitagent schedule`: lists an agent's schedules, and runs them as sessions that ask nobody.

use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::common::{self, Common, print_json};
use crate::cli::context::Context;
use crate::cli::flags::{Limits, Permissions};
use crate::cli::screen::{Screen, Tone};
use crate::cli::stop::cancel_on_signal;
use crate::cli::{Stop, set_up, telemetry};
use crate::files::text;
use crate::journal::Kind;
use crate::policy::Trust;
use crate::protocol::{Result, now};
use crate::schedule::{self, NextRun, Schedule, ScheduleEvent};
use crate::service::{ScheduleInfo, ScheduleObserver, Service};
use crate::session::Options;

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

pub(super) async fn run(args: Args, mut context: Context<'_>) -> Result<(), Stop> {
    let screen = context.screen;
    let service = common::open(args.common.place.subject(), screen, context.services.env.clone())?;
    let json = args.common.json;
    let (Action::Run { flags, .. } | Action::Start(flags)) = &args.action else {
        return list(&service, screen, json);
    };
    let options = Options {
        kind: Kind::Schedule,
        model: flags.model.clone(),
        env: flags.env.clone(),
        ..flags.limits.apply(service.options())
    };
    let options = flags.permissions.apply(options, screen.has_terminal());
    if options.trust == Trust::Ask {
        // The jobs ask nobody, and go by the stored answer. They give the warnings too.
        set_up::run(options.clone(), None, |_: &str| {}, &mut context).await?;
    }
    let work = async |Context { services, mut signals, .. }| {
        let (stop, printer) = (CancellationToken::new(), Printer { screen: screen.clone(), json });
        let sessions =
            service.schedule_sessions(options.clone(), services, Arc::new(printer), stop.clone());
        let work = async {
            match &args.action {
                Action::Run { id, .. } => {
                    service.run_schedule(id, &sessions).await?.then_some(()).ok_or(Stop::Reported)
                }
                _ => Ok(service.serve_schedules(sessions).await?),
            }
        };
        // The runs end their children and write their logs.
        cancel_on_signal(&mut signals, &stop, work).await?
    };
    telemetry::around(&options, json, context, work).await
}

fn list(service: &Service, screen: &Screen, json: bool) -> Result<(), Stop> {
    let zone = service.time_zone();
    let jobs = service.schedules(&zone)?;
    if json {
        print_json(screen, &jobs);
    } else if jobs.is_empty() {
        screen.hint("No schedules. Each is a YAML file in schedules/.");
    } else {
        let rows = jobs.iter().map(|ScheduleInfo { schedule, next_run, problem, .. }| {
            let next = match (next_run, problem) {
                (Some(next), _) => next.strftime(LOCAL_TIME).to_string(),
                (None, None) => "disabled".into(),
                (None, Some(_)) => "skipped".into(),
            };
            [schedule.id.clone(), when(schedule), next, last(schedule, &zone)]
                .map(|cell| text::one_line(&cell))
        });
        let header = ["ID", "WHEN", "NEXT", "LAST"].map(String::from);
        screen.table(std::iter::once(header).chain(rows).collect());
    }
    Ok(())
}

fn when(schedule: &Schedule) -> String {
    if matches!(schedule.mode, schedule::Mode::Repeat) {
        return schedule.cron.clone();
    }
    format!("once: {}", schedule.fixed_time().unwrap_or(&schedule.cron))
}

fn last(schedule: &Schedule, zone: &TimeZone) -> String {
    let Some(written) = &schedule.last_run_at else { return "never".into() };
    let local =
        |time: Timestamp| time.to_zoned_datetime(zone.clone()).strftime(LOCAL_TIME).to_string();
    let time = written.parse().map_or_else(|_| written.clone(), local);
    format!("{time} {}", schedule.last_result.as_deref().unwrap_or_default())
}

struct Printer {
    screen: Screen,
    json: bool,
}

impl ScheduleObserver for Printer {
    fn finished(&self, id: &str, answer: &Result<String>) {
        match answer {
            Err(cause) => self.screen.error(&format!("{id}: {cause}")),
            Ok(_) if self.json => {}
            Ok(answer) => self.screen.out(&format!("{}\n", answer.trim_end_matches('\n'))),
        }
    }

    fn on_event(&self, message: &ScheduleEvent) {
        if self.json {
            return self.screen.out(&format!("{}\n", json!(message)));
        }
        let line = match message {
            ScheduleEvent::ScheduleStart { id, ts, .. } => format!("{ts} {id} started"),
            ScheduleEvent::ScheduleResult { id, success, .. } => {
                format!("{} {id} {}", now(), if *success { "finished" } else { "failed" })
            }
        };
        self.screen.note(Tone::Cyan, &line);
    }

    fn warn(&self, text: &str) {
        self.screen.warn(text);
    }

    fn on_upcoming(&self, upcoming: &[NextRun]) {
        if upcoming.is_empty() {
            self.screen.hint("Nothing is scheduled. Watching schedules/ for changes.");
        }
        for (id, next) in upcoming {
            self.screen.hint(&format!("{id} next runs at {}", next.strftime(LOCAL_TIME)));
        }
    }
}
