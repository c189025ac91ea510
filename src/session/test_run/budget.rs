//! A limit on what many sessions spend together.

use parking_lot::Mutex;

use crate::protocol::Usage;

#[derive(Default)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    spent: Mutex<Usage>,
}

impl Budget {
    pub fn new(usd: Option<f64>, tokens: Option<u64>) -> Self {
        Self { usd, tokens, spent: Mutex::default() }
    }

    pub fn add(&self, usage: &Usage) {
        self.spent.lock().add(usage);
    }

    pub fn spent(&self) -> Usage {
        *self.spent.lock()
    }

    pub fn is_spent(&self) -> bool {
        let spent = self.spent();
        self.usd.is_some_and(|usd| spent.cost_usd >= usd)
            || self.tokens.is_some_and(|tokens| spent.total_tokens >= tokens)
    }
}
