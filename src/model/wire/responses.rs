//! OpenAI Responses, with nothing stored on the server.
//!
//! A thinking part's echo is the whole `reasoning` item, and a search part's the whole
//! `web_search_call`. Other parts keep their item's `id`, and text its `phase`.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::body::{RequestBody, without_nulls};
use super::common::{CacheCounts, PDF_NAME, data_url, parse, raw, text};
use super::format::{Decoder, Flow, RequestContext, StreamError, WireFormat};
use super::schema;
use crate::http::sse::Event;
use crate::model::failure::Failure;
use crate::model::reply_builder::{BlockKind, ReplyBuilder};
use crate::model::resolve::Model;
use crate::model::urls::join_path;
use crate::model::web_search::{describe_queries, describe_sources};
use crate::protocol::{Image, Item, Part, StopReason};

const MAX_CACHE_KEY: usize = 64;

pub struct Responses;

impl WireFormat for Responses {
    fn url(&self, _: &Model, base: Url) -> Url {
        join_path(base, "/responses")
    }

    fn start(&self, context: &RequestContext) -> RequestBody {
        let RequestContext { model, params, setup } = context;
        let wrap = |mut tool: Value| {
            tool["type"] = "function".into();
            // Strict mode would make every optional argument required.
            tool["strict"] = false.into();
            tool
        };
        let cache_key: String = setup.session_id.chars().take(MAX_CACHE_KEY).collect();
        let include = [
            params.asks_for_thinking.then_some("reasoning.encrypted_content"),
            params.searches.then_some("web_search_call.action.sources"),
        ];
        let include: Vec<_> = include.into_iter().flatten().collect();
        let reasoning = without_nulls(json!({
            "effort": params.effort_level(),
            "summary": params.asks_for_summary.then_some("auto"),
        }));
        let tools = schema::tools(context, "parameters", wrap);
        let head = json!({
            "model": model.wire_id,
            "stream": true,
            "store": false,
            "include": Some(include).filter(|names| !names.is_empty()),
            "reasoning": Some(reasoning).filter(|fields| *fields != json!({})),
            "prompt_cache_key": params.sends_cache_key.then_some(cache_key),
            "max_output_tokens": params.max_tokens,
            "temperature": params.temperature,
            "top_p": params.top_p,
            "tools": context.with_search(tools, json!({ "type": "web_search" })),
            "instructions": context.system(),
        });
        context.body(head, "input")
    }

    fn encode(&self, _: &RequestContext, item: Item, body: &mut RequestBody) {
        match item {
            Item::Prompt(prompt) => {
                let content = content(&prompt.content, &prompt.images);
                body.push("user", json!({ "type": "message", "role": "user", "content": content }));
            }
            Item::Reply(reply) => encode_reply(reply.parts, body),
            Item::Results(results) => {
                for result in results {
                    let output = match &result.images[..] {
                        [] => result.content.into(),
                        images => content(&result.content, images),
                    };
                    let item = json!({
                        "type": "function_call_output",
                        "call_id": result.call_id,
                        "output": output,
                    });
                    body.push("tool", item);
                }
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Self)
    }
}

fn content(text: &str, images: &[Image]) -> Value {
    let image = |it: &Image| match it.is_pdf() {
        true => json!({ "type": "input_file", "filename": PDF_NAME, "file_data": data_url(it) }),
        false => json!({ "type": "input_image", "image_url": data_url(it), "detail": "auto" }),
    };
    let text = json!({ "type": "input_text", "text": text });
    [text].into_iter().chain(images.iter().map(image)).collect()
}

/// The server rejects a reasoning item unless the item after it is also sent. It also rejects that
/// item's id if the reasoning is missing.
fn encode_reply(mut parts: Vec<Part>, body: &mut RequestBody) {
    while matches!(parts.last(), Some(Part::Thinking { .. })) {
        parts.pop();
    }
    let mut has_reasoning = false;
    for part in parts {
        let id = |echo: &Option<Value>| {
            echo.as_ref().and_then(|echo| echo.get("id").cloned()).filter(|_| has_reasoning)
        };
        let item = match part {
            // An item that is only an id refers to something that was never stored.
            Part::Thinking { echo: Some(item), .. }
                if item["encrypted_content"].is_string() || item["content"].get(0).is_some() =>
            {
                has_reasoning = true;
                item
            }
            Part::Thinking { .. } | Part::Search { echo: None, .. } => continue,
            Part::Search { echo: Some(mut item), .. } => {
                if !has_reasoning {
                    item["id"] = Value::Null;
                }
                item
            }
            Part::Text { text, echo } => {
                let phase = echo.as_ref().and_then(|echo| echo.get("phase"));
                let mut item = json!({ "type": "message", "role": "assistant", "phase": phase });
                if let Some(id) = id(&echo) {
                    item["id"] = id;
                    item["status"] = "completed".into();
                    item["content"] =
                        json!([{ "type": "output_text", "text": text, "annotations": [] }]);
                } else {
                    item["content"] = text.into();
                }
                item
            }
            Part::Call(call) => json!({
                "type": "function_call",
                "id": id(&call.echo),
                "call_id": call.id,
                "name": call.name,
                "arguments": Value::Object(call.args).to_string(),
            }),
        };
        body.push("assistant", item);
    }
}

#[derive(Deserialize)]
struct Chunk {
    #[serde(rename = "type")]
    kind: Option<String>,
    output_index: Option<i64>,
    delta: Option<Box<RawValue>>,
    item: Option<Value>,
    response: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Summary {
    output: Option<Vec<Value>>,
    usage: Option<TokenCounts>,
    error: Option<Box<RawValue>>,
    incomplete_details: Option<Value>,
}

#[derive(Deserialize)]
struct TokenCounts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<CacheCounts>,
}

/// Item ids cannot identify blocks, because some servers omit them or change them between events.
impl Decoder for Responses {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        if event.data.trim() == "[DONE]" {
            return Ok(Flow::Done);
        }
        let chunk: Chunk = parse(&event.data)?;
        let name = chunk.kind.as_deref().unwrap_or(&event.name);
        if name == "error" || chunk.error.is_some() {
            return Err(StreamError::reported(&event.data));
        }
        let index = chunk.output_index;
        let kind = match (name.strip_prefix("response.").unwrap_or(name), chunk.item) {
            ("output_text.delta" | "refusal.delta", _) => BlockKind::Text,
            ("reasoning_summary_text.delta" | "reasoning_text.delta", _) => BlockKind::Thinking,
            ("function_call_arguments.delta", _) => BlockKind::Call,
            ("reasoning_summary_part.added", _) => {
                let at = builder.latest(BlockKind::Thinking, index);
                if !builder.blocks[at].text.is_empty() {
                    builder.append(at, "\n\n");
                }
                return Ok(Flow::More);
            }
            ("output_item.added", Some(item)) => {
                if let Some(kind) = kind_of(&item) {
                    let at = builder.open(kind, index);
                    set_call_identity(&item, at, builder);
                }
                return Ok(Flow::More);
            }
            ("output_item.done", Some(item)) => {
                builder.count(event.data.len());
                finish_item(item, index, builder);
                return Ok(Flow::More);
            }
            (end @ ("completed" | "incomplete" | "failed"), _) => {
                let summary = parse(chunk.response.as_deref().map_or("{}", RawValue::get))?;
                return finish_reply(end, summary, builder).map(|()| Flow::Done);
            }
            _ => return Ok(Flow::More),
        };
        let delta = chunk.delta.map(|delta| parse(delta.get())).transpose()?;
        let at = builder.latest(kind, index);
        builder.append(at, text(&delta));
        Ok(Flow::More)
    }
}

