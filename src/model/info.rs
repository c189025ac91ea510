//! What is known of a model, and what its tokens cost.

use serde::{Serialize, Serializer};

use crate::protocol::{Origin, Usage};

/// Serialises as the SDK's `loadAgent().model`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    pub id: String,
    pub name: String,
    pub api: &'static str,
    pub provider: String,
    pub base_url: String,
    pub reasoning: bool,
    #[serde(rename = "input", serialize_with = "input_kinds")]
    pub takes_images: bool,
    /// Price tiers, in ascending order of prompt size. Empty when the price is unknown.
    #[serde(rename = "cost", serialize_with = "first_tier")]
    pub prices: Vec<Price>,
    pub context_window: u64,
    pub max_tokens: u64,
}

/// US dollars per million tokens.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    /// The price applies to the whole of a request whose prompt has more tokens than this.
    #[serde(skip)]
    pub above: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl ModelInfo {
    /// `provider:id`, with no `@url`.
    pub fn label(&self) -> String {
        format!("{}:{}", self.provider, self.id)
    }

    pub fn origin(&self) -> Origin {
        Origin { provider: self.provider.clone(), api: self.api.into(), model: self.id.clone() }
    }

    pub fn has_price(&self) -> bool {
        !self.prices.is_empty()
    }

    /// Fills in the total tokens and the cost of `usage`.
    pub(super) fn with_cost(&self, usage: Usage) -> Usage {
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let prompt = usage.input_tokens.saturating_add(cached);
        let price = self.prices.iter().rfind(|price| prompt > price.above).or(self.prices.first());
        let cost_usd = price.map_or(0.0, |price| {
            // With no rate of their own, cached tokens are charged as input.
            let or_input = |rate: f64| if rate > 0.0 { rate } else { price.input };
            let millionths = usage.input_tokens as f64 * price.input
                + usage.output_tokens as f64 * price.output
                + usage.cache_read_tokens as f64 * or_input(price.cache_read)
                + usage.cache_write_tokens as f64 * or_input(price.cache_write);
            millionths / 1e6
        });
        let total_tokens = prompt.saturating_add(usage.output_tokens);
        let cost_unknown = price.is_none() || total_tokens == 0;
        Usage { total_tokens, cost_usd, cost_unknown, ..usage }
    }
}

fn input_kinds<S: Serializer>(takes_images: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    let kinds: &[_] = if *takes_images { &["text", "image"] } else { &["text"] };
    kinds.serialize(serializer)
}

fn first_tier<S: Serializer>(prices: &[Price], serializer: S) -> Result<S::Ok, S::Error> {
    prices.first().copied().unwrap_or_default().serialize(serializer)
}
