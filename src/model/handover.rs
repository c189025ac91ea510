//! Fits a history to the model that is about to read it, whoever wrote it: tool names, call ids,
//! thinking and images. The same history always gives the same result, so caches survive a resume.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::catalog::Flag;
use super::draft::think_tags;
use super::failure::Refusal;
use super::images::Images;
use super::resolve::Model;
use super::wire::{Api, Context, UNSIGNED, schema};
use crate::protocol::{CallResult, Image, Item, Origin, Part, Prompt, Reply, ToolSpec};

const MAX_NAME: usize = 64;
/// The shortest limit of any API, OpenAI's for Chat Completions.
const MAX_ID: usize = 40;
/// Mistral takes ids of exactly this many letters and digits, and so does every other API.
pub const SHORT_ID: usize = 9;
/// Where a call's echo has Gemini's signature when it comes over Chat Completions.
const CHAT_SIGNATURE: &str = "/google/thought_signature";

/// How many of a history's first items go without their thinking and its signatures, because the
/// server refused those. A signature may no longer be valid.
#[derive(Clone, Copy, Default)]
pub struct RefusedThinking(usize);

impl RefusedThinking {
    /// False unless `refusal` is about thinking, and some was sent.
    pub fn adapt(&mut self, refusal: &Refusal, items: &[Item]) -> bool {
        let is_named = refusal.names(&["thinking", "reasoning", "encrypted", "thought"])
            || refusal.says(&["reasoning_content", "reasoning_details", "signature"]);
        let has_thinking =
            |item: &Item| matches!(item, Item::Reply(reply) if reply.parts.iter().any(is_thinking));
        let is_changed = is_named && items.iter().skip(self.0).any(has_thinking);
        if is_changed {
            // The first refusal may be of one bad item. A second means that all are refused.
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
        Part::Text { echo, .. } => echo.as_ref().is_some_and(is_signed),
        Part::Call(call) => call.echo.as_ref().is_some_and(is_signed),
    }
}

fn remove_signature(echo: &mut Option<Value>) {
    echo.take_if(|echo| echo.get("signature").is_some());
    if let Some(signature) = echo.as_mut().and_then(|echo| echo.pointer_mut(CHAT_SIGNATURE)) {
        *signature = UNSIGNED.into();
    }
}

pub struct Handover {
    refused_thinking: RefusedThinking,
    /// How many items have been fitted, and how many images they had.
    pub count: usize,
    image_count: usize,
    /// The tools, if the request renames some of their arguments.
    renaming: Option<Arc<[ToolSpec]>>,
    origin: Origin,
    takes_thinking: bool,
    needs_short_ids: bool,
    /// Messages and Converse refuse calls in a request that defines no tools.
    spells_out_calls: bool,
    used_ids: HashSet<String>,
    /// The ids that the last reply's calls were sent with.
    open_ids: HashMap<String, String>,
}

impl Handover {
    pub fn new(context: &Context, refused_thinking: RefusedThinking) -> Self {
        let (model, tools) = (context.model, &context.setup.tools);
        Self {
            refused_thinking,
            count: 0,
            image_count: 0,
            renaming: context.params.renames_properties.then(|| tools.clone()),
            origin: model.info.origin(),
            takes_thinking: !model.has(Flag::RefusesThinking),
            needs_short_ids: is_mistral(model),
            spells_out_calls: tools.is_empty()
                && matches!(model.api, Api::Messages | Api::Converse),
            used_ids: HashSet::new(),
            open_ids: HashMap::new(),
        }
    }

