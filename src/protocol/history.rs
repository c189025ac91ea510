//! A conversation in a form that belongs to no provider. The journal stores these types, so a
//! change to how they serialise is a change to its format.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallId, FileChange, FileVersion, Image, Object, Usage};

const SKILL_START: &str = "<skill name=\"";
const SKILL_END: &str = "\n</skill>\n\nFollow the skill above.";

/// What the model is sent. Items are only added, until [`History::replace`] starts a new
/// generation; that lets a model client encode each item once.
#[derive(Debug, Default, Clone)]
pub struct History {
    items: Vec<Item>,
    generation: u64,
}

impl History {
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn push(&mut self, item: Item) {
        self.items.push(item);
    }

    pub fn replace(&mut self, items: Vec<Item>) {
        self.items = items;
        self.generation += 1;
    }

    /// Leaves it empty, in a new generation.
    pub fn take(&mut self) -> Vec<Item> {
        self.generation += 1;
        std::mem::take(&mut self.items)
    }
}

/// A reply with calls is always followed by one `Results`, which answers each call in order.
/// Failed and aborted replies never become items.
#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Prompt(Prompt),
    Reply(Reply),
    Results(Vec<CallResult>),
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Prompt {
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub images: Vec<Image>,
    /// Chosen by the client. A session takes each id once, so a message can safely be sent again.
    #[serde(rename = "promptId", default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub id: Option<String>,
}

impl Prompt {
    pub fn text(content: impl Into<String>) -> Self {
        Self { content: content.into(), ..Self::default() }
    }

    /// What the model gets for `/skill:name request`.
    pub fn wording_of_skill(name: &str, folder: &Path, body: &str, request: &str) -> String {
        let folder = folder.display();
        let wording = format!(
            "{SKILL_START}{name}\" location=\"{folder}\">\nReferences are relative to {folder}.\n\n{body}{SKILL_END}\n\n{request}"
        );
        wording.trim_end().to_owned()
    }

    /// With a skill's wording turned back into its command.
    pub fn as_typed(&self) -> Cow<'_, str> {
        let command = || {
            let (name, rest) = self.content.strip_prefix(SKILL_START)?.split_once('"')?;
            let request = rest.split_once(SKILL_END)?.1.trim();
            Some(format!("/skill:{name} {request}").into())
        };
        command().unwrap_or(Cow::Borrowed(&self.content))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub origin: Origin,
    pub parts: Vec<Part>,
    pub stop: StopReason,
    pub usage: Usage,
}

impl Reply {
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn thinking(&self) -> String {
        let thoughts = self.parts.iter().filter_map(|part| match part {
            Part::Thinking { text, .. } => Some(text.as_str()),
            _ => None,
        });
        thoughts.collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }
}

/// Who wrote a reply. Its `echo` values mean something to that model alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub provider: String,
    pub api: String,
    pub model: String,
}

impl Origin {
    /// `provider:id`.
    pub fn label(&self) -> String {
        format!("{}:{}", self.provider, self.model)
    }
}

/// `echo` is what a provider wants back with the part, such as a signature. The wire API that
/// wrote it defines its shape.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        echo: Option<Value>,
    },
    Thinking {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        echo: Option<Value>,
    },
    Call(Call),
    /// A step of a web search that the provider ran. `echo` is the provider's own block, and `text`
    /// stands in for it with any other model.
    Search {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        echo: Option<Value>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    /// The tool's own name, whatever the wire API had to call it.
    pub name: String,
    /// Empty when there is a `flaw`: servers reject a history that carries broken JSON.
    pub args: Object,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub echo: Option<Value>,
}

/// Why a call's arguments could not be read. Such a call is never run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    CutOff,
    /// With the parser's complaint.
    NotAnObject(String),
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallResult {
    pub call_id: CallId,
    pub name: String,
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub is_error: bool,
    /// For clients to show. The model is not sent it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Box<FileChange>>,
    /// The version of the file that the call read or wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Box<FileVersion>>,
}

impl CallResult {
    pub fn error(call: &Call, cause: impl Into<String>) -> Self {
        let (call_id, name) = (call.id.clone(), call.name.clone());
        Self { call_id, name, content: cause.into(), is_error: true, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    Stop,
    Length,
    ToolUse,
    Error,
    Aborted,
}
