//! Ollama's own chat API, whose stream has one JSON object on each line.
//! <https://docs.ollama.com/api/chat>

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::body::{RequestBody, without_nulls};
use super::common::{CacheCounts, RESULT_IMAGES, Str, parse, text};
use super::format::{Decoder, Flow, RequestContext, StreamError, WireFormat};
use super::schema;
use crate::model::api_error::ApiError;
use crate::model::failure::Failure;
use crate::model::reply_builder::{BlockKind, ReplyBuilder};
use crate::model::resolve::Model;
use crate::protocol::{Image, Item, Reply, StopReason};

pub struct Ollama;

/// The address of `/api/<name>` on the server whose `/v1` is at `url`.
pub fn endpoint(mut url: Url, name: &str) -> Url {
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    url.set_path(&format!("{}/api/{name}", path.trim_end_matches("/v1")));
    url
}

impl WireFormat for Ollama {
    fn url(&self, _: &Model, base: Url) -> Url {
        endpoint(base, "chat")
    }

    fn start(&self, context: &RequestContext) -> RequestBody {
        let RequestContext { model, params, .. } = context;
        let wrap = |function: Value| json!({ "type": "function", "function": function });
        let head = json!({
            "model": model.wire_id,
            "stream": true,
            // Without these, it drops the start of what does not fit, before or during the reply.
            "truncate": false,
            "shift": false,
            "think": params.effort_level(),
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
        let mut body = context.body(head, "messages");
        if let Some(system) = context.system() {
            body.push("system", message("system", system, &[]));
        }
        body
    }

    fn encode(&self, _: &RequestContext, item: Item, body: &mut RequestBody) {
        match item {
            Item::Prompt(prompt) => {
                body.push("user", message("user", &prompt.content, &prompt.images))
            }
            Item::Reply(reply) => body.push("assistant", assistant(&reply)),
            Item::Results(results) => {
                let mut images = Vec::new();
                for result in results {
                    let mut message = message("tool", &result.content, &[]);
                    message["tool_name"] = result.name.into();
                    message["tool_call_id"] = result.call_id.to_string().into();
                    body.push("tool", message);
                    images.extend(result.images);
                }
                // Not every model's template shows the images of a tool message.
                if !images.is_empty() {
                    body.push("user", message("user", RESULT_IMAGES, &images));
                }
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<StreamDecoder>::default()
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

/// Each `usize` is the index of a block in the reply builder.
#[derive(Default)]
struct StreamDecoder {
    text: Option<usize>,
    thinking: Option<usize>,
}

impl Decoder for StreamDecoder {
    fn event(
        &mut self,
        _: &str,
        data: &str,
        builder: &mut ReplyBuilder,
    ) -> Result<Flow, StreamError> {
        let chunk: Chunk = parse(data)?;
        if chunk.error.is_some() {
            return Err(StreamError::Api(ApiError::from_text(data)));
        }
        let delta = chunk.message.unwrap_or_default();
        for (place, kind, piece) in [
            (&mut self.thinking, BlockKind::Thinking, text(&delta.thinking)),
            (&mut self.text, BlockKind::Text, text(&delta.content)),
        ] {
            if !piece.is_empty() {
                let at = *place.get_or_insert_with(|| builder.open(kind));
                builder.append(at, piece);
            }
        }
        for WholeCall { id, function } in delta.tool_calls.unwrap_or_default() {
            let at = builder.open_call(text(&id), text(&function.name));
            builder.append(at, function.arguments.map_or("", RawValue::get));
        }
        if !chunk.done {
            return Ok(Flow::More);
        }
        let cache =
            CacheCounts { cached_tokens: chunk.prompt_eval_cached_count, ..CacheCounts::default() };
        builder.usage =
            cache.usage(chunk.prompt_eval_count.unwrap_or(0), chunk.eval_count.unwrap_or(0));
        builder.stop = Some(match text(&chunk.done_reason) {
            "stop" | "" => StopReason::Stop,
            "length" => StopReason::Length,
            reason => return Err(Failure::aborted_by_server(reason).into()),
        });
        Ok(Flow::Done)
    }
}
