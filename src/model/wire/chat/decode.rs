//! Decodes a Chat Completions stream, allowing for the quirks of compatible servers.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::http::sse::Event;
use crate::model::failure::Failure;
use crate::model::reply_builder::{Block, BlockKind, ReplyBuilder};
use crate::model::wire::common::{CacheCounts, Function, parse, raw, text};
use crate::model::wire::format::{Decoder, Flow, StreamError};
use crate::protocol::{StopReason, Usage};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<TokenCounts>>,
    error: Option<Box<RawValue>>,
    /// vLLM sends an error as the chunk itself.
    object: Option<&'a RawValue>,
    system_fingerprint: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// From a server that does not stream.
    message: Option<Box<Delta<'a>>>,
    finish_reason: Option<String>,
    usage: Option<Box<TokenCounts>>,
    error: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    /// A string, or from Mistral a list of pieces.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Box<RawValue>>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct Piece {
    text: Option<String>,
    thinking: Option<Vec<Piece>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct TokenCounts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
    prompt_cache_hit_tokens: Option<u64>,
    cached_tokens: Option<u64>,
}

impl From<TokenCounts> for Usage {
    fn from(counts: TokenCounts) -> Self {
        let mut cache = counts.prompt_tokens_details.unwrap_or_default();
        cache.cached_tokens =
            cache.cached_tokens.or(counts.prompt_cache_hit_tokens).or(counts.cached_tokens);
        let prompt = counts.prompt_tokens.unwrap_or(0);
        // xAI and Google count reasoning in the total alone.
        let rest =
            counts.prompt_tokens.and(counts.total_tokens).map(|all| all.saturating_sub(prompt));
        cache.usage(prompt, counts.completion_tokens.max(rest).unwrap_or(0))
    }
}

pub struct StreamDecoder;

impl Decoder for StreamDecoder {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        if event.data.trim() == "[DONE]" {
            // Some servers never give a reason.
            if !builder.blocks.is_empty() {
                builder.stop.get_or_insert(StopReason::Stop);
            }
            return Ok(Flow::Done);
        }
        // A proxy's own events have a name and need not be JSON.
        if !matches!(&*event.name, "" | "message") && !event.data.trim_start().starts_with('{') {
            return Ok(Flow::More);
        }
        let chunk: Chunk = parse(&event.data)?;
        builder.is_ollama |= raw(&chunk.system_fingerprint) == r#""fp_ollama""#;
        let mut choice = chunk.choices.and_then(|choices| choices.into_iter().next());
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            builder.usage = (*counts).into();
        }
        if chunk.error.is_some() || raw(&chunk.object) == r#""error""# {
            return Err(StreamError::reported(&event.data));
        }
        let Some(choice) = choice else { return Ok(Flow::More) };
        if let Some(error) = choice.error {
            return Err(StreamError::reported(error.get()));
        }
        // Perplexity repeats the whole message beside each delta.
        let is_whole =
            choice.delta.is_none() && choice.message.is_some() && builder.blocks.is_empty();
        if let Some(delta) = choice.delta.or(choice.message.filter(|_| is_whole).map(|it| *it)) {
            let size = builder.size();
            add_delta(delta, builder)?;
            // Some servers send a finish reason after each call, so more content cancels an earlier
            // one.
            let grown = builder.size();
            builder.stop.take_if(|stop| *stop == StopReason::Stop && size != grown);
        }
        match text(&choice.finish_reason) {
            "" if !is_whole => {}
            "length" | "model_length" | "max_tokens" => builder.stop = Some(StopReason::Length),
            reason @ ("content_filter" | "sensitive") => {
                return Err(Failure::filtered(reason).into());
            }
            "model_context_window_exceeded" => return Err(Failure::window_full().into()),
            reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                return Err(Failure::aborted_by_server(reason).into());
            }
            _ => drop(builder.stop.get_or_insert(StopReason::Stop)),
        }
        Ok(Flow::More)
    }
}

