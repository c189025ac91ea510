//! The settings that requests to one model are built from, and how they are adjusted when the
//! server rejects a request.

use bytes::Bytes;

use crate::model::api::Api;
use crate::model::api_error::ApiError;
use crate::model::history_adapter::{HistoryAdapter, RefusedThinking};
use crate::model::images::Images;
use crate::model::names::wire_name;
use crate::model::params::Params;
use crate::model::resolve::Model;
use crate::model::setup::Setup;
use crate::model::wire::{self, RequestBody, RequestContext};
use crate::protocol::{History, ToolSpec};

#[derive(Clone)]
pub struct RequestPlan {
    pub model: Model,
    /// Without `refused_tools`.
    pub setup: Setup,
    pub params: Params,
    pub images: Images,
    thinking: RefusedThinking,
    refused_tools: Vec<ToolSpec>,
}

/// The part of a history that has been encoded so far. It is valid only for the plan that made it.
pub struct EncodedHistory {
    body: RequestBody,
    adapter: HistoryAdapter,
}

impl RequestPlan {
    pub fn new(model: Model, setup: Setup) -> Self {
        Self {
            params: Params::new(&model, &setup),
            images: Images::default(),
            thinking: RefusedThinking::default(),
            refused_tools: Vec::new(),
            model,
            setup,
        }
    }

    /// Keeps what is known of the server. A refused tool is tried again once its definition changes.
    pub fn set_setup(&mut self, setup: Setup) {
        if setup.constraints != self.setup.constraints || setup.web_search != self.setup.web_search
        {
            self.params.set_setup(&self.model, &setup);
        }
        self.setup = setup;
        self.remove_refused_tools();
    }

    /// Clears the state that refers to history items by index. Call this when the history is
    /// replaced.
    pub fn forget_history(&mut self) {
        (self.images, self.thinking) = Default::default();
    }

    pub fn context(&self) -> RequestContext<'_> {
        RequestContext { model: &self.model, params: &self.params, setup: &self.setup }
    }

    pub fn body(&self, history: &History, encoded: &mut Option<EncodedHistory>) -> Bytes {
        let context = self.context();
        let wire = wire::format_of(self.model.api);
        let encoded = encoded.get_or_insert_with(|| EncodedHistory {
            body: wire.start(&context),
            adapter: HistoryAdapter::new(self.thinking),
        });
        for item in &history.items()[encoded.adapter.count..] {
            if let Some(item) = encoded.adapter.adapt(item, &context, &self.images) {
                wire.encode(&context, item, &mut encoded.body);
            }
        }
        encoded.body.to_bytes(wire.cache_mark().filter(|_| self.params.sends_cache_mark))
    }

    /// A copy of this plan with one change that may fix `error`, or `None` if no change applies.
    /// The order of the checks matters because an error can match several. An error about a tool
    /// can quote any word of its schema, and "thinking" can mean a request field or a block of the
    /// history.
    pub fn adapted(&self, error: &ApiError, history: &History) -> Option<Self> {
        let mut next = self.clone();
        let is_bad = error.is_bad_request() && !error.is_overflow();
        let names_block = error.has_word(&["signature", "signatures", "block", "blocks", "item"]);
        let names_thinking = error.has_word(&["think", "thinking", "reasoning"]);
        let is_changed = (is_bad && (next.adapt_search(error) || next.adapt_tools(error)))
            || next.switch_to_responses(error)
            || next.params.adapt_limit(error, &self.model)
            || (is_bad && names_block && next.adapt_thinking(error, history))
            || (is_bad && next.params.adapt_fields(error, &self.model))
            || next.adapt_images(error)
            || (is_bad
                && (next.adapt_thinking(error, history)
                    || (names_thinking && next.params.drop_effort(&self.model))))
            || (error.is_wrong_api() && next.try_other_api());
        is_changed.then_some(next)
    }

    fn adapt_search(&mut self, error: &ApiError) -> bool {
        let names = [
            "web_search",
            "web search",
            "google_search",
            "googlesearch",
            "server_tool_use",
            "server_side_tool",
        ];
        let is_changed = error.contains_any(&names) && std::mem::take(&mut self.params.searches);
        if is_changed {
            self.warn("refused web search, so it is left out", error);
        }
        is_changed
    }

    fn adapt_tools(&mut self, error: &ApiError) -> bool {
        if error.contains_any(&["property key"]) && !self.params.renames_properties {
            self.params.renames_properties = true;
            return true;
        }
        let tools = &self.setup.tools;
        let by_name = || {
            let is_quoted = |tool: &&ToolSpec| {
                let name = wire_name(&tool.name).to_lowercase();
                ['\'', '"', '`']
                    .iter()
                    .any(|mark| error.contains_any(&[&format!("{mark}{name}{mark}")]))
            };
            // Groq uses the same wording for a tool call that does not match its schema.
            let is_about_schema =
                error.has_word(&["schema"]) && !error.contains_any(&["tool_use_failed"]);
            tools.iter().filter(|_| is_about_schema).find(is_quoted)
        };
        let by_number = error.tool_index().and_then(|at| tools.get(at));
        // A server that rejects every tool does not support tools. Fail instead of running with
        // none.
        let is_last_of_many = tools.len() == 1 && !self.refused_tools.is_empty();
        let Some(tool) = by_number.or_else(by_name).filter(|_| !is_last_of_many).cloned() else {
            return false;
        };
        self.warn(&format!("refused the tool {}, so it is left out", tool.name), error);
        self.refused_tools.push(tool);
        self.remove_refused_tools();
        true
    }

    fn remove_refused_tools(&mut self) {
        if !self.refused_tools.is_empty() {
            let taken = self.setup.tools.iter().filter(|tool| !self.refused_tools.contains(tool));
            self.setup.tools = taken.cloned().collect();
        }
    }

    fn adapt_images(&mut self, error: &ApiError) -> bool {
        self.images.adapt(error).map(|warning| self.warn(warning, error)).is_some()
    }

    fn adapt_thinking(&mut self, error: &ApiError, history: &History) -> bool {
        let is_changed = self.thinking.adapt(error, history.items());
        if is_changed {
            self.warn("refused its earlier thinking, so that is left out", error);
        }
        is_changed
    }

    /// Any server of Chat Completions may say that a model needs Responses.
    fn switch_to_responses(&mut self, error: &ApiError) -> bool {
        let is_told = self.model.api == Api::Chat
            && error.is_wrong_api()
            && error.contains_any(&["/responses", "responses api"]);
        if is_told {
            self.switch_api(Api::Responses);
        }
        is_told
    }

    fn try_other_api(&mut self) -> bool {
        let Some(api) = self.model.other_api else { return false };
        self.switch_api(api);
        true
    }

    pub fn switch_api(&mut self, api: Api) {
        self.model.other_api = None;
        self.model.set_api(api);
        self.params = Params::new(&self.model, &self.setup);
    }

    fn warn(&mut self, what: &str, error: &ApiError) {
        let (label, words) = (self.model.info.label(), &error.message);
        self.params.warnings.push(format!("{label} {what}: {words}"));
    }
}
