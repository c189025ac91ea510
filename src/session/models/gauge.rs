//! How full the context is: the provider's last count, plus an estimate for what came since.

use crate::model::Setup;
use crate::model::size::{self, estimate};
use crate::protocol::{History, Usage};

pub struct Gauge {
    /// The system prompt and the tools.
    pub fixed_bytes: usize,
    tokens: u64,
    /// How many items `tokens` covers.
    counted: usize,
    /// The fullest context that a model has accepted.
    pub accepted: u64,
}

impl Gauge {
    pub fn new(setup: &Setup) -> Self {
        let fixed_bytes = size::of_setup(setup);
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

    pub fn tokens(&mut self, history: &History) -> u64 {
        self.tokens =
            self.tokens.saturating_add(estimate(size::of_items(&history.items()[self.counted..])));
        self.counted = history.items().len();
        self.tokens
    }

    /// Starts again for a history that was replaced.
    pub fn reset(&mut self) {
        self.tokens = estimate(self.fixed_bytes);
        self.counted = 0;
    }
}
