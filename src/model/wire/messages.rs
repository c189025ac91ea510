//! Anthropic Messages.
//!
//! A thinking part's echo is `{"signature": …}`, or `{"redacted": …}` for a block with no text.
//! A search part's echo is its whole block.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::body::{CacheMark, RequestBody, without_nulls};
use super::common::{parse, text};
use super::format::{Decoder, Flow, RequestContext, StreamError, WireFormat};
use super::schema;
use crate::http::sse::Event;
use crate::model::failure::Failure;
use crate::model::params::Params;
use crate::model::reply_builder::{Block, BlockKind, ReplyBuilder};
use crate::model::resolve::Model;
use crate::model::urls::join_path;
use crate::model::web_search::{describe_queries, describe_sources};
use crate::protocol::{Image, Item, Part, StopReason, Usage};

/// The beta that `block_binding` needs.
pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub struct Messages;

impl WireFormat for Messages {
    fn url(&self, _: &Model, base: Url) -> Url {
        let has_version = base.path().trim_end_matches('/').ends_with("/v1");
        join_path(base, if has_version { "/messages" } else { "/v1/messages" })
    }

    fn start(&self, context: &RequestContext) -> RequestBody {
        let RequestContext { model, params, .. } = context;
        // This mark covers the tools too, and lets a new session start from the cache.
        let mark = params.sends_cache_mark.then(|| json!({ "type": "ephemeral" }));
        let system = context.system().map(|text| {
            [without_nulls(json!({ "type": "text", "text": text, "cache_control": mark }))]
        });
        let search = json!({ "type": "web_search_20250305", "name": "web_search" });
        let head = json!({
            "model": model.wire_id,
            "stream": true,
            "max_tokens": params.max_tokens,
            "thinking": thinking(params),
            "output_config": output_config(params),
            "temperature": params.temperature,
            "top_p": params.top_p,
            "top_k": params.top_k,
            "stop_sequences": params.stop,
            "tools": context.with_search(schema::tools(context, "input_schema", |tool| tool), search),
            "system": system,
        });
        context.body(head, "messages")
    }

    fn encode(&self, context: &RequestContext, item: Item, body: &mut RequestBody) {
        let (role, blocks) = match item {
            Item::Prompt(prompt) => ("user", content(&prompt.content, &prompt.images)),
            Item::Reply(reply) => {
                let block = |part| assistant_block(context.model, part);
                ("assistant", reply.parts.into_iter().filter_map(block).collect())
            }
            Item::Results(results) => {
                let (mut blocks, mut loose) = (Vec::new(), Vec::new());
                for mut result in results {
                    // An error holds only text.
                    if result.is_error {
                        loose.append(&mut result.images);
                    }
                    blocks.push(without_nulls(json!({
                        "type": "tool_result",
                        "tool_use_id": result.call_id,
                        "is_error": result.is_error.then_some(true),
                        "content": content(&result.content, &result.images),
                    })));
                }
                blocks.extend(loose.iter().map(image));
                ("user", blocks)
            }
        };
        body.extend(role, &blocks);
    }

    fn cache_mark(&self) -> Option<CacheMark> {
        Some(CacheMark::FIELD)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<StreamDecoder>::default()
    }
}

/// The request's `thinking`, which Bedrock takes in the same form.
pub fn thinking(params: &Params) -> Option<Value> {
    if let Some(budget) = params.thinking_budget() {
        return Some(json!({ "type": "enabled", "budget_tokens": budget }));
    }
    let binding = (params.asks_for_thinking && params.drops_stale_thinking)
        .then(|| json!({ "prefix_mismatch_behavior": "drop_block" }));
    let fields = json!({ "type": "adaptive", "display": "summarized", "block_binding": binding });
    (params.asks_for_thinking || params.effort_level().is_some()).then(|| without_nulls(fields))
}

/// The request's `output_config`, which Bedrock takes in the same form.
pub fn output_config(params: &Params) -> Option<Value> {
    params.effort_level().map(|level| json!({ "effort": level }))
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    [json!({ "type": "text", "text": text })].into_iter().chain(images.iter().map(image)).collect()
}

fn image(image: &Image) -> Value {
    let source = json!({ "type": "base64", "media_type": image.mime_type, "data": image.data });
    json!({ "type": if image.is_pdf() { "document" } else { "image" }, "source": source })
}

fn assistant_block(model: &Model, part: Part) -> Option<Value> {
    Some(match part {
        Part::Text { text, .. } => json!({ "type": "text", "text": text }),
        Part::Thinking { text, echo } => {
            let echo = echo.unwrap_or_default();
            match (echo["redacted"].as_str(), echo["signature"].as_str()) {
                (Some(data), _) => json!({ "type": "redacted_thinking", "data": data }),
                // Other servers do not sign, and still want their thinking back.
                (_, None) if model.is_hosted_by("anthropic") => return None,
                (_, signature) => json!({
                    "type": "thinking",
                    "thinking": text,
                    "signature": signature.unwrap_or_default(),
                }),
            }
        }
        Part::Search { echo, .. } => echo?,
        Part::Call(call) => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.args })
        }
    })
}

