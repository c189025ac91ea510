//! How full the context is: the provider's last count, plus an estimate for what came since.

use serde_json::Value;

use crate::model::Setup;
use crate::protocol::{History, Item, Object, Part, Usage};

pub(super) const BYTES_PER_TOKEN: usize = 4;
/// An image costs some 1,500 tokens, whatever its size in bytes.
const IMAGE_BYTES: usize = 1_500 * BYTES_PER_TOKEN;
/// Roles, ids and brackets.
const FRAME_BYTES: usize = 32;

pub struct Gauge {
    /// The system prompt and the tools.
    pub(super) fixed_bytes: usize,
    tokens: u64,
    /// How many items `tokens` covers.
    counted: usize,
    /// The fullest context that a model has accepted.
    pub(super) accepted: u64,
}

impl Gauge {
    pub fn new(setup: &Setup) -> Self {
        let tools = setup
            .tools
            .iter()
            .map(|tool| FRAME_BYTES + tool.description.len() + tool.parameters.bytes());
        let fixed_bytes = setup.system.len() + tools.sum::<usize>();
        Self { fixed_bytes, tokens: estimate(fixed_bytes), counted: 0, accepted: 0 }
    }

    /// Allows for tools that have come or gone.
    pub fn refit(&mut self, setup: &Setup) {
        let before = std::mem::replace(&mut self.fixed_bytes, Self::new(setup).fixed_bytes);
        self.tokens =
            self.tokens.saturating_add(estimate(self.fixed_bytes)).saturating_sub(estimate(before));
    }

    /// Takes the usage of the reply that ends `history`.
    pub fn observe(&mut self, usage: &Usage, history: &History) {
        if usage.total_tokens > usage.output_tokens {
            self.tokens = usage.total_tokens;
            self.counted = history.items().len();
            self.accepted = self.accepted.max(usage.total_tokens - usage.output_tokens);
        }
    }

    pub(super) fn tokens(&mut self, history: &History) -> u64 {
        self.tokens =
            self.tokens.saturating_add(estimate(total_size(&history.items()[self.counted..])));
        self.counted = history.items().len();
        self.tokens
    }

    /// Starts again for a history that was replaced.
    pub fn reset(&mut self) {
        self.tokens = estimate(self.fixed_bytes);
        self.counted = 0;
    }
}

pub(super) fn estimate(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

pub(super) fn total_size(items: &[Item]) -> usize {
    items.iter().map(size).sum()
}

pub(super) fn size(item: &Item) -> usize {
    let part_size = |part: &Part| match part {
        Part::Text { text, .. } | Part::Thinking { text, .. } => text.len(),
        Part::Call(call) => FRAME_BYTES + call.name.len() + object_size(&call.args),
    };
    match item {
        Item::Prompt(prompt) => {
            FRAME_BYTES + prompt.content.len() + prompt.images.len() * IMAGE_BYTES
        }
        Item::Reply(reply) => FRAME_BYTES + reply.parts.iter().map(part_size).sum::<usize>(),
        Item::Results(results) => results
            .iter()
            .map(|result| FRAME_BYTES + result.content.len() + result.images.len() * IMAGE_BYTES)
            .sum(),
    }
}

fn object_size(object: &Object) -> usize {
    object.iter().map(|(key, value)| key.len() + 4 + value_size(value)).sum()
}

fn value_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(value_size).sum::<usize>() + 2,
        Value::Object(object) => object_size(object) + 2,
        _ => 4,
    }
}
