//! What the engine asks of the program around it, because only JavaScript can do it. A request
//! goes out as data and its answer comes back as data, so the engine never holds a callback.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::protocol::{CallId, FileChange, Object, Result};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    /// Runs the host's tool of that index. Answer: `{text, images?}`.
    Tool { index: usize, call_id: CallId, args: Object },
    /// Runs the SDK hook of that name. Answer: its result, or null.
    Hook { name: &'static str, context: Value },
    /// Runs a plugin's entry module. Answer: `{tools, hooks, prompt, layers}`.
    LoadPlugin { id: String, dir: PathBuf, entry: PathBuf, config: Object },
    /// Runs the handler that a plugin registered under that index. Answer: its result, or null.
    PluginHook { index: usize, input: Value },
    /// Asks whether a call may run. Answer: `{behavior, message?, updatedInput?}`.
    Approve {
        call_id: CallId,
        tool: String,
        args: Object,
        #[serde(skip_serializing_if = "Option::is_none")]
        change: Option<FileChange>,
        /// What an answer with `always: true` allows from now on.
        #[serde(skip_serializing_if = "Option::is_none")]
        always: Option<String>,
    },
    /// Checks a final answer with the host's own schema. An error says what does not fit.
    CheckOutput { value: Value },
    /// Calls that method of the `store` option. It is served even after an abort.
    Store { method: &'static str, args: Value },
    /// Puts the model's question to the user. Answer: what they typed.
    Question { text: String },
    /// Asks whether these parts of a folder or repository may run. Answer: a boolean.
    Trust { subject: String, parts: Vec<String> },
    /// `String.prototype.replace` with a global pattern. Answer: `{count, text}`.
    Replace { text: String, pattern: String, flags: String, replacement: String },
    /// Answer: `{node, package}`, the paths of Node's program and of this package.
    Installation,
    /// Starts, runs a program in, or stops an e2b VM. It is served even after an abort.
    Vm { vm: String, action: &'static str, args: Value },
}

#[async_trait]
pub trait Host: Send + Sync {
    /// Dropping the future withdraws the request. An error is the message of what was thrown.
    async fn ask(&self, request: Request) -> Result<Value>;

    /// A request whose answer nobody waits for.
    fn tell(&self, request: Request);
}

/// An editor that may hold changes to a file which its user has not saved.
#[async_trait]
pub trait Editor: Send + Sync {
    /// The file's text in the editor, if it is not `saved`. Both have LF line endings and no BOM.
    async fn unsaved(&self, file: &Path, saved: &str) -> Option<String>;

    /// Replaces the file's text in the editor, which usually saves it too.
    async fn write(&self, file: &Path, text: &str) -> Result<()>;
}

/// The two directions of a protocol whose messages are lines of JSON.
pub struct Lines {
    pub incoming: BoxStream<'static, String>,
    pub send: Arc<dyn Fn(&str) + Send + Sync>,
}

impl dyn Host {
    pub async fn ask_for<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        serde_json::from_value(self.ask(request).await?).map_err(Into::into)
    }
}
