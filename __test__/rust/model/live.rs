//! Talks to a server that we did not write. The scripts in `scripts/conformance` start one and name
//! it in `GITAGENT_LIVE`, as JSON: a list of `[model string, variables, API]`.

use std::collections::HashMap;

use gitagent::model::{FailureKind, Setup};
use gitagent::protocol::{Constraints, Item, Prompt};
use serde_json::json;

use super::talk::{Talk, calls, counts, setup, tool};

fn talks(prompt: &str) -> Vec<(Talk, String)> {
    #[expect(clippy::disallowed_methods, reason = "this sets up the test, not a query")]
    let targets = std::env::var("GITAGENT_LIVE").expect("GITAGENT_LIVE");
    let targets: Vec<(String, HashMap<String, String>, String)> =
        serde_json::from_str(&targets).unwrap();
    let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
    let mut read = tool("read", schema);
    read.description = "Read a file.".into();
    let constraints =
        Constraints { temperature: Some(0.0), max_tokens: Some(64), ..Constraints::default() };
    let setup = Setup { tools: [read].into(), constraints, ..setup() };
    let start = |(spec, vars, api): (String, HashMap<String, String>, String)| {
        let vars: Vec<_> =
            vars.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let mut talk = Talk::with(&spec, &vars, setup.clone());
        talk.history.replace(vec![Item::Prompt(Prompt::text(prompt))]);
        (talk, api)
    };
    targets.into_iter().map(start).collect()
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_call_and_its_result_make_the_round_trip() {
    let mut foreign = None;
    for (mut talk, api) in talks("Read the file notes.txt") {
        let reply = talk.next().await.unwrap();
        assert_eq!(
            (&reply.origin.api, calls(&reply)),
            (&api, vec![r#"read {"path":"notes.txt"}"#.into()])
        );
        talk.answer(&reply, &[]);
        let asked = talk.history.items().to_vec();
        let answer = talk.next().await.unwrap();
        let [input, cached, _, output] = counts(&answer.usage);
        assert!(!answer.parts.is_empty() && input > 0 && cached > 0 && output > 0, "{answer:?}");
        // It must also take the history that the API before it wrote.
        if let Some(items) = foreign.replace(asked) {
            talk.history.replace(items);
            assert!(!talk.next().await.unwrap().parts.is_empty());
        }
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_prompt_past_the_window_is_an_overflow() {
    for (mut talk, api) in talks(&"word ".repeat(50_000)) {
        let failure = talk.next().await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Overflow, "{api}: {failure}");
    }
}
