//! One reply in each wire API: signed thinking `Hm`, the text `Let me €`, and two calls of `read`.

use serde_json::{Value, json};

use super::chat::{delta, finish, fragment};
use super::server::{Answer, Server, sse};
use super::talk::{Talk, setup};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
}

pub const WIRES: [Wire; 5] =
    [Wire::Chat, Wire::Responses, Wire::Messages, Wire::Gemini, Wire::Converse];

impl Wire {
    pub fn talk(self, server: &Server) -> Talk {
        self.talk_with(server, setup())
    }

    pub fn talk_with(self, server: &Server, setup: gitagent::model::Setup) -> Talk {
        let (spec, variable) = match self {
            Self::Chat => ("local:m", "GITAGENT_MODEL_BASE_URL"),
            Self::Responses => ("azure:gpt-next", "AZURE_OPENAI_BASE_URL"),
            Self::Messages => ("anthropic:claude-next", "ANTHROPIC_BASE_URL"),
            Self::Gemini => ("google:gemini-next", "GOOGLE_GEMINI_BASE_URL"),
            Self::Converse => ("bedrock:anthropic.claude-next-v1:0", "AWS_ENDPOINT_URL"),
        };
        Talk::with(spec, &[(variable, &server.url)], setup)
    }

    pub fn answer(self, events: &[Value]) -> Answer {
        self.raw(self.bytes(events))
    }

    pub fn raw(self, bytes: Vec<u8>) -> Answer {
        match self {
            Self::Converse => Answer::new(200, "application/vnd.amazon.eventstream", bytes),
            _ => Answer::stream(bytes),
        }
    }

    /// A Converse event is an object whose one key is its name.
    pub fn bytes(self, events: &[Value]) -> Vec<u8> {
        match self {
            Self::Converse => events.iter().flat_map(frame).collect(),
            _ => sse(events).into(),
        }
    }

    pub fn whole(self) -> Answer {
        self.answer(&self.events())
    }

    /// The usage is 10 uncached, 20 cached and 5 written by the model.
    pub fn events(self) -> Vec<Value> {
        match self {
            Self::Chat => chat(),
            Self::Responses => responses(),
            Self::Messages => messages(),
            Self::Gemini => gemini(),
            Self::Converse => converse(),
        }
    }
}

