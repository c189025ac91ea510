//! Builds a reply from stream events. Forwards deltas to the listener and tracks the reply's size.

pub mod think_tags;

use std::collections::HashSet;

use serde_json::Value;

use super::failure::Failure;
use super::info::ModelInfo;
use super::names::{SHORT_ID_LENGTH, wire_name};
use super::size;
use crate::protocol::{Call, DeltaKind, Flaw, Object, Part, Reply, StopReason, ToolSpec, Usage};
use think_tags::Splitter;

/// The journal's JSON parser stops at 128 levels of nesting, and the entry itself uses a few.
const MAX_DEPTH: usize = 100;
/// Fixed sizes charged per delta and per block, so that an endless stream of tiny ones also reaches
/// the size limit.
const DELTA_WEIGHT: usize = 16;
const BLOCK_WEIGHT: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress<'a> {
    /// Never empty.
    Delta(DeltaKind, &'a str),
    /// Each distinct warning is reported once per client.
    Warning(&'a str),
}

pub type Listener<'a> = &'a mut (dyn FnMut(Progress<'_>) + Send);

pub struct ReplyBuilder<'a> {
    pub blocks: Vec<Block>,
    pub usage: Usage,
    /// Set once the reply is complete. Only usage or an error can follow.
    pub stop: Option<StopReason>,
    /// The stream identifies the server as Ollama, whichever provider name the user gave.
    pub is_ollama: bool,
    size: usize,
    splitter: Splitter,
    on: Listener<'a>,
}

pub struct Block {
    pub kind: BlockKind,
    /// The number that the server's events give it, if they have one.
    pub index: Option<i64>,
    /// The text, or for a call its JSON arguments.
    pub text: String,
    pub id: String,
    pub name: String,
    pub echo: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BlockKind {
    Text,
    Thinking,
    Call,
    Search,
}

impl Block {
    /// A missing index matches any other.
    pub fn is(&self, kind: BlockKind, index: Option<i64>) -> bool {
        self.kind == kind && (self.index == index || self.index.is_none() || index.is_none())
    }
}

impl<'a> ReplyBuilder<'a> {
    pub fn new(on: Listener<'a>) -> Self {
        let splitter = Splitter::default();
        Self {
            blocks: Vec::new(),
            usage: Usage::default(),
            stop: None,
            is_ollama: false,
            size: 0,
            splitter,
            on,
        }
    }

    /// Grows exactly when the model makes progress.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Counts bytes that are kept outside the blocks' text, such as a signature.
    pub fn count(&mut self, bytes: usize) {
        self.size += bytes;
    }

    /// Starts a block and returns its place in `blocks`.
    pub fn open(&mut self, kind: BlockKind, index: Option<i64>) -> usize {
        self.size += BLOCK_WEIGHT;
        let [text, id, name] = Default::default();
        self.blocks.push(Block { kind, index, text, id, name, echo: None });
        self.blocks.len() - 1
    }

    /// The place of the last block that [`Block::is`] this one. Starts it if there is none.
    pub fn latest(&mut self, kind: BlockKind, index: Option<i64>) -> usize {
        let found = self.blocks.iter().rposition(|block| block.is(kind, index));
        found.unwrap_or_else(|| self.open(kind, index))
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        let at = self.open(BlockKind::Call, None);
        self.set_call_identity(at, id, name);
        at
    }

    /// Adds a whole step of the provider's web search.
    pub fn add_search(&mut self, text: &str, echo: Option<Value>) -> usize {
        let at = self.open(BlockKind::Search, None);
        self.append(at, text);
        self.count(echo.as_ref().map_or(0, size::of_value));
        self.blocks[at].echo = echo;
        at
    }

    /// Sets the call's id and name if they are still empty. Some servers repeat them in every
    /// delta.
    pub fn set_call_identity(&mut self, at: usize, id: &str, name: &str) {
        let block = &mut self.blocks[at];
        for (field, value) in [(&mut block.id, id), (&mut block.name, name)] {
            if field.is_empty() {
                *field += value;
                self.size += value.len();
            }
        }
    }

    /// Appends to a string field of the block's `echo`, the provider data that later requests send
    /// back.
    pub fn append_echo(&mut self, at: usize, field: &str, text: &str) {
        if text.is_empty() {
            return;
        }
        self.size += text.len();
        match &mut self.blocks[at].echo.get_or_insert_default()[field] {
            Value::String(start) => *start += text,
            absent => *absent = text.into(),
        }
    }

    pub fn append(&mut self, at: usize, text: &str) {
        if text.is_empty() {
            return;
        }
        self.size += text.len() + DELTA_WEIGHT;
        self.blocks[at].text += text;
        match self.blocks[at].kind {
            BlockKind::Text => {
                self.splitter.push(text, &mut |kind, piece| (self.on)(Progress::Delta(kind, piece)))
            }
            BlockKind::Thinking => (self.on)(Progress::Delta(DeltaKind::Thinking, text)),
            BlockKind::Call | BlockKind::Search => {}
        }
    }

    /// For an API whose replies have one block of this kind at most.
    pub fn append_to(&mut self, kind: BlockKind, text: &str) {
        if !text.is_empty() {
            let at = self.latest(kind, None);
            self.append(at, text);
        }
    }

    /// Wire names of tools are mapped back to real names.
    pub fn finish(self, info: &ModelInfo, tools: &[ToolSpec]) -> Result<Reply, Failure> {
        let stop = self
            .stop
            .ok_or_else(|| Failure::transient("the stream ended before the reply was complete."))?;
        self.splitter.finish(&mut |kind, piece| (self.on)(Progress::Delta(kind, piece)));
        let last = self.blocks.len().saturating_sub(1);
        let mut ids = HashSet::new();
        let mut parts = Vec::new();
        for (at, block) in self.blocks.into_iter().enumerate() {
            let Block { kind, text, mut id, name, echo, .. } = block;
            let echo = echo.filter(|echo| is_within(echo, MAX_DEPTH));
            parts.push(match kind {
                _ if text.is_empty() && name.is_empty() && echo.is_none() => continue,
                BlockKind::Text => Part::Text { text, echo },
                BlockKind::Thinking => Part::Thinking { text, echo },
                BlockKind::Search => Part::Search { text, echo },
                BlockKind::Call => {
                    while id.is_empty() || !ids.insert(id.clone()) {
                        id = std::iter::repeat_with(fastrand::alphanumeric)
                            .take(SHORT_ID_LENGTH)
                            .collect();
                    }
                    let (args, flaw) =
                        match arguments(&text, stop == StopReason::Length && at == last) {
                            Ok(args) => (args, None),
                            Err(flaw) => (Object::new(), Some(flaw)),
                        };
                    let tool = tools.iter().find(|tool| wire_name(&tool.name) == name);
                    let name = tool.map_or(name, |tool| tool.name.clone());
                    Part::Call(Call { id: id.into(), name, args, flaw, echo })
                }
            });
        }
        think_tags::split(&mut parts);
        let stop = if ids.is_empty() { stop } else { StopReason::ToolUse };
        Ok(Reply { origin: info.origin(), parts, stop, usage: info.with_cost(self.usage) })
    }
}

fn arguments(text: &str, hit_limit: bool) -> Result<Object, Flaw> {
    let args: Object = match text.trim() {
        "" if hit_limit => return Err(Flaw::CutOff),
        "" | "null" => Object::new(),
        json => serde_json::from_str(json).map_err(|error| {
            // Gateways report `stop` or `tool_calls` for a reply that the limit cut.
            if error.is_eof() { Flaw::CutOff } else { Flaw::NotAnObject(error.to_string()) }
        })?,
    };
    if !args.values().all(|value| is_within(value, MAX_DEPTH - 1)) {
        return Err(Flaw::NotAnObject(format!("nested past the limit of {MAX_DEPTH} levels")));
    }
    Ok(args)
}

fn is_within(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(|it| is_within(it, levels - 1)),
        Value::Object(map) => levels > 0 && map.values().all(|it| is_within(it, levels - 1)),
        _ => true,
    }
}
