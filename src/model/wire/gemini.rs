//! Google's Gemini API, which Vertex AI serves too.
//!
//! A search part's echo is the whole part. Any other's is `{"signature": …}`, its
//! `thoughtSignature`.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::body::{RequestBody, without_nulls};
use super::common::{RESULT_IMAGES, parse, raw, text};
use super::format::{Decoder, Flow, RequestContext, StreamError, WireFormat};
use super::schema;
use crate::http::sse::Event;
use crate::model::failure::Failure;
use crate::model::provider::VERTEX;
use crate::model::reply_builder::{BlockKind, ReplyBuilder};
use crate::model::resolve::Model;
use crate::model::urls::{encode_segment, join_path};
use crate::model::web_search::{describe_queries, describe_sources};
use crate::protocol::{CallResult, Image, Item, Part, StopReason, Usage};

/// The placeholder signature that Google documents for calls that Gemini did not make.
pub const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Gemini;

impl WireFormat for Gemini {
    fn url(&self, model: &Model, base: Url) -> Url {
        let is_vertex = model.info.provider == VERTEX;
        let version = match base.path().split('/').any(|part| part.starts_with("v1")) {
            true => "",
            false if is_vertex => "/v1",
            false => "/v1beta",
        };
        let publisher = if is_vertex { "/publishers/google" } else { "" };
        let id = encode_segment(model.wire_id.trim_start_matches("models/"));
        let mut url =
            join_path(base, &format!("{version}{publisher}/models/{id}:streamGenerateContent"));
        url.query_pairs_mut().append_pair("alt", "sse");
        url
    }

    fn start(&self, context: &RequestContext) -> RequestBody {
        let params = context.params;
        let thinking = without_nulls(json!({
            "includeThoughts": params.asks_for_thinking.then_some(true),
            "thinkingLevel": params.effort_level().map(str::to_uppercase),
            "thinkingBudget": params.thinking_budget(),
        }));
        let config = without_nulls(json!({
            "maxOutputTokens": params.max_tokens,
            "temperature": params.temperature,
            "topP": params.top_p,
            "topK": params.top_k,
            "stopSequences": params.stop,
            "thinkingConfig": Some(thinking).filter(|fields| *fields != json!({})),
        }));
        // `parameters` would take only a subset of OpenAPI.
        let tools = schema::tools(context, "parametersJsonSchema", |tool| tool);
        let tools = tools.map(|tools| vec![json!({ "functionDeclarations": tools })]);
        // Without this, a request cannot have both the search and functions.
        let tool_config = json!({ "includeServerSideToolInvocations": true });
        let head = json!({
            "generationConfig": config,
            "tools": context.with_search(tools, json!({ "googleSearch": {} })),
            "toolConfig": params.searches.then_some(tool_config),
            "systemInstruction": context.system().map(|text| json!({ "parts": [{ "text": text }] })),
        });
        context.body(head, "contents")
    }

