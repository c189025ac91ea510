//! OpenAI Chat Completions, as OpenAI and the many compatible servers speak it.
//!
//! A thinking part's echo is `{"field": …}`, naming where it came, with OpenRouter's `details`.
//! A call's echo is its `extra_content`, where Google puts a signature.

mod decode;

use serde_json::{Value, json};
use url::Url;

use super::schema;
use crate::model::catalog::Flag;
use crate::model::resolve::Model;
use crate::model::urls::join_path;
use crate::model::wire::body::{CacheMark, RequestBody, object, without_nulls};
use crate::model::wire::common::{PDF_NAME, RESULT_IMAGES, RESULTS_ACKNOWLEDGEMENT, data_url};
use crate::model::wire::format::{Decoder, RequestContext, WireFormat};
use crate::protocol::{Image, Item, Part, Reply};

pub struct Chat;

impl WireFormat for Chat {
    fn url(&self, _: &Model, base: Url) -> Url {
        join_path(base, "/chat/completions")
    }

    fn start(&self, context: &RequestContext) -> RequestBody {
        let RequestContext { model, params, .. } = context;
        let wrap = |function: Value| object([("type", "function".into()), ("function", function)]);
        let (provider, effort) = (model.info.provider.as_str(), params.effort_level());
        let is_openrouter = provider == "openrouter";
        // These two have a separate switch for thinking, without which the effort is ignored.
        let needs_switch = effort.is_some() && matches!(provider, "deepseek" | "zai");
        let mut head = json!({
            "model": model.wire_id,
            "stream": true,
            "stream_options": params.asks_for_usage.then(|| json!({ "include_usage": true })),
            params.limit_name: params.max_tokens,
            "temperature": params.temperature,
            "top_p": params.top_p,
            "top_k": params.top_k,
            "stop": params.stop,
            "reasoning_effort": effort.filter(|_| !is_openrouter),
            "reasoning": effort.filter(|_| is_openrouter).map(|it| json!({ "effort": it })),
            "thinking": needs_switch.then(|| json!({ "type": "enabled" })),
        });
        head["tools"] = schema::tools(context, "parameters", wrap).into();
        let mut body = context.body(head, "messages");
        if let Some(system) = context.system() {
            let mut content = content(context, system, &[]);
            if params.sends_cache_mark {
                content[0]["cache_control"] = json!({ "type": "ephemeral" });
            }
            body.push("system", json!({ "role": "system", "content": content }));
        }
        body
    }

    fn encode(&self, context: &RequestContext, item: Item, body: &mut RequestBody) {
        match item {
            Item::Prompt(prompt) => push_user(context, &prompt.content, &prompt.images, body),
            Item::Reply(reply) => {
                body.push_verbatim("assistant", &assistant(context.model, &reply))
            }
            Item::Results(results) => {
                let mut images = Vec::new();
                for result in results {
                    let content = content(context, &result.content, &[]);
                    let message = json!({ "role": "tool", "tool_call_id": result.call_id, "content": content });
                    body.push("tool", message);
                    images.extend(result.images);
                }
                // A tool message holds only text.
                if !images.is_empty() {
                    push_user(context, RESULT_IMAGES, &images, body);
                }
            }
        }
    }

    fn cache_mark(&self) -> Option<CacheMark> {
        Some(CacheMark::FIELD)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(decode::StreamDecoder)
    }
}

fn push_user(context: &RequestContext, text: &str, images: &[Image], body: &mut RequestBody) {
    // Mistral's models refuse a user message right after a tool's.
    if body.role() == "tool" && context.model.is_mistral() {
        body.push("assistant", json!({ "role": "assistant", "content": RESULTS_ACKNOWLEDGEMENT }));
    }
    body.push("user", json!({ "role": "user", "content": content(context, text, images) }));
}

/// Uses a plain string when possible, since some servers accept nothing else.
fn content(context: &RequestContext, text: &str, images: &[Image]) -> Value {
    if images.is_empty() && !context.params.sends_cache_mark {
        return text.into();
    }
    let image = |image: &Image| match image.is_pdf() {
        true => {
            json!({ "type": "file", "file": { "filename": PDF_NAME, "file_data": data_url(image) } })
        }
        false => json!({ "type": "image_url", "image_url": { "url": data_url(image) } }),
    };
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
