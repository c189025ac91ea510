//! The optional fields of a request: the user's constraints and the fields that we add, minus those
//! that the model rejects.

mod effort;
mod limit;

use super::catalog::Flag;
use super::provider::AZURE;
use super::resolve::Model;
use crate::model::api::Api;
use crate::model::api_error::ApiError;
use crate::model::setup::Setup;
use crate::model::web_search;
use effort::{WireEffort, claude_version};

const EFFORT_NAMES: [&str; 7] = [
    "effort",
    "reasoning_effort",
    "output_config",
    "budget_tokens",
    "thinking_level",
    "thinking_budget",
    "reasoningconfig",
];

#[derive(Clone)]
pub struct Params {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u32>,
    pub stop: Option<Vec<String>>,
    pub max_tokens: Option<u64>,
    is_limit_from_user: bool,
    /// The value of `max_tokens` before each raise.
    lower_limits: Vec<Option<u64>>,
    /// What Chat Completions calls `max_tokens` on this server.
    pub limit_name: &'static str,
    effort: Option<WireEffort>,
    /// The provider's own web search is offered.
    pub searches: bool,
    pub asks_for_usage: bool,
    pub asks_for_thinking: bool,
    /// Responses shows no thinking unless it is asked for a summary.
    pub asks_for_summary: bool,
    /// Claude is asked to drop, not refuse, thinking from before the prompt or the tools changed.
    pub drops_stale_thinking: bool,
    /// Claude accepts only simple ASCII names for a tool's arguments.
    pub renames_properties: bool,
    pub sends_cache_key: bool,
    pub sends_cache_mark: bool,
    /// Warnings for the user about constraints that are not sent as given.
    pub warnings: Vec<String>,
}

impl Params {
    pub fn new(model: &Model, setup: &Setup) -> Self {
        let constraints = &setup.constraints;
        let (api, id) = (model.api, model.info.id.as_str());
        let is_openai = model.is_hosted_by("openai") || model.is_hosted_by(AZURE);
        let is_claude = id.contains("claude");
        let has_new_limit_name =
            is_openai || ["groq", "xai", "cerebras"].iter().any(|it| model.is_hosted_by(it));
        // A model too new for the catalogue most likely reasons.
        let may_reason = model.info.reasoning || model.row.is_none();
        let mut params = Self {
            temperature: constraints.temperature,
            top_p: constraints.top_p,
            top_k: constraints.top_k,
            stop: constraints.stop_sequences.clone().filter(|stop| !stop.is_empty()),
            max_tokens: constraints.max_tokens.map(u64::from),
            is_limit_from_user: constraints.max_tokens.is_some(),
            lower_limits: Vec::new(),
            limit_name: if has_new_limit_name { "max_completion_tokens" } else { "max_tokens" },
            effort: None,
            searches: setup.web_search && web_search::is_available(model),
            asks_for_usage: api == Api::Chat && model.info.provider != "mistral",
            asks_for_thinking: match api {
                Api::Responses => may_reason,
                Api::Gemini => id.contains("gemini") && may_reason,
                Api::Messages | Api::Converse => always_thinks(id),
                Api::Chat | Api::Ollama => false,
            },
            asks_for_summary: api == Api::Responses && may_reason,
            drops_stale_thinking: matches!(api, Api::Messages | Api::Converse) && always_thinks(id),
            renames_properties: is_claude || matches!(api, Api::Messages | Api::Converse),
            sends_cache_key: api == Api::Responses,
            sends_cache_mark: match api {
                Api::Messages => true,
                Api::Chat => model.info.provider == "openrouter" && is_claude,
                Api::Converse => {
                    let is_priced = model.info.prices.iter().any(|price| price.cache_read > 0.0);
                    (is_claude || id.contains("amazon.nova")) && (is_priced || model.row.is_none())
                }
                _ => false,
            },
            warnings: Vec::new(),
        };
        params.fit_limit(model);
        params.fit_effort(constraints.effort, model);
        if setup.web_search && !params.searches {
            let label = model.info.label();
            params.warnings.push(format!(
                "{label} has no web search that Gitagent can use, so the request goes without."
            ));
        }
        // GPT reasoning models and Claude reject sampling parameters unless thinking is off.
        let is_fixed = model.has(Flag::NoTemperature)
            || (api == Api::Responses && model.info.reasoning)
            || (is_claude && params.effort.is_some());
        let has_no_top_k = matches!(api, Api::Responses)
            || (api == Api::Converse && !is_claude)
            || (api == Api::Chat && (has_new_limit_name || model.is_hosted_by("mistral")));
        let has_no_stop =
            api == Api::Responses || (model.is_hosted_by("xai") && model.info.reasoning);
        let refused = [
            ("temperature", is_fixed && params.temperature.take().is_some()),
            ("top_p", is_fixed && params.top_p.take().is_some()),
            ("top_k", (is_fixed || has_no_top_k) && params.top_k.take().is_some()),
            ("stop_sequences", has_no_stop && params.stop.take().is_some()),
        ];
        let names: Vec<_> = refused.iter().filter(|(_, is)| *is).map(|(name, _)| *name).collect();
        if !names.is_empty() {
            params.warn(model, &names.join(", "));
        }
        params
    }

