//! When schedules fire, on a clock that the tests hold.

use std::fs;

use fastrand::Rng;
use gitagent::files::replace_unchanged;
use gitagent::schedule::{RawSchedule, Tick, Timer};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

/// In 2031 its clocks skip 02:00 to 03:00 on 9 March, and repeat 01:00 to 02:00 on 2 November.
fn new_york() -> TimeZone {
    TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap()
}

fn timer(mut keys: Value, zone: &TimeZone, since: Timestamp) -> gitagent::protocol::Result<Timer> {
    keys["id"] = json!("job");
    keys["prompt"] = json!("Go");
    Timer::set(&serde_json::from_value::<RawSchedule>(keys).unwrap().resolve()?, zone, since)
}

fn firings(cron: &str, zone: &TimeZone, since: &str, count: usize) -> Vec<String> {
    let mut timer = timer(json!({ "cron": cron }), zone, at(since)).unwrap();
    let fire = |_| {
        let next = timer.next().unwrap();
        let tick = timer.tick(next.timestamp());
        assert_eq!(tick, Tick { due: Some(next.timestamp()), missed: None });
        next.strftime("%m-%d %H:%M %Z").to_string()
    };
    (0..count).map(fire).collect()
}

#[test]
fn cron_lines_follow_the_standard() {
    let cases: &[(&str, [&str; 3])] = &[
        ("5-59/15 * * * *", ["01-01 00:05", "01-01 00:20", "01-01 00:35"]),
        ("5/20 * * * *", ["01-01 00:05", "01-01 00:25", "01-01 00:45"]),
        ("0 9 1 */3 *", ["01-01 09:00", "04-01 09:00", "07-01 09:00"]),
        ("0 9 13 * fri", ["06-13 09:00", "02-13 09:00", "08-13 09:00"]),
        ("0 9 * * 0", ["01-05 09:00", "01-12 09:00", "01-19 09:00"]),
        ("0 9 * * 7", ["01-05 09:00", "01-12 09:00", "01-19 09:00"]),
        ("0 9 * March Monday-Tuesday", ["03-03 09:00", "03-04 09:00", "03-10 09:00"]),
        (" 0  30 8,17\t* * * ", ["01-01 08:30", "01-01 17:30", "01-02 08:30"]),
        ("@daily", ["01-02 00:00", "01-03 00:00", "01-04 00:00"]),
    ];
    for (cron, expected) in cases {
        let found = firings(cron, &TimeZone::UTC, "2031-01-01T00:00:00.5Z", 3);
        assert_eq!(found, expected.map(|time| format!("{time} UTC")), "{cron}");
    }
}

#[test]
fn a_fixed_time_fires_once_on_the_days_that_the_clocks_change() {
    let zone = new_york();
    assert_eq!(
        firings("30 2,14 * * *", &zone, "2031-03-08T20:00Z", 3),
        ["03-09 03:00 EDT", "03-09 14:30 EDT", "03-10 02:30 EDT"]
    );
    assert_eq!(
        firings("30 1 * * *", &zone, "2031-11-02T00:00Z", 2),
        ["11-02 01:30 EDT", "11-03 01:30 EST"]
    );
    assert_eq!(
        firings("*/30 * * * *", &zone, "2031-11-02T05:10Z", 3),
        ["11-02 01:30 EDT", "11-02 01:00 EST", "11-02 01:30 EST"]
    );
}

#[test]
fn what_a_sleeping_machine_missed_is_not_made_up() {
    let hourly = || timer(json!({ "cron": "0 * * * *" }), &TimeZone::UTC, at("2031-01-01T00:10Z"));
    let missed = Some(at("2031-01-01T01:00Z"));

    let mut slept = hourly().unwrap();
    assert_eq!(slept.tick(at("2031-01-01T08:20Z")), Tick { due: None, missed });
    assert_eq!(slept.next().unwrap().timestamp(), at("2031-01-01T09:00Z"));

    let just_in_time = hourly().unwrap().tick(at("2031-01-01T08:00:30Z"));
    assert_eq!(just_in_time, Tick { due: Some(at("2031-01-01T08:00Z")), missed });
}