    /// `None` for a reply with nothing that the model would take.
    pub fn fit(&mut self, item: &Item, prepared: &Images) -> Option<Item> {
        self.count += 1;
        let mut item = item.clone();
        match &mut item {
            Item::Prompt(Prompt { content, images }) => self.fit_content(content, images, prepared),
            Item::Reply(reply) => {
                self.fit_reply(reply);
                if reply.parts.iter().all(|part| matches!(part, Part::Thinking { .. })) {
                    return None;
                }
                think_tags::join(&mut reply.parts);
            }
            Item::Results(results) => {
                for result in results.iter_mut() {
                    self.fit_content(&mut result.content, &mut result.images, prepared);
                    result.name = wire_name(&result.name);
                    if let Some(id) = self.open_ids.remove(&result.call_id) {
                        result.call_id = id;
                    }
                }
                if self.spells_out_calls {
                    return Some(Item::Prompt(spell_out(std::mem::take(results))));
                }
            }
        }
        Some(item)
    }

    fn fit_content(&mut self, text: &mut String, images: &mut Vec<Image>, prepared: &Images) {
        for image in std::mem::take(images) {
            images.extend(prepared.fit(self.image_count, image, text));
            self.image_count += 1;
        }
        // Several APIs refuse blank text.
        if text.trim().is_empty() {
            *text = if images.is_empty() { "(empty)" } else { "(image)" }.into();
        }
    }

    fn fit_reply(&mut self, reply: &mut Reply) {
        let is_own = reply.origin == self.origin;
        let is_refused = self.count <= self.refused_thinking.0;
        self.open_ids.clear();
        reply.parts.retain_mut(|part| match part {
            Part::Thinking { .. } => is_own && self.takes_thinking && !is_refused,
            Part::Text { text, echo } => {
                echo.take_if(|_| !is_own);
                if is_refused {
                    remove_signature(echo);
                }
                // Gemini signs empty text too.
                !text.trim().is_empty() || echo.is_some()
            }
            Part::Call(call) if self.spells_out_calls => {
                let args = Value::Object(std::mem::take(&mut call.args));
                *part =
                    Part::Text { text: format!("[Called {} with {args}]", call.name), echo: None };
                true
            }
            Part::Call(call) => {
                if let Some(tools) = &self.renaming {
                    schema::use_wire_keys(call, tools);
                }
                call.name = wire_name(&call.name);
                if is_refused {
                    remove_signature(&mut call.echo);
                }
                if !is_own {
                    call.echo = None;
                    let id = self.wire_id(&call.id);
                    self.open_ids.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
                self.used_ids.insert(call.id.clone());
                true
            }
        });
    }

    fn wire_id(&self, id: &str) -> String {
        let fits = if self.needs_short_ids {
            id.len() == SHORT_ID && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else {
            id.len() <= MAX_ID && id.chars().all(is_name_char)
        };
        let mut fitted = if fits { id.into() } else { digest(id) };
        // Local servers number their calls from 0 in every reply.
        while self.used_ids.contains(&fitted) {
            fitted = digest(&format!("{fitted}{}", self.used_ids.len()));
        }
        fitted
    }
}

/// Mistral's models bring their rules to every server that runs them.
pub fn is_mistral(model: &Model) -> bool {
    let id = model.info.id.to_ascii_lowercase();
    model.info.provider == "mistral" || id.contains("stral") || id.contains("xtral")
}

/// A name that every API takes. Different names stay different.
pub fn wire_name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.len() <= MAX_NAME && name.chars().all(is_name_char) {
        return name.into();
    }
    let start = if starts_well { "" } else { "t_" };
    let cleaned = start.chars().chain(name.chars()).map(|c| if is_name_char(c) { c } else { '_' });
    format!("{}_{}", cleaned.take(MAX_NAME - SHORT_ID - 1).collect::<String>(), digest(name))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn digest(text: &str) -> String {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes());
    let digits = hash.as_ref().iter().filter_map(|byte| char::from_digit(u32::from(byte % 36), 36));
    digits.take(SHORT_ID).collect()
}

fn spell_out(results: Vec<CallResult>) -> Prompt {
    let mut prompt = Prompt::default();
    for result in results {
        let outcome = if result.is_error { "Error" } else { "Result" };
        prompt.content += &format!("[{outcome} of {}]\n{}\n", result.name, result.content);
        prompt.images.extend(result.images);
    }
    prompt
}
