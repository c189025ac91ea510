//! Ollama's window. Ollama runs a model with far less context than it was trained for, often 4,096
//! tokens, and cuts a longer prompt without saying so. Its own API can report the window, set it
//! and refuse to cut; its `/v1` can do none of that.

mod probe;
mod window;

pub use probe::Probe;
pub use window::{LENGTH_VARIABLE, Window};
