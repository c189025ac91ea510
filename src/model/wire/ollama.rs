//! Ollama's own chat API, whose stream has one JSON object on each line.
//! <https://docs.ollama.com/api/chat>

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::body::{RequestBody, without_nulls};
use super::common::{CacheCounts, Function, RESULT_IMAGES, parse, raw, text};
use super::format::{Decoder, Flow, RequestContext, StreamError, WireFormat};
use super::schema;
use crate::http::sse::Event;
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
        Box::new(Self)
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
struct Chunk {
    message: Option<Delta>,
    error: Option<Box<RawValue>>,
    #[serde(default)]
    done: bool,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    prompt_eval_cached_count: Option<u64>,
    eval_count: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<String>,
    thinking: Option<String>,
    /// Each comes whole.
    tool_calls: Option<Vec<WholeCall>>,
}

#[derive(Deserialize)]
struct WholeCall {
    id: Option<String>,
    function: Function,
}

impl Decoder for Ollama {
    fn event(&mut self, event: &Event, builder: &mut ReplyBuilder) -> Result<Flow, StreamError> {
        let chunk: Chunk = parse(&event.data)?;
        if chunk.error.is_some() {
            return Err(StreamError::reported(&event.data));
        }
        let delta = chunk.message.unwrap_or_default();
        builder.append_to(BlockKind::Thinking, text(&delta.thinking));
        builder.append_to(BlockKind::Text, text(&delta.content));
        for WholeCall { id, function } in delta.tool_calls.unwrap_or_default() {
            let at = builder.open_call(text(&id), text(&function.name));
            builder.append(at, raw(&function.arguments));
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
