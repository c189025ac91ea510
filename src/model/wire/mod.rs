//! The wire APIs. Each writes requests and reads events, and does no I/O.

mod body;
mod chat;
mod common;
mod converse;
mod format;
mod gemini;
mod messages;
pub mod ollama;
mod responses;
pub mod schema;

pub use body::RequestBody;
pub use format::{Decoder, Flow, RequestContext, StreamError};
pub use gemini::PLACEHOLDER_SIGNATURE;
pub use messages::BINDING_BETA;

use super::api::Api;
use format::WireFormat;

pub fn format_of(api: Api) -> &'static dyn WireFormat {
    match api {
        Api::Chat => &chat::Chat,
        Api::Responses => &responses::Responses,
        Api::Messages => &messages::Messages,
        Api::Gemini => &gemini::Gemini,
        Api::Converse => &converse::Converse,
        Api::Ollama => &ollama::Ollama,
    }
}
