//! A conversation with one model, and the values that tests compare.

use gitagent::env::Env;
use gitagent::http::Http;
use gitagent::model::{Client, Failure, FailureKind, Model, ModelClient, Progress, Role, Setup};
use gitagent::protocol::{CallResult, DeltaKind, History, Image, Item, Prompt, Reply, ToolSpec};
use serde_json::{Value, json};

use super::server::{Answer, Server};

pub const TRANSIENT: FailureKind = FailureKind::Transient { retry_after: None };

pub fn env(vars: &[(&str, &str)]) -> Env {
    let vars: std::collections::HashMap<_, _> =
        vars.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let home = vars.get("HOME").map_or("/nonexistent", String::as_str).into();
    Env::new(vars, "/nonexistent".into(), home)
}

pub fn tool(name: &str, parameters: Value) -> ToolSpec {
    let parameters = parameters.as_object().unwrap().clone().into();
    ToolSpec { name: name.into(), description: "A tool.".into(), parameters }
}

pub fn path_schema() -> Value {
    json!({ "type": "object", "properties": { "path": { "type": "string" } } })
}

pub fn setup() -> Setup {
    Setup {
        session_id: "session-1".into(),
        system: "Be brief.".into(),
        tools: [tool("read", path_schema())].into(),
        ..Setup::default()
    }
}

pub fn image() -> Image {
    Image { data: "aGk=".into(), mime_type: "image/png".into() }
}

pub struct Talk {
    pub client: Client,
    pub history: History,
    /// The deltas of the last attempt.
    pub text: String,
    pub thinking: String,
    pub warnings: Vec<String>,
}

impl Talk {
    pub fn new(spec: &str, vars: &[(&str, &str)]) -> Self {
        Self::with(spec, vars, setup())
    }

    pub fn with(spec: &str, vars: &[(&str, &str)], setup: Setup) -> Self {
        let env = env(vars);
        let model = Model::resolve(spec, Role::Preferred, &env).unwrap();
        let mut history = History::default();
        history.push(Item::Prompt(Prompt::text("Hello")));
        let client = Client::new(model, setup, &Http::default(), &env);
        Self { client, history, text: String::new(), thinking: String::new(), warnings: Vec::new() }
    }

    /// One attempt. A reply joins the history.
    pub async fn next(&mut self) -> Result<Reply, Failure> {
        self.text.clear();
        self.thinking.clear();
        let mut on = |progress: Progress<'_>| match progress {
            Progress::Delta(_, "") => panic!("an empty delta"),
            Progress::Delta(DeltaKind::Text, text) => self.text += text,
            Progress::Delta(DeltaKind::Thinking, text) => self.thinking += text,
            Progress::Warning(warning) => self.warnings.push(warning.into()),
        };
        let reply = sendable(self.client.reply(&self.history, &mut on)).await?;
        assert_eq!((&reply.text(), &reply.thinking()), (&self.text, &self.thinking));
        // A resumed session reads its replies from the journal.
        let stored = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
        self.history.push(Item::Reply(stored));
        Ok(reply)
    }

    pub fn say(&mut self, text: &str) {
        self.history.push(Item::Prompt(Prompt::text(text)));
    }

    /// Answers each call of `reply` with `done` and these images.
    pub fn answer(&mut self, reply: &Reply, images: &[Image]) {
        let results = reply.calls().map(|call| CallResult {
            change: None,
            file: None,
            call_id: call.id.clone(),
            name: call.name.clone(),
            content: "done".into(),
            images: images.to_vec(),
            is_error: false,
        });
        self.history.push(Item::Results(results.collect()));
    }
}

fn sendable<F: Future + Send>(future: F) -> F {
    future
}

/// What `provider:m@url` makes of one answer.
pub async fn outcome(provider: &str, answer: Answer) -> Result<Reply, Failure> {
    let server = Server::start([answer]).await;
    Talk::new(&format!("{provider}:m@{}", server.url), &[]).next().await
}

/// Each call as `name arguments`.
pub fn calls(reply: &Reply) -> Vec<String> {
    reply.calls().map(|call| format!("{} {}", call.name, json!(call.args))).collect()
}

/// Uncached input, cache read, cache write, output.
pub fn counts(usage: &gitagent::protocol::Usage) -> [u64; 4] {
    [usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens]
}

#[track_caller]
pub fn assert_says(message: impl ToString, phrases: &[&str]) {
    let message = message.to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in {message:?}");
    }
}

pub fn pem(label: &str, der: &[u8]) -> String {
    let text = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, der);
    format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n")
}
