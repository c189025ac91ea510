//! The optional fields of a request: the user's constraints and our own extras, less those that
//! the model is known or found to refuse.

use super::catalog::Flag;
use super::failure::Refusal;
use super::provider::AZURE;
use super::resolve::Model;
use super::wire::Api;
use crate::protocol::Constraints;

/// Messages must have a limit. A model's whole allowance would crowd the prompt out of the window.
const REQUIRED_LIMIT: u64 = 32_000;
/// For a server that refuses the limit above.
const MODEST_LIMIT: u64 = 4_096;

#[derive(Clone)]
pub struct Params {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u32>,
    pub stop: Option<Vec<String>>,
    pub max_tokens: Option<u64>,
    /// What Chat Completions calls `max_tokens` on this server.
    pub limit_name: &'static str,
    pub asks_for_usage: bool,
    pub asks_for_thinking: bool,
    pub names_cache: bool,
    pub marks_cache: bool,
    /// For the user, on each constraint that is not sent as given.
    pub warnings: Vec<String>,
}

impl Params {
    pub fn new(model: &Model, constraints: &Constraints) -> Self {
        let (api, id) = (model.api, model.info.id.as_str());
        let is_openai = model.is_at("openai") || model.is_at(AZURE);
        let is_claude = id.contains("claude");
        let has_new_limit_name =
            is_openai || ["groq", "xai", "cerebras"].iter().any(|it| model.is_at(it));
        let mut params = Self {
            temperature: constraints.temperature,
            top_p: constraints.top_p,
            top_k: constraints.top_k,
            stop: constraints.stop_sequences.clone().filter(|stop| !stop.is_empty()),
            max_tokens: constraints.max_tokens.map(u64::from),
            limit_name: if has_new_limit_name { "max_completion_tokens" } else { "max_tokens" },
            asks_for_usage: api == Api::Chat && model.info.provider != "mistral",
            asks_for_thinking: match api {
                // A model too new for the catalogue most likely reasons.
                Api::Responses => model.info.reasoning || model.row.is_none(),
                Api::Gemini => {
                    id.contains("gemini") && (model.info.reasoning || model.row.is_none())
                }
                _ => false,
            },
            names_cache: api == Api::Responses,
            marks_cache: match api {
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
        // Reasoning models of the GPT family sample in one fixed way, unless reasoning is off.
        let is_fixed =
            model.has(Flag::NoTemperature) || (api == Api::Responses && model.info.reasoning);
        let has_no_top_k = matches!(api, Api::Responses)
            || (api == Api::Converse && !is_claude)
            || (api == Api::Chat && (has_new_limit_name || model.is_at("mistral")));
        let has_no_stop = api == Api::Responses || (model.is_at("xai") && model.info.reasoning);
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
        params.fit_limit(model);
        params
    }

    fn fit_limit(&mut self, model: &Model) {
        let least = if model.api == Api::Responses { 16 } else { 1 };
        let most = model.row.map_or(u64::MAX, |row| row.max_tokens.max(least));
        let needs_limit = model.api == Api::Messages
            // Bedrock's default for Claude is far below what the model can write.
            || (model.api == Api::Converse && model.info.id.contains("claude"));
        match self.max_tokens {
            Some(asked) if !(least..=most).contains(&asked) => {
                let sent = asked.clamp(least, most);
                self.max_tokens = Some(sent);
                let label = model.info.label();
                self.warnings.push(format!(
                    "{label} does not take a max_tokens of {asked}, so {sent} is used."
                ));
            }
            None if needs_limit => self.max_tokens = Some(most.min(REQUIRED_LIMIT)),
            _ => {}
        }
    }

    /// Gives up one field that `refusal` names. False when it names none that was sent.
    pub fn concede(&mut self, refusal: &Refusal, model: &Model) -> bool {
        let names = |names: &[&str]| refusal.names(names);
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
        } else if self.max_tokens.is_some()
            && names(&[
                "max_tokens",
                "max_completion_tokens",
                "max_output_tokens",
                "maxoutputtokens",
                "maxtokens",
            ])
        {
            return self.concede_limit(names(&["max_completion_tokens"]), model);
        } else {
            let extras: [(&mut bool, &[&str]); 4] = [
                (&mut self.asks_for_usage, &["stream_options", "include_usage"]),
                (&mut self.names_cache, &["prompt_cache_key"]),
                (&mut self.marks_cache, &["cache_control", "cachepoint", "caching"]),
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

    fn concede_limit(&mut self, names_new_name: bool, model: &Model) -> bool {
        if model.api == Api::Chat && names_new_name && self.limit_name == "max_tokens" {
            self.limit_name = "max_completion_tokens";
        } else if model.api != Api::Messages {
            self.max_tokens = None;
            self.warn(model, "this max_tokens");
        } else if let Some(asked) = self.max_tokens.filter(|&asked| asked > MODEST_LIMIT) {
            self.max_tokens = Some(MODEST_LIMIT);
            let label = model.info.label();
            self.warnings.push(format!(
                "{label} does not take a max_tokens of {asked}, so {MODEST_LIMIT} is used."
            ));
        } else {
            return false;
        }
        true
    }

    fn warn(&mut self, model: &Model, names: &str) {
        let label = model.info.label();
        self.warnings.push(format!("{label} does not take {names}, so the request goes without."));
    }
}
