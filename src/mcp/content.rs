//! A server's content blocks as the text and images that a model takes. What it cannot take is
//! named in the text, since one such block would make the provider refuse every later request.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use rmcp::model::{
    CallToolResult, ContentBlock, PromptMessage, ReadResourceResult, ResourceContents, ServerResult,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::env::Secrets;
use crate::files::text;
use crate::protocol::Image;
use crate::tools::Output;

const MAX_CHARS: usize = 100_000;
const MAX_IMAGES: usize = 20;
const MAX_KIND_CHARS: usize = 40;

#[derive(Default)]
struct OutputBuilder {
    lines: Vec<String>,
    images: Vec<Image>,
}

/// Replaces content blocks that rmcp cannot parse with text blocks. Otherwise one unknown block
/// would lose the whole result, after the tool has already run.
pub(super) fn repair_result(result: &mut ServerResult) {
    let ServerResult::CustomResult(custom) = result else { return };
    let fields = &mut custom.0;
    if (replace_unknown_blocks::<ContentBlock>(fields, "content")
        || replace_unknown_blocks::<ResourceContents>(fields, "contents"))
        && let Ok(repaired) = serde_json::from_value(fields.clone())
    {
        *result = repaired;
    }
}

/// False if the result has no such list.
fn replace_unknown_blocks<Block: DeserializeOwned>(result: &mut Value, key: &str) -> bool {
    let Some(Value::Array(blocks)) = result.get_mut(key) else { return false };
    for block in blocks.iter_mut().filter(|block| Block::deserialize(&**block).is_err()) {
        let kind = text::head(block["type"].as_str().unwrap_or("unknown"), MAX_KIND_CHARS);
        let note = format!("[A block of type {kind} left out: it cannot be read]");
        let text = block["text"].as_str().or(block.as_str()).unwrap_or(&note);
        // This is both a text block and the text of a resource.
        *block = json!({ "type": "text", "uri": "", "text": text });
    }
    true
}

pub(super) fn of_call(result: CallToolResult, secrets: &Secrets) -> Output {
    let blocks: Vec<_> = result.content.into_iter().map(|block| json!(block)).collect();
    let mut builder = OutputBuilder::default();
    blocks.iter().for_each(|block| builder.add(block));
    if let Some(data) = result.structured_content.filter(|data| adds_information(data, &blocks)) {
        let mut data = data.to_string();
        secrets.mask_json(&mut data);
        builder.lines.push(data);
    }
    builder.finish(secrets)
}

pub(super) fn of_resource(result: ReadResourceResult, secrets: &Secrets) -> Output {
    let mut builder = OutputBuilder::default();
    result.contents.into_iter().for_each(|part| builder.add_resource(&json!(part)));
    builder.finish(secrets)
}

/// All of it becomes one message of the user's, so a prompt that has both roles is a transcript.
pub(super) fn of_prompt(messages: &[PromptMessage], secrets: &Secrets) -> Output {
    let messages: Vec<_> = messages.iter().map(|message| json!(message)).collect();
    let has_roles = messages.iter().any(|message| message["role"] != "user");
    let mut builder = OutputBuilder::default();
    for message in &messages {
        let role = message["role"].as_str().filter(|_| has_roles);
        builder.lines.extend(role.map(|role| format!("[{role}]")));
        builder.add(&message["content"]);
    }
    builder.finish(secrets)
}

/// Masking comes first, since a cut could split a secret.
pub(super) fn bounded(lines: &[String], secrets: &Secrets) -> String {
    match lines.join("\n").as_str() {
        "" => "(no output)".into(),
        all => text::abridge(&secrets.mask(all), MAX_CHARS).into_owned(),
    }
}

impl OutputBuilder {
    fn add(&mut self, block: &Value) {
        let field = |name| block[name].as_str().unwrap_or_default();
        match field("type") {
            "text" => self.lines.push(field("text").into()),
            "resource" => {
                let uri = block["resource"]["uri"].as_str().unwrap_or_default();
                self.lines.push(format!("[Resource {uri}]"));
                self.add_resource(&block["resource"]);
            }
            "resource_link" => {
                let about = block["description"].as_str().unwrap_or(field("name"));
                self.lines.push(format!("[Resource link {}: {about}]", field("uri")));
            }
            _ => self.add_bytes(field("data"), block),
        }
    }

    fn add_resource(&mut self, resource: &Value) {
        match resource["text"].as_str() {
            Some(text) => self.lines.push(text.into()),
            None => self.add_bytes(resource["blob"].as_str().unwrap_or_default(), resource),
        }
    }

    /// The bytes decide what they are: providers refuse an image whose stated type is wrong.
    fn add_bytes(&mut self, base64: &str, block: &Value) {
        let stated = block["mimeType"].as_str().unwrap_or("binary data");
        let left_out = |why: &str| format!("[{stated} left out: {why}]");
        let digits = base64.replace(['\r', '\n', '='], "");
        let Ok(bytes) = BASE64_STANDARD_NO_PAD.decode(digits) else {
            return self.lines.push(left_out("it is not base64"));
        };
        let size = bytes.len();
        let line = match Image::mime_type_of(&bytes) {
            Some(_) if self.images.len() == MAX_IMAGES => {
                left_out(&format!("the limit is {MAX_IMAGES} images"))
            }
            Some(mime_type) => {
                self.images.push(Image::new(&bytes, mime_type));
                format!("[Image: {mime_type}]")
            }
            None => String::from_utf8(bytes)
                .ok()
                .filter(|text| !text.contains('\0'))
                .unwrap_or_else(|| left_out(&format!("{size} bytes that a model cannot read"))),
        };
        self.lines.push(line);
    }

    fn finish(self, secrets: &Secrets) -> Output {
        let mut output = Output::from(bounded(&self.lines, secrets));
        output.images = self.images;
        output
    }
}

/// Whether the structured result has data that the content blocks lack. Most servers send it in
/// both, and the model should not receive it twice.
fn adds_information(data: &Value, blocks: &[Value]) -> bool {
    let mut said = HashSet::new();
    for block in blocks {
        collect_leaves(block, &mut said);
        if let Some(Ok(parsed)) = block["text"].as_str().map(serde_json::from_str) {
            collect_leaves(&parsed, &mut said);
        }
    }
    let mut leaves = HashSet::new();
    collect_leaves(data, &mut leaves);
    blocks.is_empty() || !leaves.is_subset(&said)
}

fn collect_leaves(value: &Value, leaves: &mut HashSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_leaves(item, leaves)),
        Value::Object(map) => map.values().for_each(|item| collect_leaves(item, leaves)),
        Value::String(text) => drop(leaves.insert(text.clone())),
        other => drop(leaves.insert(other.to_string())),
    }
}
