//! Estimates the size of a request in bytes, and from that its tokens.

use serde_json::Value;

use super::setup::Setup;
use crate::protocol::{Item, Object, Part, ToolSpec};

pub const BYTES_PER_TOKEN: usize = 4;
/// An image costs some 1,500 tokens, whatever its size in bytes.
const IMAGE_BYTES: usize = 1_500 * BYTES_PER_TOKEN;
/// Per-message overhead: roles, ids and punctuation.
const OVERHEAD_BYTES: usize = 32;

pub fn estimate(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// The system prompt and the tools.
pub fn of_setup(setup: &Setup) -> usize {
    setup.system.len() + of_tools(&setup.tools)
}

pub fn of_tools(tools: &[ToolSpec]) -> usize {
    tools.iter().map(|tool| OVERHEAD_BYTES + tool.description.len() + tool.parameters.bytes()).sum()
}

pub fn of_items(items: &[Item]) -> usize {
    items.iter().map(of_item).sum()
}

pub fn of_item(item: &Item) -> usize {
    let part_size = |part: &Part| match part {
        Part::Text { text, .. } | Part::Thinking { text, .. } => text.len(),
        Part::Search { text, echo } => echo.as_ref().map_or(text.len(), of_value),
        Part::Call(call) => OVERHEAD_BYTES + call.name.len() + object_size(&call.args),
    };
    match item {
        Item::Prompt(prompt) => {
            OVERHEAD_BYTES + prompt.content.len() + prompt.images.len() * IMAGE_BYTES
        }
        Item::Reply(reply) => OVERHEAD_BYTES + reply.parts.iter().map(part_size).sum::<usize>(),
        Item::Results(results) => results
            .iter()
            .map(|result| OVERHEAD_BYTES + result.content.len() + result.images.len() * IMAGE_BYTES)
            .sum(),
    }
}

fn object_size(object: &Object) -> usize {
    object.iter().map(|(key, value)| key.len() + 4 + of_value(value)).sum()
}

pub(super) fn of_value(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(of_value).sum::<usize>() + 2,
        Value::Object(object) => object_size(object) + 2,
        _ => 4,
    }
}
