//! The body that each wire API sends for one conversation with a bit of everything in it.
//! `scripts/conformance/types.mjs` checks these snapshots against the providers' published types.

use gitagent::model::Setup;
use gitagent::protocol::{Constraints, Item, Part, Prompt};
use serde_json::{Value, json};

use super::scripts::{WIRES, Wire};
use super::server::Server;
use super::talk::{Talk, image, setup};

fn constrained() -> Setup {
    let constraints = Constraints {
        temperature: Some(0.5),
        max_tokens: Some(1000),
        top_p: Some(0.9),
        top_k: Some(40),
        stop_sequences: Some(vec!["END".into()]),
        effort: None,
    };
    Setup { constraints, ..setup() }
}

/// Two requests, of which the second has a reply, a result with an image, an error and a prompt.
async fn converse(talk: &mut Talk) {
    talk.history.replace(vec![Item::Prompt(Prompt {
        content: "See".into(),
        images: vec![image()],
        id: None,
    })]);
    let reply = talk.next().await.unwrap();
    talk.answer(&reply, &[image()]);
    let mut items = talk.history.items().to_vec();
    let Some(Item::Results(results)) = items.last_mut() else { unreachable!() };
    (results[1].is_error, results[1].content, results[1].images) =
        (true, String::new(), Vec::new());
    talk.history.replace(items);
    talk.say("Go on");
    talk.next().await.unwrap();
}

/// One line for each field and each message, which keeps a snapshot readable.
fn layout(body: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match value.as_array() {
        Some(list) if ["messages", "input", "contents"].contains(&name.as_str()) => {
            let lines: Vec<_> = list.iter().map(|message| format!("    {message}")).collect();
            format!("  {name:?}: [\n{}\n  ]", lines.join(",\n"))
        }
        _ => format!("  {name:?}: {value}"),
    };
    format!(
        "{{\n{}\n}}",
        body.as_object().unwrap().iter().map(field).collect::<Vec<_>>().join(",\n")
    )
}

#[tokio::test]
async fn a_model_gets_its_own_reply_back_whole() {
    for wire in WIRES {
        let server = Server::start([wire.whole(), wire.whole()]).await;
        converse(&mut wire.talk_with(&server, constrained())).await;
        insta::assert_snapshot!(
            format!("{wire:?}-own").to_lowercase(),
            layout(&server.last().json())
        );
    }
}

#[tokio::test]
async fn a_model_gets_the_reply_of_another_without_what_only_that_one_can_read() {
    for wire in WIRES {
        let author = if wire == Wire::Chat { Wire::Messages } else { Wire::Chat };
        let server = Server::start([author.whole(), wire.whole()]).await;
        let mut first = author.talk(&server);
        let reply = first.next().await.unwrap();
        first.answer(&reply, &[]);
        let mut talk = Talk { history: first.history, ..wire.talk(&server) };
        talk.next().await.unwrap();
        insta::assert_snapshot!(
            format!("{wire:?}-foreign").to_lowercase(),
            layout(&server.last().json())
        );
    }
}

#[tokio::test]
async fn each_request_starts_with_the_bytes_of_the_one_before_on_the_same_connection() {
    for wire in WIRES {
        let server = Server::start(vec![wire.whole(); 5]).await;
        let mut talk = wire.talk(&server);
        for turn in 0..4 {
            let reply = talk.next().await.unwrap();
            talk.answer(&reply, &[]);
            if turn == 1 {
                talk.say("Also this");
            }
        }
        for pair in server.seen().windows(2) {
            // Only the closing brackets differ, and the cache mark, which moves to the new end.
            let before = pair[0].body.trim_end_matches([']', '}']);
            let marks =
                [r#","cache_control":{"type":"ephemeral""#, r#",{"cachePoint":{"type":"default""#];
            let unmarked = marks.iter().find_map(|mark| before.strip_suffix(mark));
            assert_eq!(unmarked.is_some(), matches!(wire, Wire::Messages | Wire::Converse));
            assert!(pair[1].body.starts_with(unmarked.unwrap_or(before)), "{wire:?}");
            assert_eq!(pair[1].connection, 0, "{wire:?}");
        }
        // So does that of a resumed session.
        let mut resumed = wire.talk(&server);
        resumed.history.replace(talk.history.items()[..talk.history.items().len() - 2].to_vec());
        resumed.next().await.unwrap();
        assert_eq!(server.seen()[4].body, server.seen()[3].body);
    }
}

#[tokio::test]
async fn after_a_compaction_responses_sends_no_id_whose_reasoning_is_gone() {
    let server = Server::start(vec![Wire::Responses.whole(); 2]).await;
    let mut talk = Wire::Responses.talk(&server);
    let mut reply = talk.next().await.unwrap();
    reply.parts.retain(|part| !matches!(part, Part::Thinking { .. }));
    talk.history.replace(vec![Item::Prompt(Prompt::text("Summary")), Item::Reply(reply.clone())]);
    talk.answer(&reply, &[]);
    talk.next().await.unwrap();
    let input = server.last().json()["input"].take();
    assert_eq!(input[0]["content"][0]["text"], "Summary");
    assert_eq!(
        input[1],
        json!({ "type": "message", "role": "assistant", "phase": "commentary", "content": "Let me €" })
    );
    assert_eq!((input[2].get("id"), &input[2]["call_id"]), (None, &json!("call_0")));
}

#[tokio::test]
async fn gemini_2_gets_no_ids_and_its_images_after_the_results() {
    let server = Server::start(vec![Wire::Gemini.whole(); 2]).await;
    converse(&mut Talk::new(&format!("google:gemini-2.5-pro@{}", server.url), &[])).await;
    insta::assert_snapshot!("gemini-2", layout(&server.last().json()));
}

#[tokio::test]
async fn other_bedrock_models_get_plain_results_in_a_message_of_their_own() {
    let server = Server::start(vec![Wire::Converse.whole(); 2]).await;
    converse(&mut Talk::new("bedrock:meta.llama-next", &[("AWS_ENDPOINT_URL", &server.url)])).await;
    insta::assert_snapshot!("converse-llama", layout(&server.last().json()));
}

#[tokio::test]
async fn claude_on_openrouter_gets_cache_marks() {
    let server = Server::start(vec![Wire::Chat.whole(); 2]).await;
    converse(&mut Talk::new(&format!("openrouter:anthropic/claude-next@{}", server.url), &[]))
        .await;
    insta::assert_snapshot!("chat-cached", layout(&server.last().json()));
}
