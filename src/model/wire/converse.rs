//! Amazon Bedrock's ConverseStream. Its events come in binary frames, which `aws_event_stream`
//! parses.
//!
//! A thinking part's echo is `{"signature": …}`, or `{"redacted": …}` for a block with no text.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::body::{CacheMark, RequestBody, without_nulls};
use super::common::{RESULT_IMAGES, RESULTS_ACKNOWLEDGEMENT, parse, text};
use super::format::{Decoder, Flow, RequestContext, StreamError, WireFormat};
use super::messages::{BINDING_BETA, output_config, thinking};
use super::schema;
use crate::http::sse::Event;
use crate::model::api_error::ApiError;
use crate::model::failure::Failure;
use crate::model::names::digest;
use crate::model::reply_builder::{BlockKind, ReplyBuilder};
use crate::model::resolve::Model;
use crate::model::urls::{encode_segment, join_path};
use crate::protocol::{CallResult, Image, Item, Part, StopReason, Usage};

pub struct Converse;

impl WireFormat for Converse {
    fn url(&self, model: &Model, base: Url) -> Url {
        join_path(base, &format!("/model/{}/converse-stream", encode_segment(&model.wire_id)))
    }

    fn start(&self, context: &RequestContext) -> RequestBody {
        let params = context.params;
        let wrap = |mut tool: Value| {
            tool["inputSchema"] = json!({ "json": tool["inputSchema"].take() });
            json!({ "toolSpec": tool })
        };
        let mark = params.sends_cache_mark.then(|| json!({ "cachePoint": { "type": "default" } }));
        let system = context.system().map(|text| [json!({ "text": text })].into_iter().chain(mark));
        let for_model = without_nulls(model_fields(context));
        let head = json!({
            "inferenceConfig": without_nulls(json!({
                "maxTokens": params.max_tokens,
                "temperature": params.temperature,
                "topP": params.top_p,
                "stopSequences": params.stop,
            })),
            "additionalModelRequestFields": Some(for_model).filter(|fields| *fields != json!({})),
            "toolConfig": schema::tools(context, "inputSchema", wrap).map(|it| json!({ "tools": it })),
            "system": system.map(Value::from_iter),
        });
        context.body(head, "messages")
    }

    fn encode(&self, context: &RequestContext, item: Item, body: &mut RequestBody) {
        let id = &context.model.info.id;
        // Only these models accept a status or images in a tool result, or other blocks in its
        // message.
        let has_rich_results = id.contains("claude") || id.contains("amazon.nova");
        match item {
            Item::Prompt(prompt) => push_user(&prompt.content, &prompt.images, body),
            Item::Reply(reply) => {
                let blocks: Vec<_> = reply.parts.into_iter().map(assistant_block).collect();
                body.extend("assistant", &blocks);
            }
            Item::Results(results) => {
                let blocks: Vec<_> =
                    results.iter().map(|it| result(it, has_rich_results)).collect();
                if has_rich_results {
                    return body.extend("user", &blocks);
                }
                body.push("tool", json!({ "role": "user", "content": blocks }));
                let images: Vec<_> = results.into_iter().flat_map(|result| result.images).collect();
                if !images.is_empty() {
                    push_user(RESULT_IMAGES, &images, body);
                }
            }
        }
    }

