//! The arithmetic of evals, on seeded coin flips. `bench/evals/accuracy.mjs` measures the same
//! through real sessions.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use gitagent::eval::stats::{
    CONFIDENCE, DEFAULT_MAX_RUNS, STEP, Tally, Verdict, compare, first_bad, next_probe,
};
use gitagent::eval::{ASSERTION_TYPES, CASE_KEYS, Cases};
use gitagent::files::yaml;
use gitagent::tools::Schema;
use serde_json::{Value, json};

const fn tally(passed: usize, runs: usize) -> Tally {
    Tally { passed, runs }
}

fn run(tally: &mut Tally, count: usize, rate: f64, random: &mut Rng) {
    tally.passed += (0..count).filter(|_| random.f64() < rate).count();
    tally.runs += count;
}

fn verdict(rates: [f64; 2], cases: usize, random: &mut Rng) -> (Verdict, [Tally; 2]) {
    let mut sides = [Tally::default(); 2];
    loop {
        sides.iter_mut().zip(rates).for_each(|(side, rate)| run(side, STEP, rate, random));
        if let Some(verdict) = compare(sides[0], sides[1], cases, sides[0].runs < DEFAULT_MAX_RUNS)
        {
            return (verdict, sides);
        }
    }
}

#[test]
fn intervals_and_pass_k_have_their_textbook_values() {
    let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
    assert_eq!(tally(8, 10).interval().map(rounded), [0.49, 0.943]);
    assert_eq!(tally(0, 5).interval().map(rounded), [0.0, 0.434]);
    assert_eq!(tally(0, 0).interval(), [0.0, 1.0]);
    assert_eq!([1, 2, 3, 4].map(|k| rounded(tally(3, 4).all_pass(k))), [0.75, 0.5, 0.25, 0.0]);
}

#[test]
fn a_verdict_allows_for_the_number_of_cases() {
    // Fisher's test gives 0.004 here.
    assert_eq!(compare(tally(5, 5), tally(0, 5), 6, true), Some(Verdict::Worse));
    assert_eq!(compare(tally(5, 5), tally(0, 5), 7, true), None);
    assert_eq!(compare(tally(0, 5), tally(5, 5), 1, true), Some(Verdict::Better));
    assert_eq!(compare(tally(3, 3), tally(0, 3), 1, false), Some(Verdict::Unsure));
    assert_eq!(compare(tally(5, 5), tally(5, 5), 20, true), Some(Verdict::Same));
    assert_eq!(compare(tally(2, 5), tally(2, 5), 1, true), None);
    assert_eq!(compare(tally(2, 5), tally(2, 5), 1, false), Some(Verdict::Same));
}

#[test]
fn twenty_unchanged_cases_seldom_raise_an_alarm() {
    let random = &mut Rng::with_seed(1);
    for rate in [0.9, 0.5] {
        let mut is_alarm = || (0..20).any(|_| verdict([rate; 2], 20, random).0 == Verdict::Worse);
        assert!((0..400).filter(|_| is_alarm()).count() < 20, "at {rate}");
    }
}

#[test]
fn a_fall_from_90_to_30_is_caught_among_twenty_cases() {
    let random = &mut Rng::with_seed(2);
    let caught = (0..1000).filter(|_| verdict([0.9, 0.3], 20, random).0 == Verdict::Worse);
    assert!(caught.count() > 900);
}

#[test]
fn the_first_bad_of_32_versions_is_found_through_noise() {
    let random = &mut Rng::with_seed(3);
    let mut is_found = || {
        let bad = random.usize(1..=32);
        let mut line = [Tally::default(); 33];
        [line[0], line[32]] = verdict([0.9, 0.1], 1, random).1;
        for _ in 0..75 {
            let Some(probe) = next_probe(&first_bad(&line)) else { break };
            run(&mut line[probe], 2, if probe < bad { 0.9 } else { 0.1 }, random);
        }
        first_bad(&line)[bad] >= CONFIDENCE
    };
    assert!((0..500).filter(|_| is_found()).count() > 475);
}

fn published_schema() -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/eval.schema.json");
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn problems_of(text: &str) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("evals")).unwrap();
    fs::write(dir.path().join("evals/a.yaml"), text).unwrap();
    Cases::load(dir.path(), dir.path()).problems.iter().map(|(_, it)| it.to_string()).collect()
}

#[test]
fn the_published_schema_has_the_keys_and_types_that_load() {
    let schema = published_schema();
    assert!(schema["properties"].as_object().unwrap().keys().eq(CASE_KEYS));
    let types =
        schema["definitions"]["assertion"]["properties"]["type"]["enum"].as_array().unwrap();
    assert!(ASSERTION_TYPES.iter().all(|name| types.contains(&json!(name))));
    for name in types {
        let problems =
            problems_of(&json!({ "prompt": "Hi", "assert": [{ "type": name }] }).to_string());
        assert!(!problems.concat().contains("no type"), "{problems:?}");
    }
    let schema = Schema::new(&schema).unwrap();
    for (text, is_valid) in [
        (
            "{prompt: a, files: {b: c}, mock: {d: {e: 1}}, assert: [{type: turns, threshold: 2}]}",
            true,
        ),
        (
            "{conversation: [a], mock: {d: {calls: [x, {error: y}]}}, assert: [{type: is-json}]}",
            true,
        ),
        ("{prompt: a, asserts: [{type: is-json}]}", false),
        ("{prompt: a, conversation: [b], assert: [{type: is-json}]}", false),
        ("{prompt: a, mock: {d: {calls: [{reslt: y}]}}, assert: [{type: is-json}]}", false),
        ("{prompt: a, threshold: 80, assert: [{type: is-json}]}", false),
    ] {
        let fits = schema.check(&yaml::parse_tree(text).unwrap()).is_ok();
        assert_eq!([fits, problems_of(text).is_empty()], [is_valid; 2], "{text}");
    }
}

#[test]
fn no_mixture_of_types_and_values_makes_loading_panic() {
    let random = &mut Rng::with_seed(4);
    let keys = ["name", "min", "max", "args", "mode", "steps", "calls", "goal", "type", "../x", ""];
    let value = |random: &mut Rng| {
        let mut value =
            json!([null, -1, 1e99, "", "(", "é", "..", true])[random.usize(..8)].clone();
        for _ in 0..random.usize(..3) {
            let key = keys[random.usize(..keys.len())];
            value = if random.bool() { json!([value]) } else { json!({ key: value }) };
        }
        value
    };
    let mut loaded = 0;
    for _ in 0..600 {
        let kind = ASSERTION_TYPES[random.usize(..ASSERTION_TYPES.len())];
        let mut case =
            json!({ "prompt": "Hi", "assert": [{ "type": kind, "value": value(random) }] });
        case[CASE_KEYS[random.usize(..CASE_KEYS.len())]] = value(random);
        let problems = problems_of(&case.to_string());
        assert!(problems.iter().all(|it| it.starts_with("evals/a.yaml")), "{problems:?}");
        loaded += usize::from(problems.is_empty());
    }
    assert!((1..600).contains(&loaded));
}
