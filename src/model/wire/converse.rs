//! Amazon Bedrock's ConverseStream. Its events come in binary frames, which `frames` unpacks.
//!
//! A thinking part's echo is `{"signature": …}`, or `{"redacted": …}` for a block with no text.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::messages::{BINDING_BETA, thinking};
use super::turns::without_nulls;
use super::{
    CacheMark, Context, Decoder, Flow, Halt, Str, Turns, Wire, join, parse, schema, segment, text,
};
use crate::model::draft::{Draft, Kind};
use crate::model::failure::{Failure, Refusal};
use crate::model::resolve::Model;
use crate::protocol::{CallResult, Image, Item, Part, StopReason, Usage};

pub struct Converse;

impl Wire for Converse {
    fn url(&self, model: &Model, base: Url) -> Url {
        join(base, &format!("/model/{}/converse-stream", segment(&model.wire_id)))
    }

    fn start(&self, context: &Context) -> Turns {
        let params = context.params;
        let wrap = |mut tool: Value| {
            tool["inputSchema"] = json!({ "json": tool["inputSchema"].take() });
            json!({ "toolSpec": tool })
        };
        let mark = params.marks_cache.then(|| json!({ "cachePoint": { "type": "default" } }));
        let system = context.system().map(|text| [json!({ "text": text })].into_iter().chain(mark));
        let needs_beta = params.asks_for_thinking && params.drops_stale_thinking;
        let for_claude = without_nulls(json!({
            "top_k": params.top_k,
            "thinking": thinking(params),
            "anthropic_beta": needs_beta.then_some([BINDING_BETA]),
        }));
        let head = json!({
            "inferenceConfig": without_nulls(json!({
                "maxTokens": params.max_tokens,
                "temperature": params.temperature,
                "topP": params.top_p,
                "stopSequences": params.stop,
            })),
            "additionalModelRequestFields": Some(for_claude).filter(|fields| *fields != json!({})),
            "toolConfig": schema::tools(context, "inputSchema", wrap).map(|it| json!({ "tools": it })),
            "system": system.map(Value::from_iter),
        });
        Turns::new(head, "messages")
    }

    fn encode(&self, context: &Context, item: Item, turns: &mut Turns) {
        let id = &context.model.info.id;
        // Only these take a result with a status or images, or anything else in its message.
        let has_rich_results = id.contains("claude") || id.contains("amazon.nova");
        match item {
            Item::Prompt(prompt) => push_user(&prompt.content, &prompt.images, turns),
            Item::Reply(reply) => {
                let blocks: Vec<_> = reply.parts.into_iter().map(assistant_block).collect();
                turns.extend("assistant", &blocks);
            }
            Item::Results(results) => {
                let blocks: Vec<_> =
                    results.iter().map(|it| result(it, has_rich_results)).collect();
                if has_rich_results {
                    return turns.extend("user", &blocks);
                }
                turns.push("tool", json!({ "role": "user", "content": blocks }));
                let images: Vec<_> = results.into_iter().flat_map(|result| result.images).collect();
                if !images.is_empty() {
                    push_user(super::RESULT_IMAGES, &images, turns);
                }
            }
        }
    }

    fn cache_mark(&self) -> Option<CacheMark> {
        Some(CacheMark { text: r#",{"cachePoint":{"type":"default"}}"#, ending: "]}" })
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Reader>::default()
    }
}

/// Roles must alternate.
fn push_user(text: &str, images: &[Image], turns: &mut Turns) {
    if turns.role() == "tool" {
        turns.extend("assistant", &[json!({ "text": super::RESULTS_SEEN })]);
    }
    turns.extend("user", &content(text, images));
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    let image = |image: &Image| {
        let format = image.mime_type.trim_start_matches("image/");
        json!({ "image": { "format": format, "source": { "bytes": image.data } } })
    };
    [json!({ "text": text })].into_iter().chain(images.iter().map(image)).collect()
}

fn result(result: &CallResult, is_rich: bool) -> Value {
    let fields = json!({
        "toolUseId": result.call_id,
        "status": (is_rich && result.is_error).then_some("error"),
        "content": content(&result.content, if is_rich { &result.images } else { &[] }),
    });
    json!({ "toolResult": without_nulls(fields) })
}

fn assistant_block(part: Part) -> Value {
    match part {
        Part::Text { text, .. } => json!({ "text": text }),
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
struct Event<'a> {
    #[serde(default)]
    content_block_index: u64,
    #[serde(borrow)]
    start: Option<Fields<'a>>,
    delta: Option<Fields<'a>>,
    stop_reason: Option<Str<'a>>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    tool_use: Option<ToolUse<'a>>,
    reasoning_content: Option<Reasoning<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolUse<'a> {
    #[serde(borrow)]
    tool_use_id: Option<Str<'a>>,
    name: Option<Str<'a>>,
    input: Option<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reasoning<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    signature: Option<Str<'a>>,
    redacted_content: Option<Str<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_write_input_tokens: u64,
}

#[derive(Default)]
struct Reader {
    /// For each block of the draft, the server's index and its kind.
    blocks: Vec<(u64, Kind)>,
}

impl Decoder for Reader {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<Flow, Halt> {
        if name.ends_with("Exception") {
            let mut refusal = Refusal::of_text(data);
            refusal.clues += &format!(" {}", name.to_lowercase());
            return Err(Halt::Refused(refusal));
        }
        let event: Event = parse(data)?;
        if let Some(fields) = event.delta.or(event.start) {
            self.add(event.content_block_index, fields, draft);
        }
        if let Some(counts) = event.usage {
            draft.usage = Usage {
                input_tokens: counts.input_tokens,
                output_tokens: counts.output_tokens,
                cache_read_tokens: counts.cache_read_input_tokens,
                cache_write_tokens: counts.cache_write_input_tokens,
                ..Usage::default()
            };
        }
        match text(&event.stop_reason) {
            "" => {}
            "max_tokens" => draft.stop = Some(StopReason::Length),
            "model_context_window_exceeded" => return Err(Failure::window_full().into()),
            reason @ ("content_filtered" | "guardrail_intervened" | "refusal") => {
                return Err(Failure::filtered(reason).into());
            }
            reason if reason.starts_with("malformed") => {
                return Err(Failure::gave_up(reason).into());
            }
            _ => draft.stop = Some(StopReason::Stop),
        }
        Ok(if name == "metadata" && draft.stop.is_some() { Flow::Done } else { Flow::More })
    }
}

impl Reader {
    fn add(&mut self, index: u64, fields: Fields, draft: &mut Draft) {
        // Only calls have a start event.
        let mut place = |kind| {
            self.blocks.iter().rposition(|block| *block == (index, kind)).unwrap_or_else(|| {
                self.blocks.push((index, kind));
                draft.open(kind)
            })
        };
        if let Some(call) = fields.tool_use {
            let at = place(Kind::Call);
            draft.name_call(at, text(&call.tool_use_id), text(&call.name));
            draft.append(at, text(&call.input));
        } else if let Some(reasoning) = fields.reasoning_content {
            let at = place(Kind::Thinking);
            draft.append(at, text(&reasoning.text));
            draft.append_echo(at, "signature", text(&reasoning.signature));
            draft.append_echo(at, "redacted", text(&reasoning.redacted_content));
        } else if let Some(Str(body)) = fields.text {
            let at = place(Kind::Text);
            draft.append(at, &body);
        }
    }
}