    fn cache_mark(&self) -> Option<CacheMark> {
        Some(CacheMark { text: r#",{"cachePoint":{"type":"default"}}"#, ending: "]}" })
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Self)
    }
}

/// The fields that Bedrock passes on to the model, in the form that its maker defines.
fn model_fields(RequestContext { model, params, .. }: &RequestContext) -> Value {
    let id = &model.info.id;
    match params.effort_level().filter(|_| !id.contains("claude")) {
        Some(level) if id.contains("amazon.nova") => {
            json!({ "reasoningConfig": { "type": "enabled", "maxReasoningEffort": level } })
        }
        Some(level) if id.contains("gpt-") && !id.contains("gpt-oss") => {
            json!({ "reasoning": { "effort": level } })
        }
        Some(level) => json!({ "reasoning_effort": level }),
        None => {
            let needs_beta = params.asks_for_thinking && params.drops_stale_thinking;
            json!({
                "top_k": params.top_k,
                "thinking": thinking(params),
                "output_config": output_config(params),
                "anthropic_beta": needs_beta.then_some([BINDING_BETA]),
            })
        }
    }
}

/// Roles must alternate.
fn push_user(text: &str, images: &[Image], body: &mut RequestBody) {
    if body.role() == "tool" {
        body.extend("assistant", &[json!({ "text": RESULTS_ACKNOWLEDGEMENT })]);
    }
    body.extend("user", &content(text, images, &body.size().to_string()));
}

/// Documents need names that are unique in the request, so `place` must differ for each content.
fn content(text: &str, images: &[Image], place: &str) -> Vec<Value> {
    let block = |(at, image): (usize, &Image)| {
        let source = json!({ "bytes": image.data });
        if image.is_pdf() {
            let name = digest(&format!("{place} {at}"));
            return json!({ "document": { "format": "pdf", "name": name, "source": source } });
        }
        let format = image.mime_type.trim_start_matches("image/");
        json!({ "image": { "format": format, "source": source } })
    };
    [json!({ "text": text })].into_iter().chain(images.iter().enumerate().map(block)).collect()
}

fn result(result: &CallResult, is_rich: bool) -> Value {
    let fields = json!({
        "toolUseId": result.call_id,
        "status": (is_rich && result.is_error).then_some("error"),
        "content": content(&result.content, if is_rich { &result.images } else { &[] }, &result.call_id),
    });
    json!({ "toolResult": without_nulls(fields) })
}

fn assistant_block(part: Part) -> Value {
    match part {
        Part::Text { text, .. } | Part::Search { text, .. } => json!({ "text": text }),
        Part::Thinking { text, echo } => {
            let echo = echo.unwrap_or_default();
            let signed = without_nulls(json!({ "text": text, "signature": echo["signature"] }));
            match echo.get("redacted") {
                Some(data) => json!({ "reasoningContent": { "redactedContent": data } }),
                None => json!({ "reasoningContent": { "reasoningText": signed } }),
            }
        }
        Part::Call(call) => {
            json!({ "toolUse": { "toolUseId": call.id, "name": call.name, "input": call.args } })
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk {
    #[serde(default)]
    content_block_index: i64,
    start: Option<Fields>,
    delta: Option<Fields>,
    stop_reason: Option<String>,
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    text: Option<String>,
    tool_use: Option<ToolUse>,
    reasoning_content: Option<Reasoning>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolUse {
    tool_use_id: Option<String>,
    name: Option<String>,
    input: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reasoning {
    text: Option<String>,
    signature: Option<String>,
    redacted_content: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TokenCounts {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_write_input_tokens: u64,
}

impl Decoder for Converse {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        let Event { name, data } = event;
        if name.ends_with("Exception") {
            let mut error = ApiError::from_text(data);
            error.match_text += &format!(" {}", name.to_lowercase());
            return Err(StreamError::Api(error));
        }
        let chunk: Chunk = parse(data)?;
        if let Some(fields) = chunk.delta.or(chunk.start) {
            add(Some(chunk.content_block_index), fields, builder);
        }
        if let Some(counts) = chunk.usage {
            builder.usage = Usage {
                input_tokens: counts.input_tokens,
                output_tokens: counts.output_tokens,
                cache_read_tokens: counts.cache_read_input_tokens,
                cache_write_tokens: counts.cache_write_input_tokens,
                ..Usage::default()
            };
        }
        match text(&chunk.stop_reason) {
            "" => {}
            "max_tokens" => builder.stop = Some(StopReason::Length),
            "model_context_window_exceeded" => return Err(Failure::window_full().into()),
            reason @ ("content_filtered" | "guardrail_intervened" | "refusal") => {
                return Err(Failure::filtered(reason).into());
            }
            reason if reason.starts_with("malformed") => {
                return Err(Failure::aborted_by_server(reason).into());
            }
            _ => builder.stop = Some(StopReason::Stop),
        }
        Ok(if name == "metadata" && builder.stop.is_some() { Flow::Done } else { Flow::More })
    }
}

/// Only calls have a start event, so any event may open its block.
fn add(index: Option<i64>, fields: Fields, builder: &mut ReplyBuilder) {
    if let Some(call) = fields.tool_use {
        let at = builder.latest(BlockKind::Call, index);
        builder.set_call_identity(at, text(&call.tool_use_id), text(&call.name));
        builder.append(at, text(&call.input));
    } else if let Some(reasoning) = fields.reasoning_content {
        let at = builder.latest(BlockKind::Thinking, index);
        builder.append(at, text(&reasoning.text));
        builder.append_echo(at, "signature", text(&reasoning.signature));
        builder.append_echo(at, "redacted", text(&reasoning.redacted_content));
    } else if let Some(body) = fields.text {
        let at = builder.latest(BlockKind::Text, index);
        builder.append(at, &body);
    }
}
