//! A request body that grows by appending. The history is its last field, so each item is encoded
//! only once.

use bytes::Bytes;
use serde_json::{Value, json};

pub struct RequestBody {
    /// JSON that lacks its final `]}`.
    json: Vec<u8>,
    role: &'static str,
}

/// Text to put into the last message, just before its `ending`.
pub struct CacheMark {
    pub text: &'static str,
    pub ending: &'static str,
}

impl CacheMark {
    /// A field of the last block, as Anthropic has it.
    pub const FIELD: Self =
        Self { text: r#","cache_control":{"type":"ephemeral"}"#, ending: "}]}" };
}

impl RequestBody {
    /// `head` is an object with the other fields.
    pub fn new(mut head: Value, history_field: &str) -> Self {
        // The history must be the last field, even if the user's options name it.
        head.as_object_mut().map(|fields| fields.shift_remove(history_field));
        head[history_field] = Value::Array(Vec::new());
        let mut json = serde_json::to_vec(&head).expect("a Value can be written to a Vec");
        json.truncate(json.len() - "]}".len());
        Self { json, role: "" }
    }

    pub fn size(&self) -> usize {
        self.json.len()
    }

    /// The role of the last message.
    pub fn role(&self) -> &'static str {
        self.role
    }

    /// Adds a message, without its null fields.
    pub fn push(&mut self, role: &'static str, message: Value) {
        self.push_verbatim(role, &without_nulls(message));
    }

    pub fn push_verbatim(&mut self, role: &'static str, message: &Value) {
        if !self.json.ends_with(b"[") {
            self.json.push(b',');
        }
        self.write(message);
        self.role = role;
    }

    /// Adds blocks to the last message if it has this role, and else as a new message.
    pub fn extend(&mut self, role: &'static str, blocks: &[Value]) {
        if self.role != role {
            return self.push_verbatim(role, &json!({ "role": role, "content": blocks }));
        }
        self.json.truncate(self.json.len() - "]}".len());
        for block in blocks {
            self.json.push(b',');
            self.write(block);
        }
        self.json.extend(b"]}");
    }

    fn write(&mut self, value: &Value) {
        serde_json::to_writer(&mut self.json, value).expect("a Value can be written to a Vec");
    }

    /// The complete JSON, with `mark` in the last message unless that is the assistant's.
    pub fn to_bytes(&self, mark: Option<CacheMark>) -> Bytes {
        let mark = mark
            .filter(|mark| self.role != "assistant" && self.json.ends_with(mark.ending.as_bytes()));
        let CacheMark { text, ending } = mark.unwrap_or(CacheMark { text: "", ending: "" });
        let (start, end) = self.json.split_at(self.json.len() - ending.len());
        [start, text.as_bytes(), end, b"]}"].concat().into()
    }
}

pub fn without_nulls(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| !field.is_null());
    }
    value
}

/// An object without null fields. Unlike `json!`, it moves the values instead of copying them.
pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
