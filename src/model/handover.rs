//! Fits a history to the model that is about to read it, whoever wrote it: tool names, call ids,
//! thinking and images. The same history always gives the same result, so caches survive a resume.

use std::collections::{HashMap, HashSet};

use super::catalog::Flag;
use super::failure::Refusal;
use super::resolve::Model;
use super::wire::Api;
use crate::protocol::{CallResult, Image, Item, Origin, Part, Prompt, Reply, ToolSpec};

const MAX_NAME: usize = 64;
/// The shortest limit of any API, OpenAI's for Chat Completions.
const MAX_ID: usize = 40;
/// Mistral takes ids of exactly this many letters and digits, and so does every other API.
pub const SHORT_ID: usize = 9;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// How many of a history's first items go without their images, or their thinking, because the
/// server refused those: a model may have no eyes, and a signature may no longer be valid.
#[derive(Clone, Copy, Default)]
pub struct LeftOut {
    images: usize,
    thinking: usize,
}

impl LeftOut {
    /// Leaves out what `refusal` names, if any was sent, and returns a warning.
    pub fn concede(&mut self, refusal: &Refusal, items: &[Item]) -> Option<&'static str> {
        let has_images = |item: &Item| match item {
            Item::Prompt(prompt) => !prompt.images.is_empty(),
            Item::Results(results) => results.iter().any(|result| !result.images.is_empty()),
            Item::Reply(_) => false,
        };
        let has_thinking = |item: &Item| matches!(item, Item::Reply(reply) if reply.parts.iter().any(|part| matches!(part, Part::Thinking { .. })));
        let widen = |count: &mut usize, has: fn(&Item) -> bool| {
            let was_sent = items.iter().skip(*count).any(has);
            if was_sent {
                // The first refusal may be of one bad item. A second means that all are refused.
                *count = if *count == 0 { items.len() } else { usize::MAX };
            }
            was_sent
        };
        let image_words = ["image", "images", "image_url", "multimodal", "vision"];
        let thinking_words = [
            "thinking",
            "reasoning",
            "reasoning_content",
            "reasoning_details",
            "signature",
            "encrypted",
        ];
        if refusal.names(&image_words) && widen(&mut self.images, has_images) {
            Some("refused an image, so the images so far are left out")
        } else if refusal.names(&thinking_words) && widen(&mut self.thinking, has_thinking) {
            Some("refused its earlier thinking, so that is left out")
        } else {
            None
        }
    }
}

pub struct Handover {
    left_out: LeftOut,
    /// How many items have been fitted.
    pub count: usize,
    origin: Origin,
    takes_images: bool,
    takes_gif: bool,
    takes_thinking: bool,
    needs_short_ids: bool,
    /// Messages and Converse refuse calls in a request that defines no tools.
    spells_out_calls: bool,
    used_ids: HashSet<String>,
    /// The ids that the last reply's calls were sent with.
    open_ids: HashMap<String, String>,
}

impl Handover {
    pub fn new(model: &Model, tools: &[ToolSpec], left_out: LeftOut) -> Self {
        Self {
            left_out,
            count: 0,
            origin: model.info.origin(),
            takes_images: model.info.takes_images,
            takes_gif: model.api != Api::Gemini,
            takes_thinking: !model.has(Flag::RefusesThinking),
            needs_short_ids: is_mistral(model),
            spells_out_calls: tools.is_empty()
                && matches!(model.api, Api::Messages | Api::Converse),
            used_ids: HashSet::new(),
            open_ids: HashMap::new(),
        }
    }

    /// `None` for a reply with nothing that the model would take.
    pub fn fit(&mut self, item: &Item) -> Option<Item> {
        self.count += 1;
        let mut item = item.clone();
        match &mut item {
            Item::Prompt(Prompt { content, images }) => self.fit_content(content, images),
            Item::Reply(reply) => {
                self.fit_reply(reply);
                if reply.parts.iter().all(|part| matches!(part, Part::Thinking { .. })) {
                    return None;
                }
            }
            Item::Results(results) => {
                for result in results.iter_mut() {
                    self.fit_content(&mut result.content, &mut result.images);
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

    fn fit_content(&self, text: &mut String, images: &mut Vec<Image>) {
        let takes_images = self.takes_images && self.count > self.left_out.images;
        images.retain(|Image { mime_type, .. }| {
            let is_known = IMAGE_TYPES.contains(&mime_type.as_str());
            let fits = takes_images && is_known && (self.takes_gif || mime_type != "image/gif");
            if !fits {
                *text += &format!("\n[An image was left out: this model cannot see {mime_type}.]");
            }
            fits
        });
        // Several APIs refuse blank text.
        if text.trim().is_empty() {
            *text = if images.is_empty() { "(empty)" } else { "(image)" }.into();
        }
    }

    fn fit_reply(&mut self, reply: &mut Reply) {
        let is_own = reply.origin == self.origin;
        self.open_ids.clear();
        reply.parts.retain_mut(|part| match part {
            Part::Thinking { .. } => {
                is_own && self.takes_thinking && self.count > self.left_out.thinking
            }
            Part::Text { text, echo } => {
                echo.take_if(|_| !is_own);
                // Gemini signs empty text too.
                !text.trim().is_empty() || echo.is_some()
            }
            Part::Call(call) if self.spells_out_calls => {
                let args = serde_json::Value::Object(std::mem::take(&mut call.args));
                *part =
                    Part::Text { text: format!("[Called {} with {args}]", call.name), echo: None };
                true
            }
            Part::Call(call) => {
                call.name = wire_name(&call.name);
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
