//! Ollama's own chat API, whose stream has one JSON object on each line.
//! <https://docs.ollama.com/api/chat>

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::turns::without_nulls;
use super::{CacheCounts, Context, Decoder, Flow, Halt, Str, Turns, Wire, parse, schema, text};
use crate::model::draft::{Draft, Kind};
use crate::model::failure::{Failure, Refusal};
use crate::model::resolve::Model;
use crate::protocol::{Image, Item, Reply, StopReason};

pub struct Ollama;

/// The address of `/api/<name>` on the server whose `/v1` is at `url`.
pub fn endpoint(mut url: Url, name: &str) -> Url {
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    url.set_path(&format!("{}/api/{name}", path.trim_end_matches("/v1")));
    url
}

impl Wire for Ollama {
    fn url(&self, _: &Model, base: Url) -> Url {
        endpoint(base, "chat")
    }

    fn start(&self, context: &Context) -> Turns {
        let Context { model, params, .. } = context;
        let wrap = |function: Value| json!({ "type": "function", "function": function });
        let head = json!({
            "model": model.wire_id,
            "stream": true,
            // Without these, it drops the start of what does not fit, before or during the reply.
            "truncate": false,
            "shift": false,
            "options": without_nulls(json!({
                "num_ctx": model.info.context_window,
                "num_predict": params.max_tokens,
                "temperature": params.temperature,
                "top_p": params.top_p,
                "top_k": params.top_k,
                "stop": params.stop,
            })),
            "tools": schema::tools(context, "parameters", wrap),
        });
        let mut turns = Turns::new(head, "messages");
        if let Some(system) = context.system() {
            turns.push("system", message("system", system, &[]));
        }
        turns
    }

    fn encode(&self, _: &Context, item: Item, turns: &mut Turns) {
        match item {
            Item::Prompt(prompt) => {
                turns.push("user", message("user", &prompt.content, &prompt.images))
            }
            Item::Reply(reply) => turns.push("assistant", assistant(&reply)),
            Item::Results(results) => {
                let mut images = Vec::new();
                for result in results {
                    let mut message = message("tool", &result.content, &[]);
                    message["tool_name"] = result.name.into();
                    message["tool_call_id"] = result.call_id.into();
                    turns.push("tool", message);
                    images.extend(result.images);
                }
                // Not every model's template shows the images of a tool message.
                if !images.is_empty() {
                    turns.push("user", message("user", super::RESULT_IMAGES, &images));
                }
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Reader>::default()
    }
}

fn message(role: &str, content: &str, images: &[Image]) -> Value {
    let images: Vec<_> = images.iter().map(|image| &image.data).collect();
    json!({ "role": role, "content": content, "images": (!images.is_empty()).then_some(images) })
}

fn assistant(reply: &Reply) -> Value {
    let calls = reply.calls().map(
        |call| json!({ "id": call.id, "function": { "name": call.name, "arguments": call.args } }),
    );
    let mut message = message("assistant", &reply.text(), &[]);
    message["thinking"] = Some(reply.thinking()).filter(|text| !text.is_empty()).into();
    message["tool_calls"] = Some(calls.collect::<Vec<_>>()).filter(|all| !all.is_empty()).into();
    message
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    message: Option<Delta<'a>>,
    error: Option<&'a RawValue>,
    #[serde(default)]
    done: bool,
    done_reason: Option<Str<'a>>,
    prompt_eval_count: Option<u64>,
    prompt_eval_cached_count: Option<u64>,
    eval_count: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Str<'a>>,
    thinking: Option<Str<'a>>,
    /// Each comes whole.
    tool_calls: Option<Vec<WholeCall<'a>>>,
}

#[derive(Deserialize)]
struct WholeCall<'a> {
    #[serde(borrow)]
    id: Option<Str<'a>>,
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Str<'a>>,
    arguments: Option<&'a RawValue>,
}

/// The numbers are places in the draft.
#[derive(Default)]
struct Reader {
    text: Option<usize>,
    thinking: Option<usize>,
}

impl Decoder for Reader {
    fn event(&mut self, _: &str, data: &str, draft: &mut Draft) -> Result<Flow, Halt> {
        let chunk: Chunk = parse(data)?;
        if chunk.error.is_some() {
            return Err(Halt::Refused(Refusal::of_text(data)));
        }
        let delta = chunk.message.unwrap_or_default();
        for (place, kind, piece) in [
            (&mut self.thinking, Kind::Thinking, text(&delta.thinking)),
            (&mut self.text, Kind::Text, text(&delta.content)),
        ] {
            if !piece.is_empty() {
                let at = *place.get_or_insert_with(|| draft.open(kind));
                draft.append(at, piece);
            }
        }
        for WholeCall { id, function } in delta.tool_calls.unwrap_or_default() {
            let at = draft.open_call(text(&id), text(&function.name));
            draft.append(at, function.arguments.map_or("", RawValue::get));
        }
        if !chunk.done {
            return Ok(Flow::More);
        }
        let cache =
            CacheCounts { cached_tokens: chunk.prompt_eval_cached_count, ..CacheCounts::default() };
        draft.usage =
            cache.usage(chunk.prompt_eval_count.unwrap_or(0), chunk.eval_count.unwrap_or(0));
        draft.stop = Some(match text(&chunk.done_reason) {
            "stop" | "" => StopReason::Stop,
            "length" => StopReason::Length,
            reason => return Err(Failure::gave_up(reason).into()),
        });
        Ok(Flow::Done)
    }
}
