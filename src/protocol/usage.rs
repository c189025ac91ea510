//! Tokens and money.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Without the tokens that were read from the cache or written to it.
    pub input_tokens: u64,
    /// With reasoning.
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// The sum of the four counts.
    pub total_tokens: u64,
    pub cost_usd: f64,
    /// Set if the cost leaves something out: a model has no known price, or a server sent no counts.
    #[serde(default, skip_serializing_if = "Not::not")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub cost_unknown: bool,
}

impl Usage {
    /// Saturates, since the counts are whatever a server says.
    pub fn add(&mut self, other: &Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.total_tokens = self.total_tokens.saturating_add(other.total_tokens);
        self.cost_usd += other.cost_usd;
        self.cost_unknown |= other.cost_unknown;
    }
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ModelUsage {
    #[serde(flatten)]
    pub usage: Usage,
    pub requests: u64,
}

/// Summaries for compaction, and failed attempts that were billed, count too.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SessionCosts"))]
#[serde(rename_all = "camelCase")]
pub struct Costs {
    pub total_cost_usd: f64,
    /// Set if the total is only the part that is known.
    #[serde(skip_serializing_if = "Not::not")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub cost_unknown: bool,
    pub total_input_tokens: u64,
    pub total_output_tokens: u64,
    pub total_requests: u64,
    /// Epoch milliseconds.
    pub start_time: i64,
    /// By `provider:id`.
    pub model_usage: BTreeMap<String, ModelUsage>,
}

impl Costs {
    pub fn add(&mut self, model: String, usage: &Usage) {
        self.total_cost_usd += usage.cost_usd;
        self.cost_unknown |= usage.cost_unknown;
        self.total_input_tokens = self.total_input_tokens.saturating_add(usage.input_tokens);
        self.total_output_tokens = self.total_output_tokens.saturating_add(usage.output_tokens);
        self.total_requests += 1;
        let entry = self.model_usage.entry(model).or_default();
        entry.usage.add(usage);
        entry.requests += 1;
    }
}
