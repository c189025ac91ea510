//! How requests to one model are written, and how that changes when its server refuses one.

use bytes::Bytes;

use super::Setup;
use crate::model::failure::Refusal;
use crate::model::handover::{Handover, RefusedThinking, wire_name};
use crate::model::images::Images;
use crate::model::params::Params;
use crate::model::resolve::Model;
use crate::model::wire::{Api, Context, Turns};
use crate::protocol::{History, ToolSpec};

#[derive(Clone)]
pub struct Plan {
    pub model: Model,
    /// Without `refused_tools`.
    pub setup: Setup,
    pub params: Params,
    pub images: Images,
    thinking: RefusedThinking,
    refused_tools: Vec<ToolSpec>,
}

/// A history as far as it has been written under one plan.
pub struct Encoded {
    turns: Turns,
    handover: Handover,
}

impl Plan {
    pub fn new(model: Model, setup: Setup) -> Self {
        Self {
            params: Params::new(&model, &setup.constraints),
            images: Images::default(),
            thinking: RefusedThinking::default(),
            refused_tools: Vec::new(),
            model,
            setup,
        }
    }

    /// Keeps what is known of the server. A refused tool is tried again once its definition changes.
    pub fn set_setup(&mut self, setup: Setup) {
        if setup.constraints != self.setup.constraints {
            self.params.set_constraints(&self.model, &setup.constraints);
        }
        self.setup = setup;
        self.remove_refused_tools();
    }

    /// Forgets what refers to the items of a history, when that has been replaced.
    pub fn forget_history(&mut self) {
        (self.images, self.thinking) = Default::default();
    }

    pub fn context(&self) -> Context<'_> {
        Context { model: &self.model, params: &self.params, setup: &self.setup }
    }

    pub fn body(&self, history: &History, encoded: &mut Option<Encoded>) -> Bytes {
        let context = self.context();
        let wire = self.model.api.wire();
        let encoded = encoded.get_or_insert_with(|| Encoded {
            turns: wire.start(&context),
            handover: Handover::new(&context, self.thinking),
        });
        for item in &history.items()[encoded.handover.count..] {
            if let Some(item) = encoded.handover.fit(item, &self.images) {
                wire.encode(&context, item, &mut encoded.turns);
            }
        }
        encoded.turns.to_bytes(wire.cache_mark().filter(|_| self.params.marks_cache))
    }

    /// This plan with one change that may answer `refusal`, or `None` if there is none to make.
    /// The order matters where a refusal's words fit two changes: one about a tool can quote any
    /// word of its schema, and both our own fields and the history have thinking.
    pub fn adapted(&self, refusal: &Refusal, history: &History) -> Option<Self> {
        let mut next = self.clone();
        let is_bad = refusal.is_bad_request() && !refusal.is_overflow();
        let names_block = refusal.names(&["signature", "signatures", "block", "blocks", "item"]);
        let is_changed = (is_bad && next.adapt_tools(refusal))
            || next.follow_to_responses(refusal)
            || next.params.adapt_limit(refusal, &self.model)
            || (is_bad && names_block && next.adapt_thinking(refusal, history))
            || (is_bad && next.params.adapt_fields(refusal, &self.model))
            || next.adapt_images(refusal)
            || (is_bad && next.adapt_thinking(refusal, history))
            || (refusal.is_wrong_api() && next.try_other_api());
        is_changed.then_some(next)
    }

    fn adapt_tools(&mut self, refusal: &Refusal) -> bool {
        if refusal.says(&["property key"]) && !self.params.renames_properties {
            self.params.renames_properties = true;
            return true;
        }
        let tools = &self.setup.tools;
        let by_name = || {
            let is_quoted = |tool: &&ToolSpec| {
                let name = wire_name(&tool.name).to_lowercase();
                ['\'', '"', '`'].iter().any(|mark| refusal.says(&[&format!("{mark}{name}{mark}")]))
            };
            // Groq words a call that misses its schema in the same way.
            let is_about_schema = refusal.names(&["schema"]) && !refusal.says(&["tool_use_failed"]);
            tools.iter().filter(|_| is_about_schema).find(is_quoted)
        };
        let by_number = refusal.tool_number().and_then(|at| tools.get(at));
        // A server that refuses every tool in turn takes none, and no agent can work on it.
        let is_last_of_many = tools.len() == 1 && !self.refused_tools.is_empty();
        let Some(tool) = by_number.or_else(by_name).filter(|_| !is_last_of_many).cloned() else {
            return false;
        };
        self.warn(&format!("refused the tool {}, so it is left out", tool.name), refusal);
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

    fn adapt_images(&mut self, refusal: &Refusal) -> bool {
        self.images.adapt(refusal).map(|warning| self.warn(warning, refusal)).is_some()
    }

    fn adapt_thinking(&mut self, refusal: &Refusal, history: &History) -> bool {
        let is_changed = self.thinking.adapt(refusal, history.items());
        if is_changed {
            self.warn("refused its earlier thinking, so that is left out", refusal);
        }
        is_changed
    }

    /// Any server of Chat Completions may say that a model needs Responses.
    fn follow_to_responses(&mut self, refusal: &Refusal) -> bool {
        let is_told = self.model.api == Api::Chat
            && refusal.is_wrong_api()
            && refusal.says(&["/responses", "responses api"]);
        if is_told {
            self.model.other_api = Some(Api::Responses);
        }
        is_told && self.try_other_api()
    }

    fn try_other_api(&mut self) -> bool {
        self.model.switch_api();
        let has_switched = self.model.other_api.take().is_some();
        if has_switched {
            self.params = Params::new(&self.model, &self.setup.constraints);
        }
        has_switched
    }

    fn warn(&mut self, what: &str, refusal: &Refusal) {
        let (label, words) = (self.model.info.label(), &refusal.words);
        self.params.warnings.push(format!("{label} {what}: {words}"));
    }
}
