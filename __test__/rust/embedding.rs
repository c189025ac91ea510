//! A session with a model and a journal store that are the caller's own.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use gitagent::env::{Env, Secrets};
use gitagent::folders::Folders;
use gitagent::journal::{Entry, Header, JournalSink, JournalStore, Log, Match, Summary};
use gitagent::model::{Failure, Model, ModelClient, ModelInfo, OnProgress, Setup};
use gitagent::observe::telemetry::Trace;
use gitagent::protocol::{self, ErrorKind, History, Message, Reply, Usage};
use gitagent::session::{ModelProvider, Options, Services};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::session::{drive, services};
use crate::support::folder;

/// Reads a file, and then answers.
struct Scripted;
struct Client(ModelInfo);

impl ModelProvider for Scripted {
    fn connect(&self, model: &Model, _: Setup, _: &Env, _: &Trace) -> Box<dyn ModelClient> {
        Box::new(Client(model.info.clone()))
    }
}

#[async_trait]
impl ModelClient for Client {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn reply(&mut self, history: &History, _: &mut OnProgress<'_>) -> Result<Reply, Failure> {
        let (part, stop) = match history.items().len() {
            1 => (
                json!({ "type": "call", "id": "c", "name": "read", "args": { "path": "f" } }),
                "toolUse",
            ),
            _ => (json!({ "type": "text", "text": "Done" }), "stop"),
        };
        let origin = json!({ "provider": "test", "api": "none", "model": "m" });
        let reply =
            json!({ "origin": origin, "parts": [part], "stop": stop, "usage": Usage::default() });
        Ok(serde_json::from_value(reply).unwrap())
    }

    fn set_setup(&mut self, _: Setup) {}

    fn fork(&self, _: Setup) -> Box<dyn ModelClient> {
        Box::new(Self(self.0.clone()))
    }
}

/// Keeps the entries of new sessions, and has no earlier ones.
#[derive(Default, Clone)]
struct InMemory(Arc<Mutex<Vec<Value>>>);

fn no_session<T>() -> protocol::Result<T> {
    Err(ErrorKind::NotFound.error("No session is stored"))
}

impl JournalStore for InMemory {
    fn find(&self, _: Match, _: &str) -> protocol::Result<Summary> {
        no_session()
    }

    fn latest(&self, _: &Folders) -> protocol::Result<Option<Summary>> {
        Ok(None)
    }

    fn is_taken(&self, _: &str) -> bool {
        false
    }

    fn summaries(&self) -> protocol::Result<Vec<protocol::Result<Summary>>> {
        Ok(Vec::new())
    }

    fn delete(&self, _: &std::path::Path) -> protocol::Result<()> {
        no_session()
    }

    fn read(&self, _: &Summary) -> protocol::Result<Log> {
        no_session()
    }

    fn reopen(&self, _: &Summary, _: Secrets) -> protocol::Result<(Box<dyn JournalSink>, Log)> {
        no_session()
    }

    fn create(&self, _: Header, _: Option<&Log>, _: Secrets) -> io::Result<Box<dyn JournalSink>> {
        Ok(Box::new(self.clone()))
    }
}

impl JournalSink for InMemory {
    fn append(&mut self, _: Option<u64>, entry: &Entry) -> gitagent::protocol::Result<()> {
        self.0.lock().push(json!(entry));
        Ok(())
    }

    fn read(&mut self) -> gitagent::protocol::Result<Log> {
        Err("It cannot be read back".into())
    }
}

#[tokio::test]
async fn the_journal_has_what_a_replay_needs() {
    let (dir, store) =
        (folder(&[("agent.yaml", ""), ("SOUL.md", "Kind"), ("f", "Text")]), InMemory::default());
    let services = Services {
        models: Arc::new(Scripted),
        journals: Some(Arc::new(store.clone())),
        ..services(dir.path())
    };
    let options = Options { model: Some("ollama:m".into()), ..Options::default() };
    let messages = drive(options, services).await;
    assert!(
        matches!(&messages[3], Message::ToolResult { content, .. } if content == "Text"),
        "{messages:?}"
    );

    let entries = store.0.lock();
    let types: Vec<_> = entries.iter().map(|entry| entry["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["prompt", "setup", "reply", "started", "result", "reply", "end"]);
    assert!(entries[1]["system"].as_str().unwrap().contains("Kind"));
    assert_eq!(entries[1]["tools"][1]["name"], "read");
    assert!(!dir.path().join(".gitagent/sessions").exists());
}
