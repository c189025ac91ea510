//! When a schedule is due. Nothing here reads the clock.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::Schedule;
use crate::env::Env;
use crate::protocol::Result;

/// A firing up to this late still runs, as on a busy machine. A later one counts as missed, as
/// after sleep.
const GRACE: SignedDuration = SignedDuration::from_secs(60);

/// Cron libraries know only the first three letters of these.
const LONG_NAMES: &str = "JANUARY FEBRUARY MARCH APRIL JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER \
    DECEMBER SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY";

/// The zone that `TZ` names, else the machine's, else UTC, with a warning if `TZ` names none.
pub fn local_zone(env: &Env, warn: impl FnOnce(&str)) -> TimeZone {
    let name = env.get("TZ");
    TimeZone::try_system_with_tz_env(name.map(str::as_bytes)).unwrap_or_else(|_| {
        if let Some(name) = name {
            warn(&format!("TZ={name} is not a known time zone, so schedules follow UTC"));
        }
        TimeZone::UTC
    })
}

/// A schedule's next firing.
pub struct Timer {
    times: Times,
    zone: TimeZone,
    next: Option<Timestamp>,
}

enum Times {
    Moment(Timestamp),
    Cron(Box<Cron>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Tick {
    /// The firing that should run now.
    pub due: Option<Timestamp>,
    /// The first firing that was missed.
    pub missed: Option<Timestamp>,
}

impl Timer {
    /// Fails, with the cause, if the schedule has no firing after `since`. `local` is for a schedule
    /// that names no zone.
    pub fn set(schedule: &Schedule, local: &TimeZone, since: Timestamp) -> Result<Self> {
        let in_moment = schedule.fixed_time().and_then(|text| text.split(['[', ']']).nth(1));
        let named = in_moment.or(schedule.timezone.as_deref());
        let zone = named.map_or_else(|| Ok(local.clone()), named_zone)?;
        let times = match schedule.fixed_time() {
            Some(text) => Times::Moment(parse_moment(text, &zone).ok_or_else(|| {
                format!(
                    "`runAt: {text}` is not a time such as 2031-05-17T09:30 or 2031-05-17T07:30:00Z"
                )
            })?),
            None => Times::Cron(Box::new(parse_cron(&schedule.cron)?)),
        };
        let mut timer = Self { times, zone, next: None };
        timer.next = timer.first_after(since);
        let cause = match schedule.fixed_time() {
            _ if timer.next.is_some() => return Ok(timer),
            Some(text) => format!("`runAt: {text}` is in the past; set a later time"),
            None => format!("the cron line \"{}\" matches no date", schedule.cron),
        };
        Err(cause.into())
    }

    pub fn next(&self) -> Option<ZonedDateTime> {
        self.next.map(|next| next.to_zoned_datetime(self.zone.clone()))
    }

    /// Advances past `now`. If several firings are due, only the last is returned.
    pub fn tick(&mut self, now: Timestamp) -> Tick {
        let mut tick = Tick::default();
        if self.next.is_some_and(|next| next <= now - GRACE) {
            tick.missed = self.next;
            self.next = self.first_after(now - GRACE);
        }
        while let Some(due) = self.next.filter(|next| *next <= now) {
            tick.due = Some(due);
            self.next = self.first_after(due);
        }
        tick
    }

    /// Recomputes the next firing after the clock was set back.
    pub fn rewind(&mut self, now: Timestamp) {
        self.next = self.next.and_then(|_| self.first_after(now));
    }

    fn first_after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.times {
            Times::Moment(moment) => Some(*moment).filter(|moment| *moment > time),
            Times::Cron(cron) => {
                // Drop fractions of a second, so that all schedulers compute the same instant for a
                // firing.
                let start = Timestamp::from_second(time.as_second()).ok()?;
                let start = start.to_zoned_datetime(self.zone.clone());
                Some(cron.find_next_occurrence(&start, false).ok()?.timestamp())
            }
        }
    }
}

fn parse_cron(line: &str) -> Result<Cron> {
    let refuse = |cause: &str| {
        format!("the cron line \"{line}\" is invalid ({cause}); an example is \"30 9 * * mon-fri\"")
    };
    if !line.starts_with('@') && !matches!(line.split_whitespace().count(), 5 | 6) {
        return Err(refuse("it needs 5 fields, or 6 with seconds first").into());
    }
    let shorten = |line: String, name: &str| line.replace(name, &name[..3]);
    let parser = CronParser::builder()
        .year(Year::Disallowed)
        .dom_and_dow(true)
        .sloppy_ranges(true)
        // As in Vixie cron, `30 2,14 * * *` is not skipped or doubled when the clocks change.
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    parser
        .parse(&LONG_NAMES.split_whitespace().fold(line.to_uppercase(), shorten))
        .map_err(|error| refuse(error.to_string().trim_end_matches('.')).into())
}

pub fn named_zone(name: &str) -> Result<TimeZone> {
    DateTimeParser::new().parse_time_zone(name.trim_start_matches('!')).map_err(|_| {
        format!("\"{name}\" is not a known time zone; give a name such as Asia/Tokyo, or UTC")
            .into()
    })
}

/// With no offset, it is a time in `zone`.
fn parse_moment(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(zone.clone()).ok();
    // What JavaScript's `String(date)` gives, which is in some saved files.
    let spelled_out =
        || Timestamp::strptime("%a %b %d %Y %H:%M:%S GMT%z", text.split(" (").next()?).ok();
    text.parse().ok().or_else(|| Some(local()?.timestamp())).or_else(spelled_out)
}
