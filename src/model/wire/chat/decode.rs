//! Decodes a Chat Completions stream, allowing for the quirks of compatible servers.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::api_error::ApiError;
use crate::model::failure::Failure;
use crate::model::reply_builder::{BlockKind, ReplyBuilder};
use crate::model::wire::common::{CacheCounts, Str, parse, text};
use crate::model::wire::format::{Decoder, Flow, StreamError};
use crate::protocol::{StopReason, Usage};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<TokenCounts>,
    error: Option<&'a RawValue>,
    /// vLLM sends an error as the chunk itself.
    object: Option<Str<'a>>,
    system_fingerprint: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// From a server that does not stream.
    message: Option<Delta<'a>>,
    finish_reason: Option<Str<'a>>,
    usage: Option<TokenCounts>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    /// A string, or from Mistral a list of pieces.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<Str<'a>>,
    reasoning_content: Option<Str<'a>>,
    reasoning: Option<Str<'a>>,
    reasoning_details: Option<Vec<&'a RawValue>>,
    tool_calls: Option<Vec<CallDelta<'a>>>,
}

#[derive(Deserialize)]
struct Piece<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    thinking: Option<Vec<Piece<'a>>>,
}

#[derive(Deserialize)]
struct CallDelta<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Option<Str<'a>>,
    function: Option<Function<'a>>,
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Str<'a>>,
    /// A piece of JSON text, or from some servers the object itself.
    arguments: Option<&'a RawValue>,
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

/// Each `usize` is the index of a block in the reply builder.
#[derive(Default)]
pub struct StreamDecoder {
    text: Option<usize>,
    thinking: Option<usize>,
    /// Each with the `index` that the server gave it.
    calls: Vec<(Option<i64>, usize)>,
}

