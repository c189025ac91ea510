//! What the command needs of the program that runs it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::protocol::Result;

/// The standard streams and the voice package, which belong to Node.
#[async_trait]
pub trait Terminal: Send + Sync {
    fn write(&self, stream: Stream, text: &str);

    /// `None` at the end of input. The prompt is only shown on a terminal.
    async fn read_line(&self, prompt: &str) -> Result<Option<String>>;

    /// All of stdin, or `None` if nothing comes within `patience`.
    async fn read_all(&self, patience: Option<Duration>) -> Result<Option<String>>;

    /// The next line of a protocol on stdin, or `None` at its end. From the first call on, only
    /// `write` reaches stdout.
    async fn read_message(&self) -> Result<Option<Received>>;

    /// A line that is typed without being shown.
    async fn read_secret(&self, prompt: &str) -> Result<Option<String>>;

    fn columns(&self) -> Option<usize>;

    fn show(&self, view: View<'_>);

    /// A line that was typed, not pasted, after the prompt showed. `is_live` allows redrawing.
    async fn question(&self, prompt: &str, is_live: bool) -> Option<String>;

    async fn start_web_ui(&self, web_ui: &WebUi) -> Result<()>;

    async fn stop_web_ui(&self) -> Result<()>;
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
