//! The limit on a reply's length. Unless the user set it, it rises when it cuts a reply, and goes
//! back down when the server refuses it.

use super::Params;
use crate::model::failure::Refusal;
use crate::model::resolve::Model;
use crate::model::wire::Api;
use crate::model::wording::LIMIT_NAMES;
use crate::protocol::Usage;

/// Messages must have a limit. A model's whole allowance would crowd the prompt out of the window.
const REQUIRED_LIMIT: u64 = 32_000;
/// For a server that refuses the limit above. It is also the first step up from a server's own.
const MODEST_LIMIT: u64 = 4_096;
/// The lowest that Responses takes.
const LEAST_LIMIT: u64 = 16;

impl Params {
    pub(super) fn fit_limit(&mut self, model: &Model) {
        let least = if model.api == Api::Responses { LEAST_LIMIT } else { 1 };
        let most = model.row.map_or(u64::MAX, |row| row.max_tokens.max(least));
        let needs_limit = model.api == Api::Messages
            // Bedrock's default for Claude is far below what the model can write.
            || (model.api == Api::Converse && model.info.id.contains("claude"));
        match self.max_tokens {
            Some(asked) if !(least..=most).contains(&asked) => {
                self.replace_limit(asked, asked.clamp(least, most), model);
            }
            None if needs_limit => self.max_tokens = Some(most.min(REQUIRED_LIMIT)),
            _ => {}
        }
    }

    /// Takes one step up after a reply with this usage was cut, and returns the new limit. It only
    /// doubles, since some services count the whole limit against a rate limit or the credit.
    pub fn raise_limit(&mut self, usage: &Usage, model: &Model) -> Option<u64> {
        let written = usage.output_tokens;
        let reached = written.max(self.max_tokens.unwrap_or(0));
        // A reply that ends well short of the limit was cut by something else, such as the window.
        let was_reached = written == 0 || written >= reached / 10 * 9;
        let prompt = usage.total_tokens.saturating_sub(written);
        let most = model.info.max_tokens.min(model.info.context_window.saturating_sub(prompt));
        let next = reached.saturating_mul(2).max(MODEST_LIMIT).min(most);
        (!self.is_users_limit && was_reached && next > reached).then(|| {
            self.lower_limits.push(self.max_tokens.replace(next));
            next
        })
    }

    /// Changes the limit as `refusal` asks. False when it is not about the limit.
    pub fn adapt_limit(&mut self, refusal: &Refusal, model: &Model) -> bool {
        if refusal.code() == 402 {
            return self.fit_credit(refusal, model);
        }
        if refusal.is_overflow() {
            return !refusal.is_too_many_bytes() && self.step_down();
        }
        if !refusal.is_bad_request() || !refusal.names(&LIMIT_NAMES) {
            return false;
        }
        let Some(asked) = self.max_tokens else { return false };
        if model.api == Api::Chat
            && self.limit_name == "max_tokens"
            && refusal.names(&["max_completion_tokens"])
        {
            self.limit_name = "max_completion_tokens";
        } else if self.step_down() {
            return true;
        } else if model.api != Api::Messages {
            self.max_tokens = None;
            self.warn(model, "this max_tokens");
        } else if asked > MODEST_LIMIT {
            self.replace_limit(asked, MODEST_LIMIT, model);
        } else {
            return false;
        }
        true
    }

    /// Undoes the last step up, if there was one.
    fn step_down(&mut self) -> bool {
        self.lower_limits.pop().map(|lower| self.max_tokens = lower).is_some()
    }

    /// OpenRouter reserves the price of the whole limit, and says what the credit would cover.
    fn fit_credit(&mut self, refusal: &Refusal, model: &Model) -> bool {
        let Some(affordable) = refusal.number_after("afford") else { return false };
        // Each reply uses some credit, so the exact number would be refused next time.
        let limit = affordable / 10 * 9;
        if limit < LEAST_LIMIT || self.max_tokens.is_some_and(|sent| sent <= affordable) {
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
