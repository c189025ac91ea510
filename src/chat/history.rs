//! The chat history in `.gitagent/chat-history/<branch>.jsonl`, with one `{ts, msg}` per line.
//! Malformed lines are skipped.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::name;
use super::paths::{Chat, failure};
use crate::env::Env;
use crate::files::{self, text};
use crate::protocol::{Object, Result};

const MAX_LINE_BYTES: u64 = 64 << 20;

pub fn append(chat: &Chat, msg: &Object, env: &Env) -> Result<()> {
    let is_transient = match msg.get("type").and_then(Value::as_str) {
        Some("audio_delta" | "agent_thinking") => true,
        Some("transcript") => msg.get("partial") == Some(&Value::Bool(true)),
        _ => false,
    };
    if is_transient {
        return Ok(());
    }
    let state = chat.state(env);
    name::claim(&state, &chat.branch).map_err(|error| failure(state.path(), "written", error))?;
    let path = chat.paths(env).history;
    let line = json!({ "ts": jiff::Timestamp::now().as_millisecond(), "msg": msg }).to_string();
    state
        .ensure_folder("chat-history")
        .and_then(|_| files::check_line(line.len() as u64 + 1, MAX_LINE_BYTES))
        .and_then(|()| files::append_line(&path, &line))
        .map_err(|error| failure(&path, "written", error))
}

/// The messages exactly as they were stored.
pub fn load(chat: &Chat, env: &Env) -> Result<Vec<Box<RawValue>>> {
    let path = chat.paths(env).history;
    let read = || {
        let mut messages = Vec::new();
        if let Some(file) = files::if_present(files::open(&path))? {
            let (mut input, mut line) = (BufReader::new(file), Vec::new());
            while !input.fill_buf()?.is_empty() {
                files::read_line(&mut input, &mut line, MAX_LINE_BYTES)?;
                messages.extend(message_of(&line).map(RawValue::to_owned));
            }
        }
        Ok(messages)
    };
    read().map_err(|error| failure(&path, "read", error))
}

pub fn delete(chat: &Chat, env: &Env) -> Result<()> {
    let path = chat.paths(env).history;
    let removed = files::if_present(fs::remove_file(&path));
    removed.map(drop).map_err(|error| failure(&path, "deleted", error))
}

/// The fields of a message that contexts and summaries use.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Entry {
    #[serde(rename = "type")]
    pub kind: Text,
    pub role: Text,
    pub text: Text,
    pub result: Text,
    pub tool_name: Text,
}

impl Entry {
    /// A transcript as `User: …` or `Assistant: …`.
    pub fn transcript_line(&self) -> String {
        let speaker = if self.role.0 == "user" { "User" } else { "Assistant" };
        format!("{speaker}: {}", self.text.0)
    }
}

/// A string that tolerates a lone surrogate, which JavaScript leaves when it cuts a string in the
/// middle of a pair. serde_json reads such a string only as bytes.
#[derive(Default, Deserialize)]
#[serde(from = "Bytes")]
pub(super) struct Text(pub String);

impl From<Bytes> for Text {
    fn from(bytes: Bytes) -> Self {
        Self(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Calls `wants_more` with each entry, newest first, until it returns false.
pub(super) fn visit_newest(path: &Path, mut wants_more: impl FnMut(Entry) -> bool) -> Result<()> {
    let mut read = || {
        let Some(file) = files::if_present(files::open(path))? else { return Ok(()) };
        let mut lines = files::ReverseLines::new(file, MAX_LINE_BYTES)?;
        while let Some(line) = lines.next_line()? {
            let Some(message) = message_of(&line) else { continue };
            // A message of an unknown type may have fields of these names with other types.
            if !wants_more(serde_json::from_str(message.get()).unwrap_or_default()) {
                break;
            }
        }
        Ok(())
    };
    read().map_err(|error| failure(path, "read", error))
}

fn message_of(line: &[u8]) -> Option<&RawValue> {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(borrow)]
        msg: &'a RawValue,
    }
    let line = line.strip_prefix(text::BOM.as_bytes()).unwrap_or(line);
    let Line { msg } = serde_json::from_slice(line).ok()?;
    msg.get().starts_with('{').then_some(msg)
}
