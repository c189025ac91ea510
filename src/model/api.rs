//! The wire APIs that a provider can serve.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
    Ollama,
}