fn frame(event: &Value) -> Vec<u8> {
    let (name, payload) = event.as_object().unwrap().iter().next().unwrap();
    let key = if name.ends_with("Exception") { ":exception-type" } else { ":event-type" };
    let headers =
        [&[key.len() as u8], key.as_bytes(), &[7, 0, name.len() as u8], name.as_bytes()].concat();
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers.into_iter().chain(payload.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

fn chat() -> Vec<Value> {
    let mut last = finish("tool_calls");
    last["usage"] = json!({ "prompt_tokens": 30, "completion_tokens": 5,
        "prompt_tokens_details": { "cached_tokens": 20 } });
    vec![
        delta(json!({ "reasoning_content": "Hm" })),
        delta(json!({ "content": "Let " })),
        delta(json!({ "content": "me €" })),
        fragment(Some(0), Some("call.0"), Some("read"), r#"{"path":"#),
        fragment(Some(0), None, None, r#""a"}"#),
        fragment(Some(1), Some("call_1"), Some("read"), ""),
        last,
    ]
}

fn responses() -> Vec<Value> {
    let item = |step: &str, index: u32, item: Value| json!({ "type": format!("response.output_item.{step}"), "output_index": index, "item": item });
    let delta = |of: &str, index: u32, text: &str| json!({ "type": format!("response.{of}.delta"), "output_index": index, "delta": text });
    let call = |number: u32, arguments: &str| {
        json!({ "type": "function_call", "id": format!("fc_{number}"),
            "call_id": format!("call_{number}"), "name": "read", "arguments": arguments })
    };
    vec![
        json!({ "type": "response.created", "response": { "error": null } }),
        item(
            "added",
            0,
            json!({ "type": "reasoning", "id": "rs_1", "encrypted_content": "EARLY" }),
        ),
        delta("reasoning_summary_text", 0, "Hm"),
        item(
            "done",
            0,
            json!({ "type": "reasoning", "id": "rs_1", "encrypted_content": "SIGNED",
            "summary": [{ "type": "summary_text", "text": "Hm" }] }),
        ),
        item("added", 1, json!({ "type": "message", "id": "msg_drifting" })),
        delta("output_text", 1, "Let "),
        item(
            "done",
            1,
            json!({ "type": "message", "id": "msg_1", "phase": "commentary",
            "content": [{ "type": "output_text", "text": "Let me €" }] }),
        ),
        item("added", 2, call(0, "")),
        item("added", 3, call(1, "")),
        delta("function_call_arguments", 2, r#"{"path":"#),
        item("done", 3, call(1, "{}")),
        item("done", 2, call(0, r#"{"path":"a"}"#)),
        json!({ "type": "response.completed", "response": { "usage": { "input_tokens": 30,
            "output_tokens": 5, "input_tokens_details": { "cached_tokens": 20 } } } }),
    ]
}

fn messages() -> Vec<Value> {
    let start = |index: u32, block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let delta = |index: u32, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let call = |id: &str| json!({ "type": "tool_use", "id": id, "name": "read", "input": {} });
    vec![
        json!({ "type": "message_start", "message": { "usage":
            { "input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1 } } }),
        start(0, json!({ "type": "thinking", "thinking": "", "signature": "" })),
        delta(0, json!({ "type": "thinking_delta", "thinking": "Hm" })),
        delta(0, json!({ "type": "signature_delta", "signature": "SIGNED" })),
        start(1, json!({ "type": "redacted_thinking", "data": "HIDDEN" })),
        json!({ "type": "ping" }),
        start(2, json!({ "type": "text", "text": "Let " })),
        delta(2, json!({ "type": "text_delta", "text": "me €" })),
        start(3, json!({ "type": "block_of_the_future" })),
        delta(3, json!({ "type": "input_json_delta", "partial_json": "{" })),
        start(4, call("toolu_0")),
        delta(4, json!({ "type": "input_json_delta", "partial_json": r#"{"path":"# })),
        delta(4, json!({ "type": "input_json_delta", "partial_json": r#""a"}"# })),
        start(5, call("toolu_1")),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 5 } }),
        json!({ "type": "message_stop" }),
    ]
}

fn gemini() -> Vec<Value> {
    let parts = |parts: Value| json!({ "candidates": [{ "content": { "role": "model", "parts": parts } }] });
    vec![
        parts(json!([{ "text": "Hm", "thought": true }])),
        parts(json!([{ "text": "Let " }, { "text": "me €" }])),
        parts(json!([
            { "functionCall": { "id": "g0", "name": "read", "args": { "path": "a" } }, "thoughtSignature": "SIGNED" },
            { "functionCall": { "id": "g1", "name": "read" } },
            { "text": "", "thoughtSignature": "HIDDEN" },
        ])),
        json!({ "candidates": [{ "finishReason": "STOP" }], "usageMetadata": { "promptTokenCount": 30,
            "cachedContentTokenCount": 20, "candidatesTokenCount": 3, "thoughtsTokenCount": 2 } }),
    ]
}

fn converse() -> Vec<Value> {
    let delta = |index: u32, delta: Value| json!({ "contentBlockDelta": { "contentBlockIndex": index, "delta": delta } });
    let call = |index: u32, id: &str| {
        json!({ "contentBlockStart": { "contentBlockIndex": index,
            "start": { "toolUse": { "toolUseId": id, "name": "read" } } } })
    };
    vec![
        json!({ "messageStart": { "role": "assistant", "p": "padding" } }),
        delta(0, json!({ "reasoningContent": { "text": "Hm" } })),
        delta(0, json!({ "reasoningContent": { "signature": "SIGNED" } })),
        delta(1, json!({ "text": "Let " })),
        delta(1, json!({ "text": "me €" })),
        call(2, "tooluse_0"),
        delta(2, json!({ "toolUse": { "input": r#"{"path":"a"}"# } })),
        call(3, "tooluse_1"),
        json!({ "messageStop": { "stopReason": "tool_use" } }),
        json!({ "metadata": { "usage": { "inputTokens": 10, "cacheReadInputTokens": 20, "outputTokens": 5 } } }),
    ]
}
