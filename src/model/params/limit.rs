//! The output token limit. Unless the user set it, it is raised after a truncated reply, and
//! lowered again if the server rejects it.

use super::Params;
use crate::model::api::Api;
use crate::model::api_error::ApiError;
use crate::model::error_text::LIMIT_NAMES;
use crate::model::resolve::Model;
use crate::protocol::Usage;

/// The default for APIs that require a limit. The model's maximum would leave too little of the
/// window for the prompt.
const DEFAULT_LIMIT: u64 = 32_000;
/// The fallback if the server rejects the default. Also the smallest limit that a raise sets.
const FALLBACK_LIMIT: u64 = 4_096;
/// The lowest limit that the Responses API accepts.
const MIN_LIMIT: u64 = 16;

impl Params {
    pub(super) fn fit_limit(&mut self, model: &Model) {
        let least = if model.api == Api::Responses { MIN_LIMIT } else { 1 };
        let most = model.row.map_or(u64::MAX, |row| row.max_tokens.max(least));
        let needs_limit = model.api == Api::Messages
            // Bedrock's default for Claude is far below what the model can write.
            || (model.api == Api::Converse && model.info.id.contains("claude"));
        match self.max_tokens {
            Some(asked) if !(least..=most).contains(&asked) => {
                self.replace_limit(asked, asked.clamp(least, most), model);
            }
            None if needs_limit => self.max_tokens = Some(most.min(DEFAULT_LIMIT)),
            _ => {}
        }
    }

    /// Raises the limit after a truncated reply, and returns the new value. It only doubles,
    /// because some services count the whole limit against the rate limit or the account's credit.
    pub fn raise_limit(&mut self, usage: &Usage, model: &Model) -> Option<u64> {
        let written = usage.output_tokens;
        let reached = written.max(self.max_tokens.unwrap_or(0));
        // A reply that ends well short of the limit was cut by something else, such as the window.
        let was_reached = written == 0 || written >= reached / 10 * 9;
        let prompt = usage.total_tokens.saturating_sub(written);
        let most = model.info.max_tokens.min(model.info.context_window.saturating_sub(prompt));
        let next = reached.saturating_mul(2).max(FALLBACK_LIMIT).min(most);
        (!self.is_limit_from_user && was_reached && next > reached).then(|| {
            self.lower_limits.push(self.max_tokens.replace(next));
            next
        })
    }

    /// Adjusts the limit in response to `error`. Returns false if the error is not about the limit.
    pub fn adapt_limit(&mut self, error: &ApiError, model: &Model) -> bool {
        if error.code() == 402 {
            return self.fit_credit(error, model);
        }
        if error.is_overflow() {
            return !error.is_too_many_bytes() && self.undo_raise();
        }
        if !error.is_bad_request() || !error.has_word(&LIMIT_NAMES) {
            return false;
        }
        let Some(asked) = self.max_tokens else { return false };
        if model.api == Api::Chat
            && self.limit_name == "max_tokens"
            && error.has_word(&["max_completion_tokens"])
        {
            self.limit_name = "max_completion_tokens";
        } else if self.undo_raise() {
            return true;
        } else if model.api != Api::Messages {
            self.max_tokens = None;
            self.warn(model, "this max_tokens");
        } else if asked > FALLBACK_LIMIT {
            self.replace_limit(asked, FALLBACK_LIMIT, model);
        } else {
            return false;
        }
        true
    }

    /// Undoes the last raise. Returns false if there was none.
    fn undo_raise(&mut self) -> bool {
        self.lower_limits.pop().map(|lower| self.max_tokens = lower).is_some()
    }

    /// OpenRouter reserves the price of the whole limit, and says what the credit would cover.
    fn fit_credit(&mut self, error: &ApiError, model: &Model) -> bool {
        let Some(affordable) = error.number_after("afford") else { return false };
        // Each reply uses some credit, so the exact number would be refused next time.
        let limit = affordable / 10 * 9;
        if limit < MIN_LIMIT || self.max_tokens.is_some_and(|sent| sent <= affordable) {
            return false;
        }
        self.max_tokens = Some(limit);
        self.lower_limits.retain(|lower| lower.is_some_and(|lower| lower < limit));
        let label = model.info.label();
        self.warnings.push(format!(
            "The account's credit is low, so replies of {label} are limited to what it covers."
        ));
        true
    }

    fn replace_limit(&mut self, asked: u64, sent: u64, model: &Model) {
        self.max_tokens = Some(sent);
        let label = model.info.label();
        self.warnings
            .push(format!("{label} does not take a max_tokens of {asked}, so {sent} is used."));
    }
}
