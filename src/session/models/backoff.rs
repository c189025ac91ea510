//! Whether to try a model again, and when. Pure, but for the jitter.

use std::time::Duration;

use crate::model::FailureKind;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait is left for the next model, or given up on.
const MAX_WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(15 * 60);

pub(super) struct RetryState {
    /// Retries of this request on this model so far.
    pub retries: u32,
    /// Until a model has answered, a failure is more likely a wrong setting than an outage, and
    /// there is no work to lose.
    pub has_answered: bool,
    pub has_fallback: bool,
    pub max_retries: Option<u32>,
}

impl RetryState {
    pub fn limit(&self, kind: &FailureKind) -> u32 {
        match kind {
            FailureKind::Auth
            | FailureKind::Overflow
            | FailureKind::Resized
            | FailureKind::Permanent => 0,
            _ if let Some(chosen) = self.max_retries => chosen,
            _ if self.has_answered && !self.has_fallback => 10,
            FailureKind::Unreachable => 1,
            FailureKind::Transient { .. } => 3,
        }
    }

    pub fn delay(&self, kind: &FailureKind) -> Option<Duration> {
        if self.retries >= self.limit(kind) {
            return None;
        }
        if let FailureKind::Transient { retry_after: Some(asked) } = kind {
            let patience = if self.has_fallback { MAX_WAIT_BEFORE_FALLBACK } else { MAX_WAIT };
            return (*asked <= patience).then_some(*asked);
        }
        let doubled = FIRST_DELAY.saturating_mul(1 << self.retries.min(16)).min(MAX_DELAY);
        // Sessions that failed together should not come back together.
        Some(doubled.mul_f64(1.0 - fastrand::f64() / 4.0))
    }
}
