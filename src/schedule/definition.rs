//! A schedule, both as written and validated with its defaults filled in.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::yaml::Loose;
use crate::protocol::{Result, bail, now};

/// An id names files, and file systems allow 255 bytes.
const MAX_ID_BYTES: usize = 200;

// The fields are in the order of a saved file's keys.
/// A file under `schedules/`. Times are ISO 8601.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub id: String,
    pub prompt: String,
    /// 5 fields, or 6 with seconds first. Empty when unused.
    pub cron: String,
    /// A `once` job is disabled after its run.
    pub mode: Mode,
    /// For `once`, where it wins over `cron`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_at: Option<String>,
    /// An IANA name. Without it, times are the machine's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    pub enabled: bool,
    pub created_at: String,
    /// When the last run started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run_at: Option<String>,
    /// `success` or `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_result: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ScheduleMode"))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Repeat,
    Once,
}

#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[serde(expecting = "a map with `id:`, `prompt:`, and `cron:` or `runAt:`")]
pub struct RawSchedule {
    pub(super) id: Option<String>,
    prompt: String,
    cron: Option<String>,
    mode: Option<String>,
    run_at: Option<String>,
    #[serde(alias = "timeZone", alias = "time_zone", alias = "tz")]
    timezone: Option<String>,
    enabled: Value,
    pub(super) created_at: Option<String>,
    pub(super) last_run_at: Option<String>,
    pub(super) last_result: Option<String>,
    #[serde(flatten)]
    unknown: serde_json::Map<String, Value>,
}

impl RawSchedule {
    pub fn resolve(self) -> Result<Schedule> {
        let enabled = self.enabled.flag() != Some(false);
        let id = self.id.ok_or("a schedule needs an `id`")?;
        check_id(&id)?;
        if self.prompt.trim().is_empty() {
            bail!("a schedule needs a `prompt`");
        }
        if self.cron.is_none() && self.run_at.is_none() {
            bail!("a schedule needs a `cron` line or a `runAt` time");
        }
        let is_once =
            self.cron.is_none() || self.mode.is_some_and(|mode| mode.eq_ignore_ascii_case("once"));
        Ok(Schedule {
            id,
            prompt: self.prompt,
            cron: self.cron.unwrap_or_default(),
            mode: if is_once { Mode::Once } else { Mode::Repeat },
            run_at: self.run_at,
            timezone: self.timezone,
            enabled,
            created_at: self.created_at.unwrap_or_else(now),
            last_run_at: self.last_run_at,
            last_result: self.last_result,
        })
    }

    /// Warnings about settings that probably do not do what the author meant.
    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let unclear = self.enabled.text().filter(|_| self.enabled.flag().is_none());
        let unclear = unclear
            .map(|word| format!("`enabled: {word}` leaves the job on; `false` turns it off"));
        let both_days = self.cron.as_deref().filter(|line| limits_both_days(line)).map(|line| {
            format!(
                "the cron line \"{line}\" runs only when both the day of the month and the day of \
                 the week match, where crontab takes either. For either, write two schedules"
            )
        });
        let limits: Vec<_> = self
            .unknown
            .keys()
            .filter(|key| crate::agent::looks_like_a_limit(key))
            .map(|key| format!("`{key}` has no effect in a schedule, so it limits nothing"))
            .collect();
        unclear.into_iter().chain(both_days).chain(limits)
    }
}

/// Whether both day fields are restricted. As in crontab(5), one that starts with `*` is not.
fn limits_both_days(cron: &str) -> bool {
    let fields: Vec<_> = cron.split_whitespace().collect();
    let [_, _, .., of_month, _, of_week] = fields[..] else { return false };
    [of_month, of_week].iter().all(|field| !field.starts_with(['*', '?']))
}

impl Schedule {
    /// The time of a one-off schedule, or `None` if `cron` applies.
    pub fn fixed_time(&self) -> Option<&str> {
        self.run_at.as_deref().filter(|_| self.mode == Mode::Once)
    }

    pub(super) fn is_timed_as(&self, other: &Self) -> bool {
        (self.mode, self.fixed_time(), &self.cron, &self.timezone)
            == (other.mode, other.fixed_time(), &other.cron, &other.timezone)
    }
}

pub(super) fn check_id(id: &str) -> Result<()> {
    let is_unfit = |c: char| matches!(c, '/' | '\\') || c.is_control();
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(is_unfit) {
        bail!("the id {id:?} must be a name of 1 to {MAX_ID_BYTES} bytes, not a path");
    }
    Ok(())
}