    fn encode(&self, context: &RequestContext, item: Item, body: &mut RequestBody) {
        // From Gemini 3 on, calls have ids and signatures, and results can hold images.
        let is_modern = context.model.is_modern_gemini();
        let mut push = |role, parts: Vec<Value>| {
            if !parts.is_empty() {
                body.push(role, json!({ "role": role, "parts": parts }));
            }
        };
        match item {
            Item::Prompt(prompt) => push("user", content(&prompt.content, &prompt.images)),
            Item::Reply(reply) => push("model", model_parts(reply.parts, is_modern)),
            Item::Results(results) => {
                push("user", results.iter().map(|result| response(result, is_modern)).collect());
                let images: Vec<_> = results.into_iter().flat_map(|result| result.images).collect();
                if !is_modern && !images.is_empty() {
                    push("user", content(RESULT_IMAGES, &images));
                }
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Self)
    }
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    [json!({ "text": text })].into_iter().chain(images.iter().map(image)).collect()
}

fn image(image: &Image) -> Value {
    json!({ "inlineData": { "mimeType": image.mime_type, "data": image.data } })
}

fn model_parts(parts: Vec<Part>, is_modern: bool) -> Vec<Value> {
    // Of calls made together, only the first is signed.
    let mut needs_signature = is_modern;
    let encode = |part| {
        let (mut encoded, echo) = match part {
            Part::Thinking { echo: None, .. } => return None,
            Part::Search { echo, .. } => return echo,
            Part::Thinking { text, echo } => (json!({ "text": text, "thought": true }), echo),
            Part::Text { text, echo } => (json!({ "text": text }), echo),
            Part::Call(call) => {
                let id = is_modern.then_some(call.id);
                let fields = json!({ "id": id, "name": call.name, "args": call.args });
                let stand_in = std::mem::take(&mut needs_signature)
                    .then(|| json!({ "signature": PLACEHOLDER_SIGNATURE }));
                (json!({ "functionCall": without_nulls(fields) }), call.echo.or(stand_in))
            }
        };
        if let Some(echo) = echo {
            encoded["thoughtSignature"] = echo["signature"].clone();
        }
        Some(encoded)
    };
    parts.into_iter().filter_map(encode).collect()
}

fn response(result: &CallResult, is_modern: bool) -> Value {
    let has_images = is_modern && !result.images.is_empty();
    let field = if result.is_error { "error" } else { "output" };
    let fields = json!({
        "id": is_modern.then_some(&result.call_id),
        "name": result.name,
        "response": { field: result.content },
        "parts": has_images.then(|| result.images.iter().map(image).collect::<Value>()),
    });
    json!({ "functionResponse": without_nulls(fields) })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk {
    candidates: Option<Vec<Candidate>>,
    usage_metadata: Option<TokenCounts>,
    prompt_feedback: Option<Feedback>,
    error: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    content: Option<Content>,
    finish_reason: Option<String>,
    grounding_metadata: Option<Value>,
}

#[derive(Deserialize)]
struct Content {
    parts: Option<Vec<Piece>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece {
    text: Option<String>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<FunctionCall>,
    /// This and the next are steps of a search that the server runs.
    tool_call: Option<Value>,
    tool_response: Option<Value>,
}

#[derive(Deserialize)]
struct FunctionCall {
    id: Option<String>,
    name: Option<String>,
    args: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TokenCounts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

impl Decoder for Gemini {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        let chunk: Chunk = parse(&event.data)?;
        if chunk.error.is_some() {
            return Err(StreamError::reported(&event.data));
        }
        // Vertex sends this with no counts until the end.
        if let Some(counts) = chunk.usage_metadata.filter(|counts| counts.prompt_token_count > 0) {
            let cached = counts.cached_content_token_count;
            builder.usage = Usage {
                input_tokens: counts.prompt_token_count.saturating_sub(cached),
                output_tokens: counts
                    .candidates_token_count
                    .saturating_add(counts.thoughts_token_count),
                cache_read_tokens: cached,
                ..Usage::default()
            };
        }
        if let Some(reason) = chunk.prompt_feedback.and_then(|feedback| feedback.block_reason) {
            return Err(Failure::filtered(&reason).into());
        }
        let Some(candidate) = chunk.candidates.into_iter().flatten().next() else {
            return Ok(Flow::More);
        };
        for piece in candidate.content.and_then(|content| content.parts).unwrap_or_default() {
            add(&piece, builder);
        }
        let grounding = candidate.grounding_metadata.unwrap_or_default();
        let sources = describe_sources(&grounding["groundingChunks"]);
        if !sources.is_empty() {
            builder.add_search(&sources, None);
        }
        match text(&candidate.finish_reason) {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            "STOP" => builder.stop = Some(StopReason::Stop),
            "MAX_TOKENS" | "CONTINUATION" => builder.stop = Some(StopReason::Length),
            // The model produced invalid output, and a retry may succeed.
            reason
                if reason == "OTHER"
                    || reason.contains("MALFORMED")
                    || reason.contains("TOOL_CALL") =>
            {
                return Err(Failure::aborted_by_server(reason).into());
            }
            reason => return Err(Failure::filtered(reason).into()),
        }
        Ok(Flow::More)
    }
}

fn add(piece: &Piece, builder: &mut ReplyBuilder) {
    let signature = text(&piece.thought_signature);
    if let Some(step) = piece.tool_call.as_ref().or(piece.tool_response.as_ref()) {
        let part = without_nulls(json!({
            "toolCall": piece.tool_call,
            "toolResponse": piece.tool_response,
            "thoughtSignature": Some(signature).filter(|it| !it.is_empty()),
        }));
        builder.add_search(&describe_queries(&step["args"]["queries"]), Some(part));
        return;
    }
    let (at, body) = match (&piece.function_call, text(&piece.text)) {
        (Some(call), _) => (builder.open_call(text(&call.id), text(&call.name)), raw(&call.args)),
        (None, "") if signature.is_empty() => return,
        (None, body) => {
            let kind =
                if piece.thought == Some(true) { BlockKind::Thinking } else { BlockKind::Text };
            // A block has room for one signature.
            let continues = builder.blocks.last().is_some_and(|last| {
                last.kind == kind && (last.echo.is_none() || signature.is_empty())
            });
            (if continues { builder.blocks.len() - 1 } else { builder.open(kind, None) }, body)
        }
    };
    builder.append(at, body);
    builder.append_echo(at, "signature", signature);
}
