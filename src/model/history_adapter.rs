//! Adapts a history to the model that will read it, which may not be the one that wrote it: tool
//! names, call ids, thinking and images. The result is deterministic, so prompt caches survive a
//! resume.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::api::Api;
use super::api_error::ApiError;
use super::catalog::Flag;
use super::images::Images;
use super::names::{SHORT_ID_LENGTH, digest, is_name_char, wire_name};
use super::reply_builder::think_tags;
use super::wire::{PLACEHOLDER_SIGNATURE, RequestContext, schema};
use crate::protocol::{CallId, CallResult, Image, Item, Part, Prompt, Reply};

/// The shortest limit of any API, OpenAI's for Chat Completions.
const MAX_ID: usize = 40;
/// The JSON pointer to Gemini's signature in a call's `echo`, when using Chat Completions.
const CHAT_SIGNATURE: &str = "/google/thought_signature";

/// The number of leading history items that are sent without thinking and signatures, because the
/// server rejected them. That happens when a signature is no longer valid.
#[derive(Clone, Copy, Default)]
pub struct RefusedThinking(usize);

impl RefusedThinking {
    /// Drops more thinking. Returns false if `error` is not about thinking, or none was sent.
    pub fn adapt(&mut self, error: &ApiError, items: &[Item]) -> bool {
        let is_named = error.has_word(&["thinking", "reasoning", "encrypted", "thought"])
            || error.contains_any(&["reasoning_content", "reasoning_details", "signature"]);
        let has_thinking =
            |item: &Item| matches!(item, Item::Reply(reply) if reply.parts.iter().any(is_thinking));
        let is_changed = is_named && items.iter().skip(self.0).any(has_thinking);
        if is_changed {
            // The first error may be about one bad item. After a second, stop sending thinking
            // altogether.
            self.0 = if self.0 == 0 { items.len() } else { usize::MAX };
        }
        is_changed
    }
}

/// Gemini keeps its thinking in a signature on the text or the call that follows.
fn is_thinking(part: &Part) -> bool {
    let is_signed = |echo: &Value| echo.get("signature").or(echo.pointer(CHAT_SIGNATURE)).is_some();
    match part {
        Part::Thinking { .. } => true,
        Part::Search { .. } => false,
        Part::Text { echo, .. } => echo.as_ref().is_some_and(is_signed),
        Part::Call(call) => call.echo.as_ref().is_some_and(is_signed),
    }
}

fn remove_signature(echo: &mut Option<Value>) {
    echo.take_if(|echo| echo.get("signature").is_some());
    if let Some(signature) = echo.as_mut().and_then(|echo| echo.pointer_mut(CHAT_SIGNATURE)) {
        *signature = PLACEHOLDER_SIGNATURE.into();
    }
}

#[derive(Default)]
pub struct HistoryAdapter {
    refused_thinking: RefusedThinking,
    /// How many items have been adapted, and how many images they had.
    pub count: usize,
    image_count: usize,
    used_ids: HashSet<CallId>,
    /// For the last reply's calls, maps each original id to the id that was sent.
    open_ids: HashMap<CallId, CallId>,
}

impl HistoryAdapter {
    pub fn new(refused_thinking: RefusedThinking) -> Self {
        Self { refused_thinking, ..Self::default() }
    }

    /// Returns `None` for a reply that has nothing left to send.
    pub fn adapt(
        &mut self,
        item: &Item,
        context: &RequestContext,
        prepared: &Images,
    ) -> Option<Item> {
        self.count += 1;
        let mut item = item.clone();
        match &mut item {
            Item::Prompt(Prompt { content, images, .. }) => {
                self.adapt_content(content, images, prepared)
            }
            Item::Reply(reply) => {
                self.adapt_reply(reply, context);
                if reply.parts.iter().all(|part| matches!(part, Part::Thinking { .. })) {
                    return None;
                }
                think_tags::join(&mut reply.parts);
            }
            Item::Results(results) => {
                for result in results.iter_mut() {
                    self.adapt_content(&mut result.content, &mut result.images, prepared);
                    result.name = wire_name(&result.name);
                    if let Some(id) = self.open_ids.remove(&result.call_id) {
                        result.call_id = id;
                    }
                }
                if sends_calls_as_text(context) {
                    return Some(Item::Prompt(results_as_text(std::mem::take(results))));
                }
            }
        }
        Some(item)
    }

    fn adapt_content(&mut self, text: &mut String, images: &mut Vec<Image>, prepared: &Images) {
        for image in std::mem::take(images) {
            images.extend(prepared.fit(self.image_count, image, text));
            self.image_count += 1;
        }
        // Several APIs refuse blank text.
        if text.trim().is_empty() {
            *text = if images.is_empty() { "(empty)" } else { "(image)" }.into();
        }
    }

    fn adapt_reply(&mut self, reply: &mut Reply, context: &RequestContext) {
        let RequestContext { model, params, setup } = context;
        let is_own = reply.origin == model.info.origin();
        let is_refused = self.count <= self.refused_thinking.0;
        self.open_ids.clear();
        reply.parts.retain_mut(|part| match part {
            Part::Thinking { .. } => is_own && !model.has(Flag::RefusesThinking) && !is_refused,
            Part::Text { text, echo } => {
                echo.take_if(|_| !is_own);
                if is_refused {
                    remove_signature(echo);
                }
                // Gemini signs empty text too.
                !text.trim().is_empty() || echo.is_some()
            }
            // A server refuses the blocks of a search in a request that does not offer one.
            Part::Search { echo, .. } if is_own && params.searches && !is_refused => echo.is_some(),
            Part::Search { text, .. } => {
                let has_text = !text.is_empty();
                *part = Part::Text { text: std::mem::take(text), echo: None };
                has_text
            }
            Part::Call(call) if sends_calls_as_text(context) => {
                let args = Value::Object(std::mem::take(&mut call.args));
                *part =
                    Part::Text { text: format!("[Called {} with {args}]", call.name), echo: None };
                true
            }
            Part::Call(call) => {
                if params.renames_properties {
                    schema::use_wire_keys(call, &setup.tools);
                }
                call.name = wire_name(&call.name);
                if is_refused {
                    remove_signature(&mut call.echo);
                }
                if !is_own {
                    call.echo = None;
                    let id = self.wire_id(&call.id, model.is_mistral());
                    self.open_ids.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
                self.used_ids.insert(call.id.clone());
                true
            }
        });
    }

    fn wire_id(&self, id: &CallId, needs_short_id: bool) -> CallId {
        let fits = if needs_short_id {
            id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else {
            id.len() <= MAX_ID && id.chars().all(is_name_char)
        };
        let mut fitted = if fits { id.clone() } else { digest(id).into() };
        // Local servers number their calls from 0 in every reply.
        while self.used_ids.contains(&fitted) {
            fitted = digest(&format!("{fitted}{}", self.used_ids.len())).into();
        }
        fitted
    }
}

/// Messages and Converse refuse calls in a request that defines no tools.
fn sends_calls_as_text(context: &RequestContext) -> bool {
    context.setup.tools.is_empty() && matches!(context.model.api, Api::Messages | Api::Converse)
}

fn results_as_text(results: Vec<CallResult>) -> Prompt {
    let mut prompt = Prompt::default();
    for result in results {
        let outcome = if result.is_error { "Error" } else { "Result" };
        prompt.content += &format!("[{outcome} of {}]\n{}\n", result.name, result.content);
        prompt.images.extend(result.images);
    }
    prompt
}