#[test]
fn a_clock_that_is_set_back_does_not_silence_a_job() {
    let mut timer =
        timer(json!({ "cron": "0 9 * * *" }), &TimeZone::UTC, at("2040-01-01T00:00Z")).unwrap();
    timer.rewind(at("2031-01-01T00:00Z"));
    assert_eq!(timer.next().unwrap().timestamp(), at("2031-01-01T09:00Z"));
}

#[test]
fn run_at_fires_at_its_time_however_far_off_and_only_then() {
    let spellings = [
        "2031-02-10T14:00:00.000Z",
        "2031-02-10T15:00+01:00",
        "2031-02-10T09:00",
        "2031-02-10 09:00:00",
        "Mon Feb 10 2031 15:00:00 GMT+0100 (Central European Standard Time)",
    ];
    for run_at in spellings {
        let keys = json!({ "runAt": run_at, "mode": "once", "cron": "* * * * *" });
        let mut timer = timer(keys, &new_york(), at("2031-01-01T00:00Z")).unwrap();
        assert_eq!(timer.tick(at("2031-02-10T13:59:59Z")), Tick::default(), "{run_at}");
        assert_eq!(timer.tick(at("2031-02-10T14:00:01Z")).due, Some(at("2031-02-10T14:00Z")));
        assert!(timer.next().is_none());
    }
}

#[test]
fn unusable_times_are_refused_with_the_cause() {
    let cases = [
        (json!({ "cron": "every day" }), "5 fields"),
        (json!({ "cron": "61 * * * *" }), "\"61 * * * *\" is invalid"),
        (json!({ "cron": "*/0 * * * *" }), "is invalid"),
        (json!({ "cron": "0 0 30 2 *" }), "matches no date"),
        (json!({ "runAt": "tomorrow" }), "is not a time"),
        (json!({ "runAt": "2020-01-01T00:00:00Z" }), "in the past"),
    ];
    for (keys, cause) in cases {
        let error = timer(keys, &TimeZone::UTC, at("2031-01-01T00:00Z")).err().unwrap();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn schedulers_that_wake_at_different_moments_agree_on_every_firing() {
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let minutes = random.choice(["*", "*/7", "0", "15,45", "10-20"]).unwrap();
        let hours = random.choice(["*", "1", "2", "0-3", "*/2"]).unwrap();
        let start = at(random.choice(["2031-03-09T04:00Z", "2031-11-02T03:00Z"]).unwrap());
        let end = start + SignedDuration::from_hours(6);
        let mut watch = || {
            let keys = json!({ "cron": format!("{minutes} {hours} * * *") });
            let mut timer = timer(keys, &new_york(), start).unwrap();
            let (mut now, mut fired) = (start, Vec::new());
            while now < end {
                now = end.min(now + SignedDuration::from_millis(random.i64(1..59_000)));
                let tick = timer.tick(now);
                assert_eq!(tick.missed, None);
                fired.extend(tick.due);
            }
            fired
        };
        let (first, second) = (watch(), watch());
        assert!(first.is_sorted_by(|a, b| a < b), "seed {seed}");
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn any_cron_line_gives_a_later_time_or_an_error() {
    let pieces = ["*", "1", "5", "31", "99", "-", "/", ",", "L", "#", "mon", "?", "é", "0"];
    let since = at("2031-01-01T00:00Z");
    for seed in 0..2_000 {
        let random = &mut Rng::with_seed(seed);
        let mut fields = ["*"; 5].map(String::from);
        fields[random.usize(..5)] =
            (0..random.usize(1..4)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let cron = fields.join(" ");
        match timer(json!({ "cron": cron }), &TimeZone::UTC, since) {
            Ok(timer) => assert!(timer.next().unwrap().timestamp() > since, "{cron}"),
            Err(error) => assert!(error.message.contains(&cron), "{error}"),
        }
    }
}

#[test]
fn a_rewrite_neither_undoes_an_edit_nor_brings_a_removed_file_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("job.yaml");
    assert!(!replace_unchanged(&path, Some(b"old"), b"new").unwrap());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    fs::write(&path, "edited").unwrap();
    assert!(!replace_unchanged(&path, Some(b"old"), b"new").unwrap());
    assert!(replace_unchanged(&path, Some(b"edited"), b"new").unwrap());
    assert_eq!(fs::read(&path).unwrap(), b"new");
}
