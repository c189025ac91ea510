//! The wire APIs. Each writes requests and reads events, and does no I/O.

mod chat;
mod converse;
mod gemini;
mod messages;
pub mod ollama;
mod responses;
pub mod schema;
mod turns;

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use url::Url;

pub use gemini::UNSIGNED;
pub use messages::BINDING_BETA;
pub use turns::{CacheMark, Turns};

use super::client::Setup;
use super::draft::Draft;
use super::failure::{Failure, Refusal, quote};
use super::params::Params;
use super::provider::{AZURE, VERTEX};
use super::resolve::Model;
use crate::protocol::{Image, Item, Usage};

/// Introduces images that an API does not take inside a tool's result.
const RESULT_IMAGES: &str = "The images from those tool results:";
/// Stands between results and a user's message, for models that refuse one right after the other.
const RESULTS_SEEN: &str = "I have the results.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
    Ollama,
}

impl Api {
    /// The name that the SDK and the journal show.
    pub fn name(self, provider: &str) -> &'static str {
        match (self, provider) {
            (Self::Chat, _) => "openai-completions",
            (Self::Responses, AZURE) => "azure-openai-responses",
            (Self::Responses, _) => "openai-responses",
            (Self::Messages, _) => "anthropic-messages",
            (Self::Gemini, VERTEX) => "google-vertex",
            (Self::Gemini, _) => "google-generative-ai",
            (Self::Converse, _) => "bedrock-converse-stream",
            (Self::Ollama, _) => "ollama-chat",
        }
    }

    pub fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
            Self::Gemini => &gemini::Gemini,
            Self::Converse => &converse::Converse,
            Self::Ollama => &ollama::Ollama,
        }
    }
}

pub struct Context<'a> {
    pub model: &'a Model,
    pub params: &'a Params,
    pub setup: &'a Setup,
}

impl Context<'_> {
    /// `None` when it is blank, which servers refuse.
    fn system(&self) -> Option<&str> {
        Some(&*self.setup.system).filter(|text| !text.trim().is_empty())
    }
}

pub trait Wire: Sync {
    fn url(&self, model: &Model, base: Url) -> Url;
    /// All of the body that comes before the history.
    fn start(&self, context: &Context) -> Turns;
    /// `item` has been through the hand-over.
    fn encode(&self, context: &Context, item: Item, turns: &mut Turns);
    /// How a request asks for its history to be cached, where it has to ask.
    fn cache_mark(&self) -> Option<CacheMark> {
        None
    }
    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads the events of one reply.
pub trait Decoder: Send {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<Flow, Halt>;
    /// What a `ping` event means at this point of the reply.
    fn ping(&self) -> Flow {
        Flow::More
    }
}

#[derive(PartialEq)]
pub enum Flow {
    More,
    /// The reply has not grown, but the model is known to be at work on it.
    Working,
    Done,
}

pub enum Halt {
    Refused(Refusal),
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// How OpenAI's two APIs break down a count of prompt tokens.
#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl CacheCounts {
    fn usage(self, prompt: u64, output: u64) -> Usage {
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

/// A string that borrows from the event unless it has escapes, which `Option<Cow>` never does.
#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

fn text<'a>(field: &'a Option<Str>) -> &'a str {
    field.as_ref().map_or("", |field| &field.0)
}

fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data).map_err(|error| {
        Failure::transient(format!(
            "the server sent an event that is not the JSON expected ({}): {}",
            quote(&error.to_string()),
            quote(data)
        ))
    })
}

/// `base` with `path` at its end, once: people paste the whole address too. A query is kept.
fn join(mut base: Url, path: &str) -> Url {
    let start = base.path().trim_end_matches('/');
    base.set_path(&format!("{}{path}", start.strip_suffix(path).unwrap_or(start)));
    base
}

/// `text` as one segment of a URL's path.
pub fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.data)
}
