//! The small languages: expressions, templates, model strings, verdicts and cron lines.

use gitagent::env::Env;
use gitagent::hooks::Verdict;
use gitagent::model::{Model, Role};
use gitagent::schedule::{RawSchedule, Timer};
use gitagent::workflow::expression::{evaluate, is_truthy};
use gitagent::workflow::template::{fill, fill_command};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

fn scope(text: &str) -> Value {
    let step = json!({ "status": "done", "outputs": { "n": 2, "list": [1, "a", null] } });
    json!({ "inputs": { "x": text }, "steps": { "a": step } })
}

pub fn expression(text: &str) {
    let scope = scope("word");
    // Wrapping it adds two levels, which must not reach the limit.
    let is_deep = text.matches(['(', '!', 'n']).count() > 50;
    let (Ok(value), false) = (evaluate(text, &scope), is_deep) else { return };
    let of = |text: String| evaluate(&text, &scope).unwrap();
    assert_eq!(of(format!("({text})")), value);
    assert_eq!(of(format!("!({text})")), !is_truthy(&value));
    assert_eq!(of(format!("({text}) == ({text})")), true);
    let first_true = if is_truthy(&value) { value } else { json!(1) };
    assert_eq!(of(format!("({text}) || 1 || missing")), first_true);
}

pub fn template(text: &str) {
    const VALUE: &str = "\u{e000} {{ missing }} $(id) '\"";
    if text.contains('\u{e000}') {
        return;
    }
    // A value is never searched again, so it cannot make filling fail.
    let filled = fill(&json!(text), &scope(VALUE));
    assert_eq!(filled.is_ok(), fill(&json!(text), &scope("word")).is_ok());
    if !text.contains("{{") {
        assert_eq!(filled.unwrap(), text);
    }

    // In a command, values appear only in the single-quoted assignments at its top.
    let Ok(command) = fill_command(text, &scope(VALUE)) else { return };
    let mut rest = command.as_str();
    while rest.contains('\u{e000}') {
        let (name, _) = rest.split_once("='").unwrap();
        assert!(name.strip_prefix("value_").unwrap().parse::<u32>().is_ok());
        rest = &rest[name.len() + 2..];
        loop {
            rest = rest.split_once('\'').unwrap().1;
            match rest.strip_prefix("\\''") {
                Some(more) => rest = more,
                None => break,
            }
        }
        rest = rest.strip_prefix('\n').unwrap();
    }
}

pub fn model(text: &str) {
    let resolve = |text: &str| Model::resolve(text, Role::Preferred, &Env::default());
    let Ok(Model { info, .. }) = resolve(text) else { return };
    assert!(!info.id.is_empty() && !info.provider.is_empty());
    if let Some((scheme, rest)) = info.base_url.split_once("://") {
        assert!(matches!(scheme, "http" | "https"));
        assert!(!rest.split('/').next().unwrap().contains('@'), "the address holds a login");
    }
    let padded = resolve(&format!(" {text}\n")).unwrap().info;
    assert_eq!((padded.label(), padded.base_url), (info.label(), info.base_url));
}

/// Nothing that a hook prints, before or after, undoes its block.
pub fn verdict(noise: &str) {
    let block = r#"{"action":"block","reason":"No"}"#;
    for printed in [format!("{noise}\n{block}\n"), format!("{block}{noise}")] {
        assert!(matches!(Verdict::printed(&printed), Ok(Verdict::Block(_))));
    }
    if !noise.contains('{') {
        assert_eq!(Verdict::printed(noise), Ok(Verdict::ALLOW));
    }
}

/// Firings only move forward, also through a change of the clocks.
pub fn cron(line: &str) {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    for (key, start) in [("cron", "2031-03-30"), ("cron", "2031-10-26"), ("runAt", "2031-01-01")] {
        let written = json!({ "id": "a", "prompt": "Go", key: line });
        let Ok(schedule) = serde_json::from_value::<RawSchedule>(written).unwrap().resolve() else {
            return;
        };
        let mut last: Timestamp = format!("{start}T00:59:58Z").parse().unwrap();
        let Ok(mut timer) = Timer::set(&schedule, &zone, last) else { continue };
        for _ in 0..3 {
            let Some(next) = timer.next().map(|next| next.timestamp()) else { break };
            assert!(next > last);
            let tick = timer.tick(next);
            assert_eq!((tick.due, tick.missed), (Some(next), None));
            last = next;
        }
    }
}
