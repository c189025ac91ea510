//! Histories and tools, fitted to a model that did not write them.

use std::collections::HashSet;

use gitagent::model::Setup;
use serde_json::{Value, json};

use super::chat::{asks, says};
use super::scripts::{WIRES, Wire};
use super::server::{Answer, Server};
use super::talk::{Talk, assert_says, calls, image, path_schema, setup, tool};

#[tokio::test]
async fn any_model_takes_over_from_any_other() {
    for (author, heir) in WIRES.into_iter().flat_map(|author| WIRES.map(|heir| (author, heir))) {
        let server = Server::start([author.whole(), heir.whole()]).await;
        let mut first = author.talk(&server);
        let reply = first.next().await.unwrap();
        first.answer(&reply, &[]);
        Talk { history: first.history, ..heir.talk(&server) }.next().await.unwrap();
        let body = server.last().body;
        assert_says(&body, &["Let me €", "done"]);
        let has_echo = ["SIGNED", "HIDDEN", "\"Hm\"", "fc_0"].iter().any(|it| body.contains(it));
        assert_eq!(has_echo, author == heir, "{author:?} to {heir:?}");
    }
}

#[tokio::test]
async fn foreign_call_ids_become_valid_distinct_and_paired() {
    let long = "x".repeat(80);
    let ids = [
        "call_0",
        "call_0",
        "functions.read:0",
        "functions.read|0",
        &long,
        "abcdefghi",
        "abcdefghi",
    ];
    for (heir, longest) in [("other:m", 40), ("mistral:m", 9), ("vllm:Devstral-Small", 9)] {
        let server = Server::start(ids.iter().map(|id| asks(id, "read")).chain([says("ok")])).await;
        let mut first = Wire::Chat.talk(&server);
        for _ in ids {
            let reply = first.next().await.unwrap();
            first.answer(&reply, &[]);
        }
        first.say("Go on");
        let mut talk =
            Talk { history: first.history, ..Talk::new(&format!("{heir}@{}", server.url), &[]) };
        talk.next().await.unwrap();
        let body = server.last().json();
        let messages = body["messages"].as_array().unwrap();
        let mut seen = HashSet::new();
        for pair in messages[2..2 + 2 * ids.len()].chunks(2) {
            let id = pair[0]["tool_calls"][0]["id"].as_str().unwrap();
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || (c == '_' && longest > 9);
            assert!(
                id.chars().all(is_allowed) && id.len() <= longest && seen.insert(id),
                "{heir}: {id}"
            );
            assert!(longest > 9 || id.len() == 9);
            assert_eq!(pair[1]["tool_call_id"], id);
        }
        // Mistral's models refuse a user message right after a result.
        assert_eq!(
            messages[messages.len() - 2]["role"],
            if longest == 9 { "assistant" } else { "tool" }
        );
    }
}

#[tokio::test]
async fn tool_names_are_fitted_and_mapped_back() {
    let long = "n".repeat(79);
    let names = [
        format!("{long}a"),
        format!("{long}b"),
        "1 my.tool".into(),
        "my.tool".into(),
        "my_tool".into(),
    ];
    let setup =
        Setup { tools: names.iter().map(|name| tool(name, path_schema())).collect(), ..setup() };
    let server = Server::start([says("ok")]).await;
    Wire::Chat.talk_with(&server, setup.clone()).next().await.unwrap();
    let tools = server.last().json()["tools"].take();
    for (at, name) in names.iter().enumerate() {
        let sent = tools[at]["function"]["name"].as_str().unwrap();
        assert!(sent.len() <= 64 && sent.starts_with(char::is_alphabetic), "{sent}");
        assert!(sent.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{sent}");
        let server = Server::start([asks("a", sent), says("ok")]).await;
        let mut talk = Wire::Chat.talk_with(&server, setup.clone());
        let reply = talk.next().await.unwrap();
        assert_eq!(calls(&reply), [format!("{name} {{}}")]);
        talk.answer(&reply, &[]);
        talk.next().await.unwrap();
        assert_eq!(server.last().json()["messages"][2]["tool_calls"][0]["function"]["name"], sent);
    }
}

async fn sent_schema(provider: &str, wire: Wire, pointer: &str, schema: Value) -> Value {
    let server = Server::start([wire.whole()]).await;
    let setup = Setup { tools: [tool("read", schema)].into(), ..setup() };
    Talk::with(&format!("{provider}:m@{}", server.url), &[], setup).next().await.unwrap();
    server.last().json().pointer(pointer).unwrap().clone()
}

#[tokio::test]
async fn a_schema_loses_only_what_an_api_refuses() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "additionalProperties": false,
        "$defs": { "list": { "type": "array" } },
        "properties": { "$schema": { "$ref": "#/$defs/list" }, "note": { "type": ["string", "null"] } },
        "required": ["absent"],
    });
    let mut fitted = json!({
        "type": "object",
        "additionalProperties": false,
        "$defs": { "list": { "type": "array", "items": {} } },
        "properties": { "$schema": { "$ref": "#/$defs/list" }, "note": { "type": ["string", "null"] }, "absent": {} },
        "required": ["absent"],
    });
    let pointer = "/tools/0/functionDeclarations/0/parametersJsonSchema";
    assert_eq!(sent_schema("google", Wire::Gemini, pointer, schema.clone()).await, fitted);
    fitted.as_object_mut().unwrap().remove("additionalProperties");
    assert_eq!(
        sent_schema("xai", Wire::Chat, "/tools/0/function/parameters", schema).await,
        fitted
    );
}