fn add_delta(delta: Delta, builder: &mut ReplyBuilder) -> Result<(), Failure> {
    match text(&delta.reasoning_content) {
        "" => add_thinking("reasoning", text(&delta.reasoning), builder),
        thought => add_thinking("reasoning_content", thought, builder),
    }
    for detail in delta.reasoning_details.unwrap_or_default() {
        merge_detail(detail.get(), builder)?;
    }
    match raw(&delta.content) {
        "" => {}
        list if list.starts_with('[') => {
            for piece in parse::<Vec<Piece>>(list)? {
                for thought in piece.thinking.unwrap_or_default() {
                    add_thinking("content", text(&thought.text), builder);
                }
                builder.append_to(BlockKind::Text, text(&piece.text));
            }
        }
        string if string.starts_with('"') && !string.contains('\\') => {
            builder.append_to(BlockKind::Text, &string[1..string.len() - 1]);
        }
        string => builder.append_to(BlockKind::Text, &parse::<String>(string)?),
    }
    builder.append_to(BlockKind::Text, text(&delta.refusal));
    delta.tool_calls.into_iter().flatten().try_for_each(|call| add_call(call, builder))
}

fn add_thinking(field: &str, text: &str, builder: &mut ReplyBuilder) {
    if !text.is_empty() {
        let at = builder.latest(BlockKind::Thinking, None);
        builder.blocks[at].echo.get_or_insert_with(|| json!({ "field": field }));
        builder.append(at, text);
    }
}

/// OpenRouter streams each detail in fragments and wants it back whole.
fn merge_detail(json: &str, builder: &mut ReplyBuilder) -> Result<(), Failure> {
    let detail: Value = parse(json)?;
    let at = builder.latest(BlockKind::Thinking, None);
    let echo = builder.blocks[at].echo.get_or_insert_with(|| json!({ "field": "reasoning" }));
    let mut details = match echo["details"].take() {
        Value::Array(details) => details,
        _ => Vec::new(),
    };
    let continues = |last: &&mut Value| {
        let is_prose = detail["type"] == "reasoning.text" || detail["type"] == "reasoning.summary";
        let is_signed = last["signature"].as_str().is_some_and(|it| !it.is_empty());
        is_prose && !is_signed && last["type"] == detail["type"] && last["index"] == detail["index"]
    };
    match (details.last_mut().filter(continues), detail.as_object()) {
        (Some(last), Some(fields)) => {
            for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                match (key.as_str(), &mut last[key], value) {
                    ("text" | "summary", Value::String(all), Value::String(more)) => *all += more,
                    (_, field, _) => *field = value.clone(),
                }
            }
        }
        _ => details.push(detail),
    }
    echo["details"] = details.into();
    builder.count(json.len());
    Ok(())
}

fn add_call(delta: CallDelta, builder: &mut ReplyBuilder) -> Result<(), Failure> {
    let function = delta.function.unwrap_or_default();
    let (id, name) = (text(&delta.id), text(&function.name));
    let arguments: String = match raw(&function.arguments) {
        string if string.starts_with('"') => parse(string)?,
        other => other.into(),
    };
    let at = find_call(delta.index, id, &builder.blocks)
        .filter(|&at| !starts_another(&builder.blocks[at], id, name, &arguments))
        .unwrap_or_else(|| builder.open(BlockKind::Call, delta.index));
    builder.set_call_identity(at, id, name);
    if let Some(extra) = delta.extra_content {
        builder.blocks[at].echo = Some(parse(extra.get())?);
        builder.count(extra.get().len());
    }
    builder.append(at, &arguments);
    Ok(())
}

/// The call that a fragment may belong to. `index` can be absent or always 0, and ids can be
/// absent, shared between calls, or new on each fragment.
fn find_call(index: Option<i64>, id: &str, blocks: &[Block]) -> Option<usize> {
    let fits = |it: &Block| it.kind == BlockKind::Call && (index.is_none() || it.index == index);
    let by_id = blocks.iter().rposition(|it| fits(it) && !id.is_empty() && it.id == id);
    by_id.or_else(|| blocks.iter().rposition(fits))
}

fn starts_another(call: &Block, id: &str, name: &str, arguments: &str) -> bool {
    let is_whole = |json: &str| json.trim_end().ends_with('}') && parse::<IgnoredAny>(json).is_ok();
    !name.is_empty()
        && !call.name.is_empty()
        && ((!id.is_empty() && id != call.id)
            || name != call.name
            || (arguments.starts_with('{') && is_whole(&call.text)))
}
