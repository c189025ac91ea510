//! Constants and JSON helpers that several wire APIs share.

use std::ops::Deref;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::failure::{Failure, quote};
use crate::protocol::{Image, Usage};

/// Introduces images that an API does not take inside a tool's result.
pub const RESULT_IMAGES: &str = "The images from those tool results:";
/// An assistant message inserted between tool results and a user message, for models that require
/// one.
pub const RESULTS_ACKNOWLEDGEMENT: &str = "I have the results.";
/// OpenAI wants a name with each file. The text beside it has the real one.
pub const PDF_NAME: &str = "document.pdf";

/// How OpenAI's two APIs break down a count of prompt tokens.
#[derive(Default, Deserialize)]
pub struct CacheCounts {
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
}

impl CacheCounts {
    pub fn usage(self, prompt: u64, output: u64) -> Usage {
        let (read, written) =
            (self.cached_tokens.unwrap_or(0), self.cache_write_tokens.unwrap_or(0));
        Usage {
            input_tokens: prompt.saturating_sub(read).saturating_sub(written),
            output_tokens: output,
            cache_read_tokens: read,
            cache_write_tokens: written,
            ..Usage::default()
        }
    }
}

/// A call's function in Chat Completions and in Ollama's API.
#[derive(Default, Deserialize)]
pub struct Function {
    pub name: Option<String>,
    /// A piece of JSON text, or from some servers the object itself.
    pub arguments: Option<Box<RawValue>>,
}

/// Servers write an empty field as `""` or `null`, or leave it out.
pub fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

/// The JSON text of a field, which is empty if the field is null or missing.
pub fn raw(field: &Option<impl Deref<Target = RawValue>>) -> &str {
    field.as_deref().map_or("", RawValue::get)
}

pub fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data).map_err(|error| {
        Failure::transient(format!(
            "the server sent an event that is not the JSON expected ({}): {}",
            quote(&error.to_string()),
            quote(data)
        ))
    })
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.data)
}
