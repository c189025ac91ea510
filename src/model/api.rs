//! The wire APIs that a provider can serve.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
    Ollama,
}