    /// Applies new constraints, but remembers which of our added fields the server rejected.
    pub fn set_setup(&mut self, model: &Model, setup: &Setup) {
        *self = Self {
            limit_name: self.limit_name,
            asks_for_usage: self.asks_for_usage,
            asks_for_thinking: self.asks_for_thinking,
            asks_for_summary: self.asks_for_summary,
            drops_stale_thinking: self.drops_stale_thinking,
            renames_properties: self.renames_properties,
            sends_cache_key: self.sends_cache_key,
            sends_cache_mark: self.sends_cache_mark,
            ..Self::new(model, setup)
        };
    }

    /// Removes one field that `error` mentions. Returns false if it mentions none that was sent.
    pub fn adapt_fields(&mut self, error: &ApiError, model: &Model) -> bool {
        let names = |names: &[&str]| error.has_word(names);
        // `top_p` comes before `temperature`, for the models that take either but not both.
        let constraint = if names(&["top_k", "topk"]) && self.top_k.take().is_some() {
            "top_k"
        } else if names(&["top_p", "topp"]) && self.top_p.take().is_some() {
            "top_p"
        } else if names(&["temperature"]) && self.temperature.take().is_some() {
            "temperature"
        } else if names(&["stop", "stop_sequences", "stopsequences"]) && self.stop.take().is_some()
        {
            "stop_sequences"
        } else if names(&EFFORT_NAMES) && self.effort.take().is_some() {
            "effort"
        } else {
            let extras: [(&mut bool, &[&str]); 6] = [
                (&mut self.asks_for_usage, &["stream_options", "include_usage"]),
                (&mut self.sends_cache_key, &["prompt_cache_key"]),
                (&mut self.sends_cache_mark, &["cache_control", "cachepoint", "caching"]),
                (
                    &mut self.drops_stale_thinking,
                    &["block_binding", "binding", "beta", "anthropic_beta"],
                ),
                (&mut self.asks_for_summary, &["summary", "summaries", "reasoning"]),
                (
                    &mut self.asks_for_thinking,
                    &["include", "include_thoughts", "thinking", "thinkingconfig"],
                ),
            ];
            return extras
                .into_iter()
                .any(|(is_sent, spellings)| names(spellings) && std::mem::take(is_sent));
        };
        self.warn(model, constraint);
        true
    }

    fn warn(&mut self, model: &Model, names: &str) {
        let label = model.info.label();
        self.warnings.push(format!("{label} does not take {names}, so the request goes without."));
    }
}

/// Fable, and Sonnet and Opus from 5.5 on, cannot have thinking switched off. Asking for it changes
/// only whether it is shown, and these models write their notes between calls there.
fn always_thinks(id: &str) -> bool {
    claude_version(id).is_some_and(|(family, version)| {
        family == "fable" || (matches!(family, "sonnet" | "opus") && version >= (5, 5))
    })
}
