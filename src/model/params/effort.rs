//! Turns an effort into what one model takes: one of its levels, or a budget of tokens.

use super::Params;
use crate::model::api::Api;
use crate::model::catalog::{self, Flag};
use crate::model::provider::AZURE;
use crate::model::resolve::Model;
use crate::protocol::Effort;

/// The catalogue numbers these from 1.
const LEVELS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
/// Claude refuses a smaller budget.
const MIN_BUDGET: u64 = 1_024;

#[derive(Clone, Copy)]
pub(super) enum WireEffort {
    Level(&'static str),
    Budget(u64),
}

impl WireEffort {
    /// `None` if the model has no such setting. One that the catalogue lacks is assumed to have it.
    fn new(effort: Effort, model: &Model) -> Option<Self> {
        let (id, provider) = (model.info.id.as_str(), model.info.provider.as_str());
        // A model behind a gateway has no row, but takes the same levels.
        let row = model.row.or_else(|| catalog::find(provider, id));
        if row.is_some_and(|row| !row.has(Flag::Reasoning)) {
            return None;
        }
        let levels = row.map(|row| row.effort_levels()).unwrap_or_default();
        let is_adaptive = row.is_some_and(|row| row.has(Flag::AdaptiveThinking))
            || claude_version(id).is_some_and(|(family, it)| family == "fable" || it >= (4, 6));
        let takes_level = match model.api {
            Api::Messages if !is_adaptive => return Some(Self::budget(effort, id)),
            Api::Converse if id.contains("claude") && !is_adaptive => {
                return Some(Self::budget(effort, id));
            }
            Api::Gemini if id.contains("gemini-2.5") => return Some(Self::budget(effort, id)),
            Api::Messages | Api::Responses | Api::Ollama => true,
            Api::Gemini => model.is_modern_gemini(),
            // Bedrock ignores fields that a model does not know, so a guess would fail silently.
            Api::Converse => is_adaptive || id.contains("gpt-") || id.contains("nova-2"),
            Api::Chat => {
                row.is_none()
                    || ["openai", AZURE, "openrouter"].contains(&provider)
                    || id.contains("gpt-oss")
            }
        };
        let levels = if levels.is_empty() && takes_level { vec![1, 2, 3] } else { levels };
        let wanted = match effort {
            Effort::Low => 1,
            Effort::Medium => 2,
            Effort::High => 3,
            Effort::Max => 5,
        };
        let level = levels.iter().find(|level| **level >= wanted).or(levels.last())?;
        Some(Self::Level(LEVELS[usize::from(*level) - 1]))
    }

    fn budget(effort: Effort, id: &str) -> Self {
        Self::Budget(match effort {
            Effort::Low => 2_048,
            Effort::Medium => 8_192,
            Effort::High => 16_384,
            Effort::Max if id.contains("flash") => 24_576,
            Effort::Max => 32_768,
        })
    }
}

impl Params {
    /// Call this once `max_tokens` is settled.
    pub(super) fn fit_effort(&mut self, effort: Option<Effort>, model: &Model) {
        let Some(effort) = effort else { return };
        self.effort = WireEffort::new(effort, model);
        if self.effort.is_none() {
            self.warn(model, "effort");
        } else if self.thinking_budget().is_some_and(|budget| budget < MIN_BUDGET) {
            self.effort = None;
            self.warn(model, "effort with so low a max_tokens");
        }
    }

    /// Returns false if no effort was sent.
    pub fn drop_effort(&mut self, model: &Model) -> bool {
        self.effort.take().inspect(|_| self.warn(model, "effort")).is_some()
    }

    pub fn effort_level(&self) -> Option<&'static str> {
        match self.effort? {
            WireEffort::Level(level) => Some(level),
            WireEffort::Budget(_) => None,
        }
    }

    /// Thinking counts towards `max_tokens`, so a quarter of that is kept for the answer.
    pub fn thinking_budget(&self) -> Option<u64> {
        match self.effort? {
            WireEffort::Budget(tokens) => {
                Some(self.max_tokens.map_or(tokens, |limit| tokens.min(limit / 4 * 3)))
            }
            WireEffort::Level(_) => None,
        }
    }
}

/// The family and the version in an id such as `claude-sonnet-4-6`.
pub(super) fn claude_version(id: &str) -> Option<(&str, (u8, u8))> {
    let mut words = id.split_once("claude-")?.1.split(|c: char| !c.is_ascii_alphanumeric());
    // The ids of Claude 3 have the version before the family.
    let family = words.next().filter(|word| word.parse::<u8>().is_err())?;
    // Parsing as `u8` skips a date suffix such as 20250514.
    let mut number = || words.next().and_then(|word| word.parse().ok()).unwrap_or(0);
    Some((family, (number(), number())))
}
