//! OpenAI Chat Completions, as OpenAI and the many compatible servers speak it.
//!
//! A thinking part's echo is `{"field": …}`, naming where it came, with OpenRouter's `details`.
//! A call's echo is its `extra_content`, where Google puts a signature.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::turns::without_nulls;
use super::{
    CacheMark, Context, Decoder, Flow, Halt, Str, Turns, Wire, data_url, join, parse, schema, text,
};
use crate::model::catalog::Flag;
use crate::model::draft::{Draft, Kind};
use crate::model::failure::{Failure, Refusal};
use crate::model::handover::is_mistral;
use crate::model::resolve::Model;
use crate::protocol::{Image, Item, Part, Reply, StopReason, Usage};

pub struct Chat;

impl Wire for Chat {
    fn url(&self, _: &Model, base: Url) -> Url {
        join(base, "/chat/completions")
    }

    fn start(&self, context: &Context) -> Turns {
        let Context { model, params, .. } = context;
        let wrap = |function| json!({ "type": "function", "function": function });
        let head = json!({
            "model": model.wire_id,
            "stream": true,
            "stream_options": params.asks_for_usage.then(|| json!({ "include_usage": true })),
            params.limit_name: params.max_tokens,
            "temperature": params.temperature,
            "top_p": params.top_p,
            "top_k": params.top_k,
            "stop": params.stop,
            "tools": schema::tools(context, "parameters", wrap),
        });
        let mut turns = Turns::new(head, "messages");
        if let Some(system) = context.system() {
            let mut content = content(context, system, &[]);
            if params.marks_cache {
                content[0]["cache_control"] = json!({ "type": "ephemeral" });
            }
            turns.push("system", json!({ "role": "system", "content": content }));
        }
        turns
    }

    fn encode(&self, context: &Context, item: Item, turns: &mut Turns) {
        match item {
            Item::Prompt(prompt) => push_user(context, &prompt.content, &prompt.images, turns),
            Item::Reply(reply) => turns.push_whole("assistant", &assistant(context.model, &reply)),
            Item::Results(results) => {
                let mut images = Vec::new();
                for result in results {
                    let content = content(context, &result.content, &[]);
                    let message = json!({ "role": "tool", "tool_call_id": result.call_id, "content": content });
                    turns.push("tool", message);
                    images.extend(result.images);
                }
                // A tool message holds only text.
                if !images.is_empty() {
                    push_user(context, super::RESULT_IMAGES, &images, turns);
                }
            }
        }
    }

    fn cache_mark(&self) -> Option<CacheMark> {
        Some(CacheMark::FIELD)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Reader>::default()
    }
}

fn push_user(context: &Context, text: &str, images: &[Image], turns: &mut Turns) {
    // Mistral's models refuse a user message right after a tool's.
    if turns.role() == "tool" && is_mistral(context.model) {
        turns.push("assistant", json!({ "role": "assistant", "content": super::RESULTS_SEEN }));
    }
    turns.push("user", json!({ "role": "user", "content": content(context, text, images) }));
}

/// A plain string where that will do, since some servers take nothing else.
fn content(context: &Context, text: &str, images: &[Image]) -> Value {
    if images.is_empty() && !context.params.marks_cache {
        return text.into();
    }
    let image = |image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } });
    [json!({ "type": "text", "text": text })].into_iter().chain(images.iter().map(image)).collect()
}

fn assistant(model: &Model, reply: &Reply) -> Value {
    let text = reply.text();
    let has_text = !text.is_empty() || model.info.provider == "cloudflare-workers-ai";
    let mut message = json!({ "role": "assistant", "content": has_text.then_some(&text) });
    if model.has(Flag::NeedsThinking) || model.info.provider == "deepseek" {
        message["reasoning_content"] = "".into();
    }
    for part in &reply.parts {
        let Part::Thinking { text: thought, echo: Some(echo) } = part else { continue };
        match (echo.get("details"), echo["field"].as_str()) {
            (Some(details), _) => message["reasoning_details"] = details.clone(),
            (None, Some("content")) => {
                let piece = |text: &str| json!({ "type": "text", "text": text });
                let thinking = json!({ "type": "thinking", "thinking": [piece(thought)] });
                let pieces = [Some(thinking), has_text.then(|| piece(&text))];
                message["content"] = pieces.into_iter().flatten().collect();
            }
            (None, Some(field)) => message[field] = thought.as_str().into(),
            (None, None) => {}
        }
    }
    let calls = reply.calls().map(|call| {
        without_nulls(json!({
            "id": call.id,
            "type": "function",
            "function": { "name": call.name, "arguments": json!(call.args).to_string() },
            "extra_content": call.echo,
        }))
    });
    if let calls @ [_, ..] = &calls.collect::<Vec<_>>()[..] {
        message["tool_calls"] = calls.into();
    }
    message
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
    /// vLLM sends an error as the chunk itself.
    object: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// From a server that does not stream.
    message: Option<Delta<'a>>,
    finish_reason: Option<Str<'a>>,
    usage: Option<Counts>,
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
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
    prompt_cache_hit_tokens: Option<u64>,
    cached_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let cache = counts.prompt_tokens_details.unwrap_or_default();
        let read = cache.cached_tokens.or(counts.prompt_cache_hit_tokens).or(counts.cached_tokens);
        let (read, written) = (read.unwrap_or(0), cache.cache_write_tokens.unwrap_or(0));
        let prompt = counts.prompt_tokens.unwrap_or(0);
        // xAI and Google count reasoning in the total alone.
        let rest =
            counts.prompt_tokens.and(counts.total_tokens).map(|all| all.saturating_sub(prompt));
        Self {
            input_tokens: prompt.saturating_sub(read).saturating_sub(written),
            output_tokens: counts.completion_tokens.max(rest).unwrap_or(0),
            cache_read_tokens: read,
            cache_write_tokens: written,
            ..Self::default()
        }
    }
}

