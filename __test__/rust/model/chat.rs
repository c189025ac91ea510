//! Chat Completions, with the habits of the servers that speak it.

use gitagent::model::FailureKind;
use gitagent::protocol::{Flaw, Item, Prompt, Reply, StopReason};
use serde_json::{Value, json};

use super::server::{Answer, Ending, Server, sse};
use super::talk::{TRANSIENT, Talk, assert_says, calls, counts, image, outcome, path_schema};

pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta }] })
}

pub fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

pub fn says(text: &str) -> Answer {
    Answer::events(&[delta(json!({ "content": text })), finish("stop"), json!("[DONE]")])
}

pub fn fragment(
    index: Option<u32>,
    id: Option<&str>,
    name: Option<&str>,
    arguments: &str,
) -> Value {
    let function = json!({ "name": name, "arguments": arguments });
    delta(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }))
}

pub fn asks(id: &str, name: &str) -> Answer {
    Answer::events(&[fragment(Some(0), Some(id), Some(name), "{}"), finish("tool_calls")])
}

async fn reply(events: &[Value]) -> Reply {
    outcome("local", Answer::events(events)).await.unwrap()
}

#[tokio::test]
async fn a_tool_turn_is_sent_as_the_api_defines_it() {
    let server = Server::start([asks("a", "read"), says("Done")]).await;
    let mut talk = Talk::new(&format!("local:m@{}/v1/", server.url), &[("LOCAL_API_KEY", "k")]);
    talk.history.replace(vec![Item::Prompt(Prompt {
        content: "See".into(),
        images: vec![image()],
        id: None,
    })]);
    let first = talk.next().await.unwrap();
    talk.answer(&first, &[image()]);
    assert_eq!(talk.next().await.unwrap().text(), "Done");

    let picture =
        json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,aGk=" } });
    let request = server.last();
    assert_eq!(request.line, "POST /v1/chat/completions");
    assert_eq!(request.header("authorization"), Some("Bearer k"));
    assert_eq!(
        request.json(),
        json!({
            "model": "m",
            "stream": true,
            "stream_options": { "include_usage": true },
            "tools": [{ "type": "function", "function":
                { "name": "read", "description": "A tool.", "parameters": path_schema() } }],
            "messages": [
                { "role": "system", "content": "Be brief." },
                { "role": "user", "content": [{ "type": "text", "text": "See" }, picture] },
                { "role": "assistant", "content": null, "tool_calls": [{ "id": "a",
                    "type": "function", "function": { "name": "read", "arguments": "{}" } }] },
                { "role": "tool", "tool_call_id": "a", "content": "done" },
                { "role": "user", "content": [
                    { "type": "text", "text": "The images from those tool results:" }, picture] },
            ],
        })
    );
}

#[tokio::test]
async fn text_survives_any_split_and_only_cr_and_lf_end_a_line() {
    let text = "€ 🙂 a\u{2028}b\u{85}c \"q\"\n";
    for seed in 0..20 {
        let reply = outcome("local", says(text).split(seed)).await.unwrap();
        assert_eq!((reply.text().as_str(), reply.stop), (text, StopReason::Stop));
    }
}

