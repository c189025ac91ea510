//! Seeded properties of MCP configuration and tool names.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use gitagent::mcp::{Names, Server, Transport, declared};
use serde_json::{Value, json};

fn noise(random: &mut Rng, alphabet: &[&str], length: usize) -> String {
    (0..random.usize(1..length)).map(|_| *random.choice(alphabet).unwrap()).collect()
}

#[test]
fn names_are_valid_distinct_and_lasting() {
    let long = "x".repeat(30);
    let alphabet = ["a", "_", "__", ".", " ", "1", "-", "é", &long];
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let owned: Vec<_> =
            (0..40).map(|_| (noise(random, &alphabet, 3), noise(random, &alphabet, 5))).collect();
        let pairs: Vec<_> = owned.iter().map(|(server, tool)| (&**server, &**tool)).collect();
        let mut names = Names::default();
        let first = names.assign(&pairs[..20]);
        let all = names.assign(&pairs);
        assert_eq!(first, all[..20], "seed {seed}");
        assert_eq!(first, Names::default().assign(&pairs[..20]), "seed {seed}");
        assert_eq!(HashSet::<_>::from_iter(&all).len(), HashSet::<_>::from_iter(&pairs).len());
        for name in all {
            assert!(name.len() <= 64, "{name}");
            assert!(name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'), "{name}");
            assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
        }
    }
}

#[test]
fn a_name_that_needs_no_cleaning_keeps_its_place() {
    let names = Names::default().assign(&[("s", "a.b"), ("s", "a_b"), ("1 s", "c")]);
    assert!(names[0].starts_with("s__a_b_"));
    assert_eq!(names[1..], ["s__a_b", "_1_s__c"]);
}

#[test]
fn any_entry_is_a_server_or_a_named_problem_in_both_forms() {
    let keys = ["type", "transport", "command", "args", "env", "url", "headers", "timeoutMs", "x"];
    let values = json!([null, "", "stdio", "SSE", "http://a/", "${A}", 0, 1e300, true, [], ["a", 1], [[]], {}, { "A": 1 }, { "A": [] }]);
    for seed in 0..3_000 {
        let random = &mut Rng::with_seed(seed);
        let mut entry = json!({ "name": "s" });
        for _ in 0..random.usize(..5) {
            entry[random.choice(keys).unwrap()] =
                random.choice(values.as_array().unwrap()).unwrap().clone();
        }
        let as_map = declared(&json!({ "s": entry }), &Value::Null);
        let skips = as_map.problems.iter().filter(|problem| problem.message.contains("is skipped"));
        assert_eq!(as_map.servers.len() + skips.count(), 1, "{entry}");
        assert!(
            as_map.problems.iter().all(|problem| problem.message.starts_with("MCP server \"s\""))
        );
        assert_eq!(as_map, declared(&json!([entry]), &Value::Null), "{entry}");
        let replaced = json!({ "s": { "command": "other" } });
        assert_eq!(as_map, declared(&replaced, &json!({ "s": entry })), "{entry}");
    }
}

#[test]
fn a_declared_server_is_kept_as_written() {
    let written = json!({ "s": { "command": ["run", "a b"], "args": ["${KEY}", "\u{1b}", 80] } });
    let found = declared(&written, &Value::Null);
    let transport = Transport::Stdio {
        command: "run".into(),
        args: ["a b", "${KEY}", "\u{1b}", "80"].map(String::from).into(),
        env: Vec::new(),
        cwd: None,
    };
    let (timeout, call_timeout) = (Duration::from_secs(30), Duration::from_secs(600));
    assert_eq!(
        found.servers,
        [Server {
            name: "s".into(),
            transport,
            timeout,
            call_timeout,
            is_exempt: false,
            trusts_hints: false,
            roots: None,
            oauth: Default::default(),
            sign_in: Default::default(),
        }]
    );
}
