//! Constraints are sent, except those that the model is known or found to refuse.

use gitagent::model::{FailureKind, Setup};
use serde_json::{Value, json};

use super::chat::says;
use super::scripts::Wire;
use super::server::{Answer, Server};
use super::talk::{Talk, assert_says, setup};

fn constrained(constraints: Value) -> Setup {
    Setup { constraints: serde_json::from_value(constraints).unwrap(), ..setup() }
}

fn refuses(message: &str) -> Answer {
    Answer::json(400, json!({ "error": { "message": message } }))
}

#[tokio::test]
async fn the_catalogue_keeps_a_refused_constraint_out_with_one_warning() {
    for (wire, spec, variable) in [
        (Wire::Responses, "openai:gpt-5.5", "OPENAI_BASE_URL"),
        (Wire::Messages, "anthropic:claude-opus-4-7", "ANTHROPIC_BASE_URL"),
    ] {
        let server = Server::start(vec![wire.whole(); 2]).await;
        let setup = constrained(json!({ "temperature": 0.2, "top_k": 5 }));
        let mut talk = Talk::with(spec, &[(variable, &server.url)], setup);
        let reply = talk.next().await.unwrap();
        talk.answer(&reply, &[]);
        talk.next().await.unwrap();
        assert!(
            server
                .seen()
                .iter()
                .all(|it| !it.body.contains("temperature") && !it.body.contains("top_k"))
        );
        assert_eq!(talk.warnings.len(), 1);
        assert_says(&talk.warnings[0], &[spec, "temperature, top_k"]);
    }
}

#[tokio::test]
async fn a_limit_above_the_models_own_is_lowered() {
    let server = Server::start([says("ok")]).await;
    let setup = constrained(json!({ "max_tokens": 999_999 }));
    let mut talk = Talk::with("openai:gpt-4o", &[("OPENAI_BASE_URL", &server.url)], setup);
    talk.next().await.unwrap();
    assert_eq!(server.last().json()["max_tokens"], 16_384);
    assert_says(talk.warnings.concat(), &["999999", "16384"]);
}

#[tokio::test]
async fn a_field_that_the_server_names_is_left_out_from_then_on() {
    let forbidden = json!({ "message": { "detail": [{ "loc": ["body", "stream_options"] }] } });
    let server = Server::start([
        refuses("Unsupported value: 'temperature' does not support 0.2 with this model."),
        refuses("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        Answer::json(422, forbidden),
        says("one"),
        says("two"),
    ])
    .await;
    let setup = constrained(json!({ "temperature": 0.2, "top_p": 0.5, "max_tokens": 50 }));
    let mut talk = Wire::Chat.talk_with(&server, setup);
    talk.next().await.unwrap();
    talk.say("Again");
    assert_eq!(talk.next().await.unwrap().text(), "two");
    let body = server.last().json();
    let fields: Vec<_> = body.as_object().unwrap().keys().collect();
    assert_eq!(fields, ["model", "stream", "max_completion_tokens", "top_p", "tools", "messages"]);
    assert_eq!(talk.warnings.len(), 1);
    assert_says(&talk.warnings[0], &["temperature"]);
}

#[tokio::test]
async fn nothing_is_given_up_when_that_does_not_help() {
    let complaint = || refuses("Bad request: {\"temperature\": 0.2}");
    let server = Server::start([complaint(), complaint(), says("ok")]).await;
    let mut talk = Wire::Chat.talk_with(&server, constrained(json!({ "temperature": 0.2 })));
    assert_eq!(talk.next().await.unwrap_err().kind, FailureKind::Permanent);
    talk.next().await.unwrap();
    assert_eq!((&server.last().json()["temperature"], talk.warnings.len()), (&json!(0.2), 0));
}

#[tokio::test]
async fn messages_always_has_a_limit() {
    let server = Server::start([refuses("max_tokens: 32000 > 8192"), Wire::Messages.whole()]).await;
    Wire::Messages.talk(&server).next().await.unwrap();
    let limits: Vec<_> = server.seen().iter().map(|it| it.json()["max_tokens"].take()).collect();
    assert_eq!(limits, [32_000, 4_096]);
}

#[tokio::test]
async fn an_overflow_that_names_the_limit_is_still_an_overflow() {
    let server =
        Server::start([refuses("input length and `max_tokens` exceed context limit")]).await;
    assert_eq!(Wire::Messages.talk(&server).next().await.unwrap_err().kind, FailureKind::Overflow);
}