#[tokio::test]
async fn the_branches_of_a_root_become_its_properties() {
    let by_id = json!({ "properties": { "by": { "const": "id" }, "id": { "type": "number" } } });
    let schema = json!({ "$defs": { "byId": by_id },
        "oneOf": [{ "$ref": "#/$defs/byId" }, { "properties": { "by": { "const": "name" } } }] });
    assert_eq!(
        sent_schema("anthropic", Wire::Messages, "/tools/0/input_schema", schema).await,
        json!({ "type": "object", "$defs": { "byId": by_id }, "properties": {
            "by": { "anyOf": [{ "const": "id" }, { "const": "name" }] }, "id": { "type": "number" } } })
    );
}

#[tokio::test]
async fn calls_meet_an_empty_tool_list() {
    for wire in WIRES {
        let server = Server::start([wire.whole(), wire.whole()]).await;
        let mut first = wire.talk(&server);
        let reply = first.next().await.unwrap();
        first.answer(&reply, &[]);
        let bare = Setup { tools: [].into(), system: " ".into(), ..setup() };
        Talk { history: first.history, ..wire.talk_with(&server, bare) }.next().await.unwrap();
        let request = server.last();
        for field in ["tools", "toolConfig", "system", "systemInstruction", "instructions"] {
            assert_eq!(request.json().get(field), None, "{wire:?}");
        }
        if matches!(wire, Wire::Messages | Wire::Converse) {
            assert!(!request.body.contains("tool_") && !request.body.contains("toolUse"));
            assert_says(&request.body, &["[Called read with {}]", r"[Result of read]\ndone"]);
        }
    }
}

#[tokio::test]
async fn a_model_without_eyes_is_told_that_there_was_an_image() {
    let server = Server::start([asks("a", "read"), says("ok")]).await;
    let mut talk = Talk::new("openai:gpt-4", &[("OPENAI_BASE_URL", &server.url)]);
    let reply = talk.next().await.unwrap();
    talk.answer(&reply, &[image()]);
    talk.next().await.unwrap();
    assert!(!server.last().body.contains("image_url"));
    assert_says(
        &server.last().json()["messages"][3]["content"],
        &["done", "An image was left out"],
    );
}

#[tokio::test]
async fn deepseek_gets_reasoning_content_on_every_assistant_message() {
    let server = Server::start([says("Hi"), says("ok")]).await;
    let mut talk = Talk::new(&format!("deepseek:m@{}", server.url), &[]);
    talk.next().await.unwrap();
    talk.say("Again");
    talk.next().await.unwrap();
    let expected = json!({ "role": "assistant", "content": "Hi", "reasoning_content": "" });
    assert_eq!(server.last().json()["messages"][2], expected);
}

#[tokio::test]
async fn images_that_a_server_refuses_are_left_out() {
    let blind =
        || Answer::json(500, json!({ "error": { "message": "image input is not supported" } }));
    let call = || asks("a", "read");
    let server = Server::start([call(), blind(), call(), blind(), call(), blind(), call()]).await;
    let mut talk = Wire::Chat.talk(&server);
    for _ in 0..4 {
        let reply = talk.next().await.unwrap();
        talk.answer(&reply, &[image()]);
    }
    // Each new image is tried, since the last may just have been a bad one.
    let images: Vec<_> = server.seen().iter().map(|it| it.body.matches("base64").count()).collect();
    assert_eq!(images, [0, 1, 0, 1, 0, 1, 0]);
    assert_eq!(talk.warnings.len(), 1);
    assert_says(&talk.warnings[0], &["left out", "image input is not supported"]);
}

#[tokio::test]
async fn thinking_whose_signature_is_refused_is_left_out_and_new_thinking_is_kept() {
    let stale = Answer::json(
        400,
        json!({ "error": { "message": "Invalid `signature` in `thinking` block" } }),
    );
    let whole = || Wire::Messages.whole();
    let server = Server::start([whole(), stale, whole(), whole()]).await;
    let mut talk = Wire::Messages.talk(&server);
    for _ in 0..3 {
        let reply = talk.next().await.unwrap();
        talk.answer(&reply, &[]);
    }
    let signatures: Vec<_> =
        server.seen().iter().map(|it| it.body.matches("SIGNED").count()).collect();
    assert_eq!(signatures, [0, 1, 0, 1]);
}