/// Places in the draft.
#[derive(Default)]
struct Reader {
    text: Option<usize>,
    thinking: Option<usize>,
    /// Each with the `index` that the server gave it.
    calls: Vec<(Option<i64>, usize)>,
}

impl Decoder for Reader {
    fn event(&mut self, _: &str, data: &str, draft: &mut Draft) -> Result<Flow, Halt> {
        if data.trim() == "[DONE]" {
            // Some servers never give a reason.
            if !draft.blocks.is_empty() {
                draft.stop.get_or_insert(StopReason::Stop);
            }
            return Ok(Flow::Done);
        }
        let chunk: Chunk = parse(data)?;
        let mut choice = chunk.choices.and_then(|choices| choices.into_iter().next());
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            draft.usage = counts.into();
        }
        if chunk.error.is_some() || text(&chunk.object) == "error" {
            return Err(Halt::Refused(Refusal::of_text(data)));
        }
        let Some(choice) = choice else { return Ok(Flow::More) };
        if let Some(error) = choice.error {
            return Err(Halt::Refused(Refusal::of_text(error.get())));
        }
        // Perplexity repeats the whole message beside each delta.
        let is_whole =
            choice.delta.is_none() && choice.message.is_some() && draft.blocks.is_empty();
        if let Some(delta) = choice.delta.or(choice.message.filter(|_| is_whole)) {
            self.delta(delta, draft)?;
        }
        match text(&choice.finish_reason) {
            "" if !is_whole => {}
            "length" | "model_length" | "max_tokens" => draft.stop = Some(StopReason::Length),
            reason @ ("content_filter" | "sensitive") => {
                return Err(Failure::filtered(reason).into());
            }
            "model_context_window_exceeded" => return Err(Failure::window_full().into()),
            reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                return Err(Failure::gave_up(reason).into());
            }
            _ => drop(draft.stop.get_or_insert(StopReason::Stop)),
        }
        Ok(Flow::More)
    }
}

impl Reader {
    fn delta(&mut self, delta: Delta, draft: &mut Draft) -> Result<(), Failure> {
        match text(&delta.reasoning_content) {
            "" => self.think("reasoning", text(&delta.reasoning), draft),
            thought => self.think("reasoning_content", thought, draft),
        }
        for detail in delta.reasoning_details.unwrap_or_default() {
            self.keep_detail(detail.get(), draft)?;
        }
        match delta.content.map(RawValue::get) {
            Some(list) if list.starts_with('[') => {
                for piece in parse::<Vec<Piece>>(list)? {
                    for thought in piece.thinking.unwrap_or_default() {
                        self.think("content", text(&thought.text), draft);
                    }
                    self.say(text(&piece.text), draft);
                }
            }
            Some(string) => self.say(&parse::<Str>(string)?.0, draft),
            None => {}
        }
        self.say(text(&delta.refusal), draft);
        delta.tool_calls.unwrap_or_default().into_iter().try_for_each(|call| self.call(call, draft))
    }

    fn say(&mut self, text: &str, draft: &mut Draft) {
        if !text.is_empty() {
            let at = *self.text.get_or_insert_with(|| draft.open(Kind::Text));
            draft.append(at, text);
        }
    }

    fn think(&mut self, field: &str, text: &str, draft: &mut Draft) {
        if !text.is_empty() {
            let at = *self.thinking.get_or_insert_with(|| draft.open(Kind::Thinking));
            draft.blocks[at].echo.get_or_insert_with(|| json!({ "field": field }));
            draft.append(at, text);
        }
    }

    /// OpenRouter streams each detail in fragments and wants it back whole.
    fn keep_detail(&mut self, json: &str, draft: &mut Draft) -> Result<(), Failure> {
        let detail: Value = parse(json)?;
        let at = *self.thinking.get_or_insert_with(|| draft.open(Kind::Thinking));
        let echo = draft.blocks[at].echo.get_or_insert_with(|| json!({ "field": "reasoning" }));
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
        draft.count(json.len());
        Ok(())
    }

    fn call(&mut self, delta: CallDelta, draft: &mut Draft) -> Result<(), Failure> {
        let function = delta.function.unwrap_or_default();
        let (id, name) = (text(&delta.id), text(&function.name));
        let arguments = match function.arguments.map(RawValue::get) {
            Some(string) if string.starts_with('"') => parse::<Str>(string)?.0,
            other => other.unwrap_or_default().into(),
        };
        let at = self.continued(delta.index, id, name, &arguments, draft).unwrap_or_else(|| {
            let at = draft.open_call(id, name);
            self.calls.push((delta.index, at));
            at
        });
        draft.name_call(at, id, name);
        if let Some(extra) = delta.extra_content {
            draft.blocks[at].echo = Some(parse(extra.get())?);
            draft.count(extra.get().len());
        }
        draft.append(at, &arguments);
        Ok(())
    }

    /// The call that a fragment belongs to. `index` can be absent or always 0, and ids can be
    /// absent, shared between calls, or new on each fragment.
    fn continued(
        &self,
        index: Option<i64>,
        id: &str,
        name: &str,
        arguments: &str,
        draft: &Draft,
    ) -> Option<usize> {
        let at_index = self.calls.iter().rev().filter(|call| index.is_none() || call.0 == index);
        let mut places = at_index.map(|&(_, at)| at);
        let latest = places.clone().next()?;
        let at = places.find(|&at| !id.is_empty() && draft.blocks[at].id == id).unwrap_or(latest);
        let call = &draft.blocks[at];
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