/// Applies an item's final content, which overrides its deltas.
fn finish_item(item: Value, index: Option<i64>, builder: &mut ReplyBuilder) {
    let Some(kind) = kind_of(&item) else { return };
    // Only a finished block has an echo.
    let found = builder.blocks.iter().position(|it| it.is(kind, index) && it.echo.is_none());
    let at = found.unwrap_or_else(|| builder.open(kind, index));
    set_call_identity(&item, at, builder);
    let pieces = ["summary", "content"].into_iter().filter_map(|key| item[key].as_array());
    let pieces = pieces.flatten().filter_map(|it| it["text"].as_str().or(it["refusal"].as_str()));
    let whole: String = pieces.chain(item["arguments"].as_str()).collect();
    match whole.strip_prefix(&builder.blocks[at].text) {
        Some(rest) => builder.append(at, rest),
        None if kind == BlockKind::Thinking || whole.is_empty() => {}
        None => builder.blocks[at].text = whole,
    }
    if kind == BlockKind::Search {
        let action = &item["action"];
        let queries = action.get("queries").unwrap_or(&action["query"]);
        builder.blocks[at].text = describe_queries(queries) + &describe_sources(&action["sources"]);
    }
    builder.blocks[at].echo = match kind {
        BlockKind::Thinking | BlockKind::Search => Some(item),
        _ => Some(without_nulls(json!({ "id": item["id"], "phase": item["phase"] }))),
    };
}

fn finish_reply(
    how: &str,
    summary: Summary,
    builder: &mut ReplyBuilder,
) -> Result<(), StreamError> {
    if let Some(TokenCounts { input_tokens, output_tokens, input_tokens_details }) = summary.usage {
        let cache = input_tokens_details.unwrap_or_default();
        builder.usage = cache.usage(input_tokens.unwrap_or(0), output_tokens.unwrap_or(0));
    }
    if how == "failed" || summary.error.is_some() {
        return Err(StreamError::reported(raw(&summary.error)));
    }
    let was_streamed = !builder.blocks.is_empty();
    for item in summary.output.unwrap_or_default() {
        if !was_streamed {
            finish_item(item, None, builder);
        } else if item["encrypted_content"].is_string() {
            // Azure may give the encrypted reasoning only here.
            let mut echoes = builder.blocks.iter_mut().filter_map(|block| block.echo.as_mut());
            if let Some(echo) = echoes.find(|echo| echo["id"] == item["id"])
                && echo["encrypted_content"].is_null()
            {
                *echo = item;
            }
        }
    }
    let details = summary.incomplete_details.unwrap_or_default();
    builder.stop = Some(match (how, details["reason"].as_str()) {
        (_, Some(reason @ "content_filter")) => return Err(Failure::filtered(reason).into()),
        (_, Some("max_output_tokens" | "max_tokens")) => StopReason::Length,
        ("completed", _) => StopReason::Stop,
        (_, reason) => return Err(Failure::aborted_by_server(reason.unwrap_or(how)).into()),
    });
    Ok(())
}

fn kind_of(item: &Value) -> Option<BlockKind> {
    match item["type"].as_str()? {
        "message" => Some(BlockKind::Text),
        "reasoning" => Some(BlockKind::Thinking),
        "function_call" => Some(BlockKind::Call),
        "web_search_call" => Some(BlockKind::Search),
        _ => None,
    }
}

fn set_call_identity(item: &Value, at: usize, builder: &mut ReplyBuilder) {
    if let Some(name) = item["name"].as_str() {
        builder.set_call_identity(at, item["call_id"].as_str().unwrap_or_default(), name);
    }
}
