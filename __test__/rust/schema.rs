//! The published schema of `agent.yaml`.

use std::fs;
use std::path::Path;

use gitagent::agent::json_schema;
use gitagent::files::yaml;
use gitagent::tools::Schema;

/// `INSTA_UPDATE=always` writes it anew, as it does the snapshots.
#[test]
fn the_published_schema_is_that_of_the_types() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/agent.schema.json");
    let generated = format!("{:#}\n", json_schema());
    #[expect(clippy::disallowed_methods, reason = "a setting of the test run")]
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == generated, "run INSTA_UPDATE=always cargo test");
}

#[test]
fn the_schema_takes_what_loads_and_flags_what_does_not() {
    let schema = Schema::new(&json_schema()).unwrap();
    let fits = |text| schema.check(&yaml::parse_tree(text).unwrap());
    for text in [
        "{name: a, version: 1, model: gpt-4o, a2a: [1], extends: null, runtime: null}",
        "model: {preferred: a, fallback: b, constraints: {temperature: '0.2'}}",
        "{skills: [a, {path: skills/b}], plugins: {p: null, q: {enabled: true}}}",
        "dependencies: [{name: a, source: b, version: ^1.0.0, mount: skills}]",
        "compliance: {supervision: {human_in_the_loop: always}, recordkeeping: {retention_period: 7y}}",
    ] {
        assert_eq!(fits(text), Ok(()), "{text}");
    }
    for text in ["model: [a]", "runtime: {max_turns: [1]}", "compliance: strict", "dependencies: 7"]
    {
        assert!(fits(text).is_err(), "{text}");
    }
}