#[derive(Deserialize)]
struct Chunk {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    index: i64,
    delta: Option<Fields>,
    content_block: Option<Fields>,
    message: Option<Box<RawValue>>,
    usage: Option<TokenCounts>,
    error: Option<Box<RawValue>>,
}

/// The fields of a `content_block_start` event or of any delta.
#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Box<RawValue>>,
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
struct TokenCounts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

impl TokenCounts {
    /// Later counts replace only the fields that they have.
    fn update(self, usage: &mut Usage) {
        for (count, field) in [
            (self.input_tokens, &mut usage.input_tokens),
            (self.output_tokens, &mut usage.output_tokens),
            (self.cache_read_input_tokens, &mut usage.cache_read_tokens),
            (self.cache_creation_input_tokens, &mut usage.cache_write_tokens),
        ] {
            *field = count.unwrap_or(*field);
        }
    }
}

#[derive(Default)]
struct StreamDecoder {
    /// Arguments sent in a call's start event, by block index. Used only if no deltas follow.
    inputs: Vec<(usize, String)>,
    stop: Option<StopReason>,
    /// The open block may send only pings for a long time, as hidden thinking and long arguments
    /// do.
    may_be_silent: bool,
}

impl Decoder for StreamDecoder {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        let chunk: Chunk = parse(&event.data)?;
        let name = chunk.kind.as_deref().unwrap_or(&event.name);
        if name == "error" || chunk.error.is_some() {
            return Err(StreamError::reported(&event.data));
        }
        if let Some(counts) = chunk.usage {
            counts.update(&mut builder.usage);
        }
        let index = Some(chunk.index);
        match (name, chunk.content_block.or(chunk.delta)) {
            ("message_start", _) => {
                if let Some(message) = chunk.message
                    && let Some(counts) = parse::<Start>(message.get())?.usage
                {
                    counts.update(&mut builder.usage);
                }
            }
            ("content_block_start", Some(block))
                if matches!(text(&block.kind), "server_tool_use" | "web_search_tool_result") =>
            {
                let block = parse::<Value>(&event.data)?["content_block"].take();
                let at = builder.add_search("", Some(block));
                builder.blocks[at].index = index;
                self.may_be_silent = true;
            }
            ("content_block_start", Some(block)) => self.start(index, &block, builder),
            ("content_block_stop", _) => self.may_be_silent = false,
            ("ping", _) => return Ok(self.ping()),
            ("content_block_delta", Some(delta)) => {
                if let Some(at) = builder.blocks.iter().rposition(|block| block.index == index) {
                    add(at, &delta, builder);
                }
            }
            ("message_delta", Some(Fields { stop_reason: Some(reason), .. })) => {
                self.stop = Some(match reason.as_str() {
                    "max_tokens" => StopReason::Length,
                    // With no calls, this tells the client to ask for the rest of the reply.
                    "pause_turn" => StopReason::ToolUse,
                    "model_context_window_exceeded" => return Err(Failure::window_full().into()),
                    reason @ ("refusal" | "sensitive") => {
                        return Err(Failure::filtered(reason).into());
                    }
                    reason @ "schema_enforcement_failed" => {
                        return Err(Failure::aborted_by_server(reason).into());
                    }
                    _ => StopReason::Stop,
                });
            }
            ("message_stop", _) => {
                for (at, input) in self.inputs.drain(..) {
                    if builder.blocks[at].text.is_empty() {
                        builder.blocks[at].text = input;
                    }
                }
                let searches = builder.blocks.iter_mut().filter(|it| it.kind == BlockKind::Search);
                searches.for_each(finish_search);
                builder.stop = self.stop;
                return Ok(Flow::Done);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn ping(&self) -> Flow {
        if self.may_be_silent { Flow::Working } else { Flow::More }
    }
}

impl StreamDecoder {
    fn start(&mut self, index: Option<i64>, block: &Fields, builder: &mut ReplyBuilder) {
        let kind = match text(&block.kind) {
            "text" => BlockKind::Text,
            "thinking" | "redacted_thinking" => BlockKind::Thinking,
            "tool_use" => BlockKind::Call,
            _ => return,
        };
        let at = builder.open(kind, index);
        if kind == BlockKind::Call {
            builder.set_call_identity(at, text(&block.id), text(&block.name));
        }
        self.may_be_silent = kind != BlockKind::Text;
        if let Some(input) = block.input.as_deref().map(RawValue::get).filter(|it| *it != "{}") {
            builder.count(input.len());
            self.inputs.push((at, input.into()));
        }
        add(at, block, builder);
    }
}

/// Moves the input that was streamed as the block's text into its echo, and describes the search.
fn finish_search(block: &mut Block) {
    let Some(echo) = &mut block.echo else { return };
    if let Ok(input) = serde_json::from_str::<Value>(&block.text) {
        echo["input"] = input;
    }
    let echo = &*echo;
    block.text = describe_queries(&echo["input"]["query"]) + &describe_sources(&echo["content"]);
}

fn add(at: usize, fields: &Fields, builder: &mut ReplyBuilder) {
    for piece in [&fields.text, &fields.thinking, &fields.partial_json] {
        builder.append(at, text(piece));
    }
    builder.append_echo(at, "signature", text(&fields.signature));
    builder.append_echo(at, "redacted", text(&fields.data));
}