#[tokio::test]
async fn fragments_join_into_the_calls_that_the_model_made() {
    let (a, b, read) = (Some("a"), Some("b"), Some("read"));
    let (one, two) = (r#"{"path":"1"}"#, r#"{"path":"2"}"#);
    let start = r#"{"path":"#;
    let ways = [
        (
            "no index",
            vec![(None, a, read, one), (None, b, read, start), (None, None, None, r#""2"}"#)],
        ),
        ("always index 0", vec![(Some(0), a, read, one), (Some(0), b, read, two)]),
        ("one id for both", vec![(Some(0), a, read, one), (Some(1), a, read, two)]),
        ("no ids, no index", vec![(None, None, read, one), (None, None, read, two)]),
        (
            "interleaved",
            vec![
                (Some(0), a, read, start),
                (Some(1), b, read, start),
                (Some(0), None, None, r#""1"}"#),
                (Some(1), Some(""), Some(""), r#""2"}"#),
            ],
        ),
        (
            "repeated name, then a drifting id",
            vec![
                (Some(0), a, read, start),
                (Some(0), a, read, r#""1"}"#),
                (Some(1), b, read, start),
                (Some(1), Some("c"), None, r#""2"}"#),
            ],
        ),
    ];
    for (way, fragments) in ways {
        let events = fragments.into_iter().map(|(at, id, name, text)| fragment(at, id, name, text));
        // Gateways say `stop` after calls too.
        let reply = reply(&events.chain([finish("stop")]).collect::<Vec<_>>()).await;
        assert_eq!(calls(&reply), [format!("read {one}"), format!("read {two}")], "{way}");
        let ids: Vec<_> = reply.calls().map(|call| &*call.id).collect();
        assert!(ids[0] != ids[1] && !ids.contains(&""), "{way}: {ids:?}");
        assert_eq!(reply.stop, StopReason::ToolUse);
    }
}

#[tokio::test]
async fn arguments_may_be_empty_or_an_object() {
    for (arguments, expected) in
        [(json!(""), "{}"), (json!(null), "{}"), (json!({ "path": "f" }), r#"{"path":"f"}"#)]
    {
        let call = json!({ "id": "a", "function": { "name": "read", "arguments": arguments } });
        let reply = reply(&[delta(json!({ "tool_calls": [call] })), finish("tool_calls")]).await;
        assert_eq!(calls(&reply), [format!("read {expected}")]);
        assert_eq!(reply.calls().next().unwrap().flaw, None);
    }
}

#[tokio::test]
async fn broken_arguments_are_flagged_and_never_sent_back() {
    let cut = r#"{"path":"f","content":"hal"#;
    for (arguments, reason, is_cut) in [
        (cut, "length", true),
        (cut, "tool_calls", true),
        (cut, "stop", true),
        ("", "length", true),
        ("{path: f}", "tool_calls", false),
        ("[1]", "tool_calls", false),
    ] {
        let events = [fragment(Some(0), Some("a"), Some("read"), arguments), finish(reason)];
        let server = Server::start([Answer::events(&events), says("ok")]).await;
        let mut talk = Talk::new(&format!("local:m@{}", server.url), &[]);
        let reply = talk.next().await.unwrap();
        let flaw = reply.calls().next().unwrap().flaw.clone().unwrap();
        assert_eq!(
            (flaw == Flaw::CutOff, reply.stop),
            (is_cut, StopReason::ToolUse),
            "{arguments}"
        );
        talk.answer(&reply, &[]);
        talk.next().await.unwrap();
        assert_eq!(
            server.last().json()["messages"][2]["tool_calls"][0]["function"]["arguments"],
            "{}"
        );
    }
}

#[tokio::test]
async fn a_stream_that_stops_early_is_never_an_answer() {
    let body = sse(&[delta(json!({ "content": "Half" })), finish("stop")]);
    for length in 0..body.trim_end().len() {
        for ending in [Ending::Clean, Ending::Drop] {
            let answer = Answer::stream(&body[..length]).ending(ending);
            assert_eq!(outcome("local", answer).await.unwrap_err().kind, TRANSIENT, "at {length}");
        }
    }
}

#[tokio::test]
async fn either_end_marker_is_enough() {
    let text = delta(json!({ "content": "Hi" }));
    for answer in [
        Answer::stream(sse(&[text.clone(), finish("stop")]).trim_end()),
        Answer::events(&[text.clone(), finish("stop")]).ending(Ending::Drop),
        Answer::events(&[text.clone(), json!("[DONE]")]).ending(Ending::Stall),
    ] {
        assert_eq!(outcome("local", answer).await.unwrap().text(), "Hi");
    }
    assert_eq!(reply(&[text, finish("length")]).await.stop, StopReason::Length);
}

#[tokio::test]
async fn an_error_in_the_stream_counts_as_its_status_even_after_the_finish() {
    let error = |code: u16| {
        json!({ "choices": [], "error": { "code": code, "message": "full" },
            "usage": { "prompt_tokens": 4, "completion_tokens": 2 } })
    };
    for (code, kind) in [(502, TRANSIENT), (400, FailureKind::Permanent)] {
        let events = [delta(json!({ "content": "Hi" })), finish("stop"), error(code)];
        let failure = outcome("local", Answer::events(&events)).await.unwrap_err();
        assert_eq!((failure.kind, counts(&failure.usage)), (kind, [4, 0, 0, 2]));
        assert_says(failure, &["local:m", &code.to_string(), "full"]);
    }
    let filtered = outcome("local", Answer::events(&[finish("content_filter")])).await.unwrap_err();
    assert_eq!(filtered.kind, FailureKind::Permanent);
}

#[tokio::test]
async fn usage_is_found_wherever_a_server_puts_it() {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 130,
        "prompt_tokens_details": { "cached_tokens": 60, "cache_write_tokens": 10 } });
    let in_choice =
        json!({ "choices": [{ "delta": {}, "finish_reason": "stop", "usage": usage }] });
    for events in [vec![finish("stop"), json!({ "choices": [], "usage": usage })], vec![in_choice]]
    {
        let usage = reply(&events).await.usage;
        assert_eq!((counts(&usage), usage.total_tokens), ([30, 60, 10, 30], 130));
    }
}

#[tokio::test]
async fn thinking_and_signatures_go_back_as_they_came() {
    let signed = json!({ "google": { "thought_signature": "S" } });
    let call = json!({ "id": "a", "type": "function",
        "function": { "name": "read", "arguments": "{}" }, "extra_content": signed });
    let detail = |text: &str| json!({ "type": "reasoning.text", "text": text, "index": 0 });
    let thinking = |text: &str| json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": text }] }]);
    for (deltas, field, expected) in [
        (
            [
                json!({ "reasoning_content": "H", "reasoning": "H" }),
                json!({ "reasoning_content": "m" }),
            ],
            "reasoning_content",
            json!("Hm"),
        ),
        ([json!({ "reasoning": "H" }), json!({ "reasoning": "m" })], "reasoning", json!("Hm")),
        (
            [json!({ "content": thinking("H") }), json!({ "content": thinking("m") })],
            "content",
            thinking("Hm"),
        ),
        (
            [
                json!({ "reasoning": "Hm", "reasoning_details": [detail("H"), detail("m")] }),
                json!({ "reasoning_details": [{ "type": "reasoning.text", "index": 0, "signature": "T" }] }),
            ],
            "reasoning_details",
            json!([{ "type": "reasoning.text", "text": "Hm", "index": 0, "signature": "T" }]),
        ),
    ] {
        let [first, second] = deltas.map(delta);
        let events = [first, second, delta(json!({ "tool_calls": [call] })), finish("tool_calls")];
        let server = Server::start([Answer::events(&events), says("ok")]).await;
        let mut talk = Talk::new(&format!("local:m@{}", server.url), &[]);
        let reply = talk.next().await.unwrap();
        assert_eq!(reply.thinking(), "Hm");
        talk.answer(&reply, &[]);
        talk.next().await.unwrap();
        let mut message = json!({ "role": "assistant", "content": null, "tool_calls": [call] });
        message[field] = expected;
        assert_eq!(server.last().json()["messages"][2], message);
    }
}

#[tokio::test]
async fn a_server_that_does_not_stream_still_answers() {
    let message = json!({ "content": "Hi", "tool_calls": [
        { "id": "a", "function": { "name": "read", "arguments": "{}" } }] });
    let answer = Answer::json(200, json!({ "choices": [{ "message": message }] }));
    let reply = outcome("local", answer).await.unwrap();
    assert_eq!((reply.text(), calls(&reply)), ("Hi".into(), vec!["read {}".into()]));
}

#[tokio::test]
async fn an_empty_reply_is_left_out_of_later_requests() {
    let server = Server::start([says(""), says("ok")]).await;
    let mut talk = Talk::new(&format!("local:m@{}", server.url), &[]);
    assert_eq!(talk.next().await.unwrap().parts, []);
    talk.say("Again");
    talk.next().await.unwrap();
    assert_eq!(server.last().json()["messages"][2], json!({ "role": "user", "content": "Again" }));
}

#[tokio::test]
async fn a_character_cut_between_its_utf16_halves_is_joined() {
    let pieces = [r"a\ud83d", r"\ude42\ud83d\ude42 \\ud83d \ude42\ud83d", "b"];
    let events =
        pieces.map(|text| json!(format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}}}}]}}"#)));
    let reply = reply(&[&events[..], &[finish("stop")]].concat()).await;
    assert_eq!(reply.text(), "a🙂🙂 \\ud83d \u{fffd}b");
}

#[tokio::test]
async fn a_reason_with_more_after_it_was_not_the_end() {
    let call = |id| fragment(Some(0), Some(id), Some("read"), "{}");
    let mut events = vec![call("a"), finish("tool_calls"), call("b")];
    assert_eq!(outcome("local", Answer::events(&events)).await.unwrap_err().kind, TRANSIENT);
    events.push(finish("tool_calls"));
    assert_eq!(calls(&reply(&events).await).len(), 2);
}

#[tokio::test]
async fn empty_and_unknown_events_are_ignored() {
    let noise = "data:\n\nevent: heartbeat\ndata: tick\n\ndata: {\"news\":1}\n\n".to_owned();
    let body = noise + &sse(&[delta(json!({ "content": "Hi" })), finish("stop")]);
    assert_eq!(outcome("local", Answer::stream(body)).await.unwrap().text(), "Hi");
}

#[tokio::test]
async fn events_that_look_alike_each_count_in_full() {
    let text = |text: &str| delta(json!({ "content": text }));
    let plain = reply(&[text("a"), text("\"b\"\n"), text(""), text("c"), finish("stop")]).await;
    assert_eq!(plain.text(), "a\"b\"\nc");

    // The second starts and ends as the first does.
    let more = delta(json!({ "content": "b", "reasoning": "Hm" }));
    let mixed = reply(&[text("a"), more.clone(), more, text("c"), finish("stop")]).await;
    assert_eq!((&*mixed.text(), &*mixed.thinking()), ("abbc", "HmHm"));

    let resumed = [text("a"), finish("stop"), text(""), text("b")];
    let cut = outcome("local", Answer::events(&resumed)).await.unwrap_err();
    assert_says(cut, &["before the reply was complete"]);
}
