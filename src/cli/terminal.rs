//! What the command needs of the program that runs it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::Result;

/// The standard streams and the voice package, which belong to Node.
#[async_trait]
pub trait Terminal: Send + Sync {
    async fn ask(&self, request: TerminalRequest<'_>) -> Result<Value>;

    /// A request whose answer nobody waits for.
    fn tell(&self, request: TerminalRequest<'_>);

    fn columns(&self) -> Option<usize>;
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TerminalRequest<'a> {
    /// Writes to one of the streams.
    Write { stream: Stream, text: &'a str },
    /// Answer: a line, or null at the end of input. The prompt is only shown on a terminal.
    ReadLine { prompt: &'a str },
    /// Answer: all of stdin, or null if nothing comes in time.
    ReadAll { patience_ms: Option<u128> },
    /// Answer: the next line of a protocol on stdin, or null at its end. From then on, only `Write`
    /// reaches stdout.
    ReadMessage,
    /// Answer: a line that is typed without being shown.
    ReadSecret { prompt: &'a str },
    /// Draws or removes a part of the last rows.
    Show { view: View<'a> },
    /// Answer: a line that was typed, not pasted, after the prompt showed. `is_live` allows redrawing.
    Question { prompt: &'a str, is_live: bool },
    /// Answered once the server is ready.
    StartWebUi { web_ui: &'a WebUi },
    /// Answered once it has stopped.
    StopWebUi,
}

impl dyn Terminal {
    pub(super) fn write(&self, stream: Stream, text: &str) {
        self.tell(TerminalRequest::Write { stream, text });
    }

    pub(super) async fn read<T: DeserializeOwned>(
        &self,
        request: TerminalRequest<'_>,
    ) -> Result<Option<T>> {
        Ok(serde_json::from_value(self.ask(request).await?)?)
    }

    pub(super) async fn read_line(&self, prompt: &str) -> Result<Option<String>> {
        self.read(TerminalRequest::ReadLine { prompt }).await
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Received {
    Line(String),
    /// The two ends of a line that is over the limit.
    TooLarge {
        head: String,
        tail: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A part of the terminal's last rows. Empty text removes it.
#[derive(Serialize)]
#[serde(tag = "part", rename_all = "camelCase")]
pub enum View<'a> {
    /// The end of a reply, whose look may yet change.
    Preview {
        text: &'a str,
    },
    /// A spinner's label.
    Busy {
        text: &'a str,
    },
    Status {
        text: &'a str,
    },
    /// Lines are read in the editor from here on. The history is oldest first.
    Editor {
        history: &'a [String],
    },
    /// What Tab completes, and the folder of `@paths`.
    Words {
        words: &'a [String],
        dir: &'a str,
    },
    NoEditor,
}

/// Which streams are a terminal.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub struct Ttys {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    /// Keys can be read: from stdin, or from the terminal itself when stdin is a pipe or a file.
    pub keyboard: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Signal {
    #[serde(rename = "SIGINT")]
    Interrupt,
    #[serde(rename = "SIGTERM")]
    Terminate,
    #[serde(rename = "SIGHUP")]
    Hangup,
}

/// What Node needs to start the voice package.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WebUi {
    /// For `process.env`, where the package reads them.
    pub(super) variables: BTreeMap<String, String>,
    pub(super) has_telemetry: bool,
    pub(super) adapter: &'static str,
    pub(super) api_key: String,
    pub(super) agent_dir: PathBuf,
    /// These three are set if the agent is not simply in `agent_dir` and at work there.
    pub(super) agent: Option<String>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) state_dir: Option<PathBuf>,
    pub(super) model: Option<String>,
    pub(super) env: Option<String>,
    pub(super) port: Option<u16>,
}
