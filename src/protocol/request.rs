//! What a model is told besides the conversation.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{Effort, Object};

#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Parameters,
}

/// A JSON Schema whose `type` is `object`. It is kept as text, which takes a tenth of a tree's room.
#[derive(Debug, Clone, PartialEq)]
pub struct Parameters(Arc<str>);

impl Parameters {
    pub fn tree(&self) -> Object {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl From<Object> for Parameters {
    fn from(schema: Object) -> Self {
        Self(Value::Object(schema).to_string().into())
    }
}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct Constraints {
    pub temperature: Option<f64>,
    #[serde(alias = "maxTokens")]
    pub max_tokens: Option<u32>,
    #[serde(alias = "topP")]
    pub top_p: Option<f64>,
    #[serde(alias = "topK")]
    pub top_k: Option<u32>,
    #[serde(alias = "stopSequences")]
    pub stop_sequences: Option<Vec<String>>,
    pub effort: Option<Effort>,
}

impl Constraints {
    /// These values, with `base` filling the gaps key by key.
    pub fn over(self, base: Self) -> Self {
        Self {
            temperature: self.temperature.or(base.temperature),
            max_tokens: self.max_tokens.or(base.max_tokens),
            top_p: self.top_p.or(base.top_p),
            top_k: self.top_k.or(base.top_k),
            stop_sequences: self.stop_sequences.or(base.stop_sequences),
            effort: self.effort.or(base.effort),
        }
    }
}

/// What a call may do, which decides whether it needs approval and can run beside others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    /// Changes only Gitagent's own notes.
    Bookkeeping,
    /// Starts a sub-agent, whose own calls are judged one by one.
    Delegates,
    /// Changes the one file that it names.
    EditsFile,
    /// Changes things, and its author vouches that calls may overlap.
    Concurrent,
    Changes,
}
