//! What every wire API makes of whole, cut, stalled, garbled and endless streams.

use gitagent::model::{Failure, FailureKind};
use gitagent::protocol::{Flaw, Reply, StopReason};
use serde_json::{Value, json};

use super::chat::{delta, says};
use super::scripts::{WIRES, Wire};
use super::server::{Answer, Ending, Server, sse};
use super::talk::{TRANSIENT, Talk, assert_says, calls, counts, outcome};

async fn read(wire: Wire, answer: Answer) -> Result<Reply, Failure> {
    wire.talk(&Server::start([answer]).await).next().await
}

#[tokio::test]
async fn each_api_gives_the_same_reply_however_the_bytes_are_split() {
    for wire in WIRES {
        for seed in 0..10 {
            let reply = read(wire, wire.whole().split(seed)).await.unwrap();
            assert_eq!(
                (reply.thinking(), reply.text()),
                ("Hm".into(), "Let me €".into()),
                "{wire:?}"
            );
            assert_eq!(calls(&reply), [r#"read {"path":"a"}"#, "read {}"], "{wire:?}");
            assert!(reply.calls().all(|call| call.flaw.is_none()));
            assert_eq!((counts(&reply.usage), reply.stop), ([10, 20, 0, 5], StopReason::ToolUse));
        }
    }
}

#[tokio::test]
async fn a_stream_cut_before_its_end_marker_can_be_tried_again() {
    let mut random = fastrand::Rng::with_seed(1);
    for wire in WIRES {
        let mut events = wire.events();
        // Only usage follows Bedrock's marker.
        events.truncate(events.len() - usize::from(wire == Wire::Converse));
        let bytes = wire.bytes(&events);
        let between = (0..events.len()).map(|count| wire.bytes(&events[..count]).len());
        for length in between.chain((0..30).map(|_| random.usize(..bytes.len() - 2))) {
            let failure = read(wire, wire.raw(bytes[..length].into())).await.unwrap_err();
            assert_eq!(failure.kind, TRANSIENT, "{wire:?} at {length}: {failure}");
        }
    }
}

#[tokio::test]
async fn each_way_of_ending_has_its_meaning() {
    use FailureKind::{Overflow, Permanent};
    let messages = |reason: &str| {
        let stop = json!({ "type": "message_delta", "delta": { "stop_reason": reason } });
        (Wire::Messages, vec![stop, json!({ "type": "message_stop" })])
    };
    let anthropic_error = |kind: &str| {
        (
            Wire::Messages,
            vec![json!({ "type": "error", "error": { "type": kind, "message": "No" } })],
        )
    };
    let incomplete = |reason: &str| {
        let response = json!({ "incomplete_details": { "reason": reason } });
        (Wire::Responses, vec![json!({ "type": "response.incomplete", "response": response })])
    };
    let failed = |code: &str| {
        let response = json!({ "error": { "code": code, "message": "No" } });
        (Wire::Responses, vec![json!({ "type": "response.failed", "response": response })])
    };
    let gemini =
        |reason: &str| (Wire::Gemini, vec![json!({ "candidates": [{ "finishReason": reason }] })]);
    let converse =
        |reason: &str| (Wire::Converse, vec![json!({ "messageStop": { "stopReason": reason } })]);
    let exception =
        |name: &str, message: &str| (Wire::Converse, vec![json!({ name: { "message": message } })]);
    let flat_error = json!({ "type": "error", "code": "context_length_exceeded", "message": "No" });
    for ((wire, events), expected) in [
        (messages("end_turn"), Ok(StopReason::Stop)),
        (messages("max_tokens"), Ok(StopReason::Length)),
        (messages("refusal"), Err(Permanent)),
        (messages("model_context_window_exceeded"), Err(Overflow)),
        (messages("schema_enforcement_failed"), Err(TRANSIENT)),
        (anthropic_error("overloaded_error"), Err(TRANSIENT)),
        (anthropic_error("invalid_request_error"), Err(Permanent)),
        (incomplete("max_output_tokens"), Ok(StopReason::Length)),
        (incomplete("content_filter"), Err(Permanent)),
        (failed("server_error"), Err(TRANSIENT)),
        (failed("insufficient_quota"), Err(Permanent)),
        ((Wire::Responses, vec![flat_error]), Err(Overflow)),
        (gemini("MAX_TOKENS"), Ok(StopReason::Length)),
        (gemini("SAFETY"), Err(Permanent)),
        (gemini("MALFORMED_FUNCTION_CALL"), Err(TRANSIENT)),
        (
            (Wire::Gemini, vec![json!({ "promptFeedback": { "blockReason": "OTHER" } })]),
            Err(Permanent),
        ),
        (
            (Wire::Gemini, vec![json!({ "error": { "code": 503, "message": "No" } })]),
            Err(TRANSIENT),
        ),
        (converse("max_tokens"), Ok(StopReason::Length)),
        (converse("guardrail_intervened"), Err(Permanent)),
        (converse("malformed_tool_use"), Err(TRANSIENT)),
        (exception("throttlingException", "Too many tokens"), Err(TRANSIENT)),
        (exception("validationException", "No"), Err(Permanent)),
        (exception("validationException", "Input is too long for requested model."), Err(Overflow)),
    ] {
        let result = read(wire, wire.answer(&events)).await;
        assert_eq!(result.map(|reply| reply.stop).map_err(|it| it.kind), expected, "{events:?}");
    }
}

#[tokio::test]
async fn a_call_that_the_limit_cut_is_flagged() {
    let mut events = Wire::Messages.events();
    events.drain(12..14);
    events[12]["delta"]["stop_reason"] = "max_tokens".into();
    let reply = read(Wire::Messages, Wire::Messages.answer(&events)).await.unwrap();
    assert_eq!(
        reply.calls().map(|call| call.flaw.clone()).collect::<Vec<_>>(),
        [Some(Flaw::CutOff)]
    );
}

#[tokio::test]
async fn responses_needs_no_indexes_and_takes_late_reasoning() {
    let mut events = Wire::Responses.events();
    events.swap(10, 11);
    events.remove(9);
    let reasoning = events[3]["item"].clone();
    events[3]["item"]["encrypted_content"] = Value::Null;
    events[11]["response"]["output"] = json!([reasoning]);
    for event in &mut events {
        event.as_object_mut().unwrap().remove("output_index");
    }
    let reply = read(Wire::Responses, Answer::events(&events)).await.unwrap();
    assert_eq!(reply.parts, read(Wire::Responses, Wire::Responses.whole()).await.unwrap().parts);
}

#[tokio::test]
async fn silence_and_pings_both_reach_the_idle_limit() {
    let start = || Answer::events(&[delta(json!({ "content": "Half" }))]);
    for ending in [
        Ending::Stall,
        Ending::Repeat(": ping\n\n".into()),
        Ending::Repeat(sse(&[delta(json!({ "content": "" }))]).into()),
    ] {
        let server = Server::start([start().ending(ending)]).await;
        let spec = format!("local:m@{}", server.url);
        let failure =
            Talk::new(&spec, &[("GITAGENT_IDLE_TIMEOUT", "0.2")]).next().await.unwrap_err();
        assert_eq!(failure.kind, TRANSIENT);
        assert_says(failure, &["0.2 s", "GITAGENT_IDLE_TIMEOUT"]);
    }
}

#[tokio::test]
async fn an_idle_limit_that_is_no_number_is_refused() {
    let server = Server::start([]).await;
    for value in ["soon", "0", "-1", "NaN"] {
        let mut talk =
            Talk::new(&format!("local:m@{}", server.url), &[("GITAGENT_IDLE_TIMEOUT", value)]);
        assert_says(talk.next().await.unwrap_err(), &["GITAGENT_IDLE_TIMEOUT", value]);
    }
}

#[tokio::test]
async fn an_endless_line_or_reply_is_refused_and_the_client_goes_on() {
    let long = "x".repeat(1 << 16);
    for answer in [
        Answer::stream("data: ").ending(Ending::Repeat(long.clone().into())),
        Answer::stream("").ending(Ending::Repeat(format!("data: {long}\n").into())),
        Answer::stream("").ending(Ending::Repeat(sse(&[delta(json!({ "content": long }))]).into())),
        Answer::new(200, "text/html", "").ending(Ending::Repeat(format!("<p>{long}\n").into())),
    ] {
        let server = Server::start([answer, says("ok")]).await;
        let mut talk = Wire::Chat.talk(&server);
        let failure = talk.next().await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Permanent);
        assert_says(failure, &["16 MiB"]);
        assert_eq!(talk.next().await.unwrap().text(), "ok");
    }
}

#[tokio::test]
async fn a_page_or_an_error_with_status_200_is_no_answer() {
    for wire in WIRES {
        let page = Answer::new(200, "text/html", "<html><title>Sign in</title>\n\n<p>Hello</html>");
        let failure = read(wire, page).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Permanent);
        assert_says(failure, &["HTML", "Sign in", "base URL"]);
    }
    let error = Answer::json(200, json!({ "error": "Unexpected endpoint" }));
    assert_says(outcome("local", error).await.unwrap_err(), &["Unexpected endpoint"]);
}

#[tokio::test]
async fn a_garbled_event_fails_the_attempt() {
    for wire in WIRES {
        let mut bytes = wire.bytes(&wire.events());
        let brace = bytes.iter().position(|&byte| byte == b'{').unwrap();
        bytes[brace] = b'!';
        let failure = read(wire, wire.raw(bytes)).await.unwrap_err();
        assert_eq!(failure.kind, TRANSIENT);
        assert_says(
            failure,
            &[if wire == Wire::Converse { "damaged frame" } else { "not the JSON" }],
        );
    }
}
