//! Ollama's window. Ollama runs a model with far less context than it was trained for, often 4,096
//! tokens, and cuts a longer prompt without saying so. Its own API can report the window, set it
//! and refuse to cut; its `/v1` can do none of that.

mod probe;

pub use probe::Probe;

use super::failure::Failure;
use crate::env::Env;

pub const LENGTH_VARIABLE: &str = "OLLAMA_CONTEXT_LENGTH";
/// The most that is asked for unbidden, since a window takes memory. Ollama advises it for agents.
const MAX_GROWN: u64 = 65_536;
/// What a prompt should leave free, so that few replies run into the end of the window.
const REPLY_ROOM: u64 = 2_048;

/// The `num_ctx` of requests. A change reloads the model, so it moves in few, large steps.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub size: u64,
    /// The size that the server or the user chose.
    first: u64,
    /// The size that it may grow to.
    pub most: u64,
    /// What the model was trained for.
    trained: u64,
}

impl Window {
    /// A size that the user set, which stays.
    fn fixed(size: u64, trained: u64) -> Self {
        let size = size.min(trained);
        Self { size, first: size, most: size, trained }
    }

    fn growing(size: u64, trained: u64) -> Self {
        Self { most: size.max(MAX_GROWN).min(trained), ..Self::fixed(size, trained) }
    }

    /// Grows until a prompt of about this many tokens fits, as far as it may.
    pub fn make_room(&mut self, tokens: u64) {
        while self.size < tokens + REPLY_ROOM && self.grow() {}
    }

    /// Says whether it could.
    pub fn grow(&mut self) -> bool {
        let larger = self.size.saturating_mul(2).min(self.most);
        std::mem::replace(&mut self.size, larger) < larger
    }

    /// Takes back one step for good, and says whether there was one.
    pub fn shrink(&mut self) -> bool {
        let has_grown = self.size > self.first;
        if has_grown {
            self.cap((self.size / 2).max(self.first));
        }
        has_grown
    }

    /// Over `/v1`, the server keeps to its own size.
    pub fn stop_growing(&mut self) {
        self.cap(self.first);
    }

    /// The server has shown that it gives no more than this.
    pub fn cap(&mut self, size: u64) {
        self.size = self.size.min(size);
        (self.first, self.most) = (self.first.min(size), self.size);
    }

    /// The next step for a user whose request does not fit.
    pub fn advice(&self) -> String {
        let size = self.size;
        if size < self.trained {
            format!("The window is {size} tokens. Set {LENGTH_VARIABLE} to ask for a larger one.")
        } else {
            format!(
                "The window is {size} tokens, which is all that this model has, so a larger {LENGTH_VARIABLE} needs another model."
            )
        }
    }
}

/// The window that the user set. As in Ollama, 0 sets none.
fn chosen_size(env: &Env) -> Result<Option<u64>, Failure> {
    let Some(value) = env.get(LENGTH_VARIABLE) else { return Ok(None) };
    value.trim().parse().map(|size| Some(size).filter(|size| *size > 0)).map_err(|_| {
        Failure::permanent(format!(
            "{LENGTH_VARIABLE} is \"{value}\". Set it to a whole number of tokens, such as 32768."
        ))
    })
}