impl Decoder for StreamDecoder {
    fn event(
        &mut self,
        name: &str,
        data: &str,
        builder: &mut ReplyBuilder,
    ) -> Result<Flow, StreamError> {
        if data.trim() == "[DONE]" {
            // Some servers never give a reason.
            if !builder.blocks.is_empty() {
                builder.stop.get_or_insert(StopReason::Stop);
            }
            return Ok(Flow::Done);
        }
        // A proxy's own events have a name and need not be JSON.
        if !matches!(name, "" | "message") && !data.trim_start().starts_with('{') {
            return Ok(Flow::More);
        }
        let chunk: Chunk = parse(data)?;
        builder.is_ollama |=
            chunk.system_fingerprint.is_some_and(|it| it.get() == r#""fp_ollama""#);
        let mut choice = chunk.choices.and_then(|choices| choices.into_iter().next());
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            builder.usage = counts.into();
        }
        if chunk.error.is_some() || text(&chunk.object) == "error" {
            return Err(StreamError::Api(ApiError::from_text(data)));
        }
        let Some(choice) = choice else { return Ok(Flow::More) };
        if let Some(error) = choice.error {
            return Err(StreamError::Api(ApiError::from_text(error.get())));
        }
        // Perplexity repeats the whole message beside each delta.
        let is_whole =
            choice.delta.is_none() && choice.message.is_some() && builder.blocks.is_empty();
        if let Some(delta) = choice.delta.or(choice.message.filter(|_| is_whole)) {
            let size = builder.size();
            self.delta(delta, builder)?;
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

impl StreamDecoder {
    fn delta(&mut self, delta: Delta, builder: &mut ReplyBuilder) -> Result<(), Failure> {
        match text(&delta.reasoning_content) {
            "" => self.append_thinking("reasoning", text(&delta.reasoning), builder),
            thought => self.append_thinking("reasoning_content", thought, builder),
        }
        for detail in delta.reasoning_details.unwrap_or_default() {
            self.merge_detail(detail.get(), builder)?;
        }
        match delta.content.map(RawValue::get) {
            Some(list) if list.starts_with('[') => {
                for piece in parse::<Vec<Piece>>(list)? {
                    for thought in piece.thinking.unwrap_or_default() {
                        self.append_thinking("content", text(&thought.text), builder);
                    }
                    self.append_text(text(&piece.text), builder);
                }
            }
            Some(string) => self.append_text(&parse::<Str>(string)?.0, builder),
            None => {}
        }
        self.append_text(text(&delta.refusal), builder);
        delta
            .tool_calls
            .unwrap_or_default()
            .into_iter()
            .try_for_each(|call| self.call(call, builder))
    }

    fn append_text(&mut self, text: &str, builder: &mut ReplyBuilder) {
        if !text.is_empty() {
            let at = *self.text.get_or_insert_with(|| builder.open(BlockKind::Text));
            builder.append(at, text);
        }
    }

    fn append_thinking(&mut self, field: &str, text: &str, builder: &mut ReplyBuilder) {
        if !text.is_empty() {
            let at = *self.thinking.get_or_insert_with(|| builder.open(BlockKind::Thinking));
            builder.blocks[at].echo.get_or_insert_with(|| json!({ "field": field }));
            builder.append(at, text);
        }
    }

    /// OpenRouter streams each detail in fragments and wants it back whole.
    fn merge_detail(&mut self, json: &str, builder: &mut ReplyBuilder) -> Result<(), Failure> {
        let detail: Value = parse(json)?;
        let at = *self.thinking.get_or_insert_with(|| builder.open(BlockKind::Thinking));
        let echo = builder.blocks[at].echo.get_or_insert_with(|| json!({ "field": "reasoning" }));
        let mut details = match echo["details"].take() {
            Value::Array(details) => details,
            _ => Vec::new(),
        };
        let continues = |last: &&mut Value| {
            let is_prose =
                detail["type"] == "reasoning.text" || detail["type"] == "reasoning.summary";
            let is_signed = last["signature"].as_str().is_some_and(|it| !it.is_empty());
            is_prose
                && !is_signed
                && last["type"] == detail["type"]
                && last["index"] == detail["index"]
        };
        match (details.last_mut().filter(continues), detail.as_object()) {
            (Some(last), Some(fields)) => {
                for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                    match (key.as_str(), &mut last[key], value) {
                        ("text" | "summary", Value::String(all), Value::String(more)) => {
                            *all += more
                        }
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

    fn call(&mut self, delta: CallDelta, builder: &mut ReplyBuilder) -> Result<(), Failure> {
        let function = delta.function.unwrap_or_default();
        let (id, name) = (text(&delta.id), text(&function.name));
        let arguments = match function.arguments.map(RawValue::get) {
            Some(string) if string.starts_with('"') => parse::<Str>(string)?.0,
            other => other.unwrap_or_default().into(),
        };
        let at = self.find_call(delta.index, id, name, &arguments, builder).unwrap_or_else(|| {
            let at = builder.open_call(id, name);
            self.calls.push((delta.index, at));
            at
        });
        builder.set_call_identity(at, id, name);
        if let Some(extra) = delta.extra_content {
            builder.blocks[at].echo = Some(parse(extra.get())?);
            builder.count(extra.get().len());
        }
        builder.append(at, &arguments);
        Ok(())
    }

    /// The call that a fragment belongs to. `index` can be absent or always 0, and ids can be
    /// absent, shared between calls, or new on each fragment.
    fn find_call(
        &self,
        index: Option<i64>,
        id: &str,
        name: &str,
        arguments: &str,
        builder: &ReplyBuilder,
    ) -> Option<usize> {
        let at_index = self.calls.iter().rev().filter(|call| index.is_none() || call.0 == index);
        let mut places = at_index.map(|&(_, at)| at);
        let latest = places.clone().next()?;
        let at = places.find(|&at| !id.is_empty() && builder.blocks[at].id == id).unwrap_or(latest);
        let call = &builder.blocks[at];
        let is_whole = |json: &str| {
            json.trim_end().ends_with('}') && serde_json::from_str::<&RawValue>(json).is_ok()
        };
        let starts_another = !name.is_empty()
            && !call.name.is_empty()
            && ((!id.is_empty() && id != call.id)
                || name != call.name
                || (arguments.starts_with('{') && is_whole(&call.text)));
        (!starts_another).then_some(at)
    }
}
