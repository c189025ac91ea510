//! The engine with no Node around it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use gitagent::host::{Host, Request};
use gitagent::http::Http;
use gitagent::journal::{self, Log};
use gitagent::protocol::{ErrorKind, Item, Message, Prompt, Subtype};
use gitagent::session::{self, Command, Event, Options, Services};
use gitagent::tools::HostedDefinition;
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;

use crate::model::server::{Answer, Server};
use crate::support::{env, folder};

struct PanickingHost;

#[async_trait]
impl Host for PanickingHost {
    async fn ask(&self, _: Request) -> gitagent::protocol::Result<Value> {
        panic!("on purpose, {}", 1)
    }

    fn tell(&self, _: Request) {}
}

fn reply(delta: Value) -> Answer {
    Answer::events(&[
        json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] }),
        json!("[DONE]"),
    ])
}

fn calls(names: &[&str]) -> Answer {
    let call = |(index, name)| json!({ "index": index, "id": format!("c{index}"), "function": { "name": name, "arguments": r#"{"path":"f"}"# } });
    reply(json!({ "tool_calls": names.iter().enumerate().map(call).collect::<Value>() }))
}

async fn run(dir: &Path, answers: Vec<Answer>, options: Options) -> Vec<Message> {
    let server = Server::start(answers).await;
    let options = Options { model: Some(format!("test:m@{}", server.url)), ..options };
    drive(options, services(dir)).await
}

pub fn services(dir: &Path) -> Services {
    Services::new(env(dir), Http::default(), Arc::new(PanickingHost), |_| "")
}

/// The messages of a session with one prompt.
pub async fn drive(options: Options, services: Services) -> Vec<Message> {
    let (sender, mut events) = unbounded_channel();
    let handle =
        session::start(options, services, Arc::new(move |event| sender.send(event).unwrap()));
    handle.send(Command::Prompt { prompt: Prompt::text("Go"), echo: false });
    handle.send(Command::End { error: None });
    let mut messages = Vec::new();
    loop {
        match events.recv().await.unwrap() {
            Event::Message(message) => messages.push(message),
            Event::Closed => return messages,
            _ => {}
        }
    }
}

const PANIC: &str = "Internal error, which is a bug in Gitagent: on purpose, 1";

#[tokio::test]
async fn a_panic_in_a_call_is_its_result() {
    let tools = vec![HostedDefinition { name: "boom".into(), ..Default::default() }];
    let answers = vec![calls(&["boom"]), reply(json!({ "content": "Done" }))];
    let messages = run(folder(&[]).path(), answers, Options { tools, ..Default::default() }).await;
    assert!(
        matches!(&messages[3], Message::ToolResult { content, is_error: true, .. } if content == PANIC)
    );
    assert!(matches!(messages.last(), Some(Message::System { subtype: Subtype::SessionEnd, .. })));
}

#[tokio::test]
async fn a_panic_elsewhere_is_an_error_message() {
    let options = Options { hooks: vec!["preQuery".into()], ..Default::default() };
    let messages = run(folder(&[]).path(), vec![], options).await;
    assert!(
        matches!(&messages[..], [Message::System { content, error_kind: Some(ErrorKind::Internal), .. }] if content == PANIC)
    );
}

async fn recorded(dir: &Path) -> PathBuf {
    let answers = vec![calls(&["read", "read"]), reply(json!({ "content": "a\u{2028}b\u{85}" }))];
    run(dir, answers, Options { session_id: Some("s".into()), ..Default::default() }).await;
    dir.join(".gitagent/sessions/s.jsonl")
}

#[tokio::test]
async fn a_journal_cut_at_any_byte_loses_only_its_last_line() {
    let dir = folder(&[("agent.yaml", ""), ("f", "é")]);
    let path = recorded(dir.path()).await;
    let bytes = fs::read(&path).unwrap();
    let items = |length: usize| {
        fs::write(&path, &bytes[..length]).unwrap();
        let mut conversation = Log::read(&path).unwrap().into_conversation();
        conversation.close_open_calls();
        conversation.history().items().to_vec()
    };
    let whole = items(bytes.len());
    let [Item::Prompt(_), Item::Reply(_), Item::Results(results), Item::Reply(answer)] = &whole[..]
    else {
        panic!("{whole:?}");
    };
    assert_eq!(
        [&*results[0].content, &results[1].content, &answer.text()],
        ["é", "é", "a\u{2028}b\u{85}"]
    );

    for length in 0..bytes.len() {
        let whole_lines =
            bytes[..=length].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let read = items(length);
        assert_eq!(read, items(whole_lines));
        if read.len() > 1 {
            assert!(matches!(&read[2], Item::Results(results) if results.len() == 2));
        }
    }
}

#[tokio::test]
async fn a_newer_journal_is_refused_by_name() {
    let dir = folder(&[("agent.yaml", "")]);
    let path = recorded(dir.path()).await;
    let version = |number: u32| format!("\"version\":{number}");
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace(&version(journal::VERSION), &version(journal::VERSION + 1)))
        .unwrap();
    let error = Log::read(&path).unwrap_err();
    assert!(
        error.message.contains("s.jsonl") && error.message.contains("needs a newer"),
        "{error}"
    );
}

/// Written by the first release of the format. It must open, whole, for ever.
#[test]
fn a_journal_of_format_1_opens() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("__test__/fixtures/journal-1.jsonl");
    let mut conversation = Log::read(&path).unwrap().into_conversation();
    conversation.close_open_calls();
    insta::assert_debug_snapshot!((conversation.history().items(), conversation.requests()));
}
