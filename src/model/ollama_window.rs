//! The context window that requests ask Ollama for. Ollama runs a model with far less context than
//! it was trained for, often 4,096 tokens, and cuts a longer prompt without saying so. Its own API
//! can report the window, set it and refuse to cut; its `/v1` can do none of that.

use crate::env::Env;
use crate::model::failure::Failure;

pub const LENGTH_VARIABLE: &str = "OLLAMA_CONTEXT_LENGTH";
/// The largest window that is requested automatically, since it takes memory. Ollama recommends
/// this size for agents.
const MAX_AUTO_SIZE: u64 = 65_536;
/// Tokens reserved for the reply, so that few replies reach the end of the window.
const REPLY_RESERVE: u64 = 2_048;

/// The `num_ctx` of requests. A change reloads the model, so it moves in few, large steps.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub size: u64,
    /// The size that the server or the user chose.
    initial: u64,
    /// The size that it may grow to.
    pub max: u64,
    /// What the model was trained for.
    trained: u64,
}

impl Window {
    /// A window with a size that the user set. It never grows.
    pub fn fixed(size: u64, trained: u64) -> Self {
        let size = size.min(trained);
        Self { size, initial: size, max: size, trained }
    }

    pub fn growing(size: u64, trained: u64) -> Self {
        Self { max: size.max(MAX_AUTO_SIZE).min(trained), ..Self::fixed(size, trained) }
    }

    /// Grows until a prompt of about this many tokens fits, or the maximum is reached.
    pub fn make_room(&mut self, tokens: u64) {
        while self.size < tokens + REPLY_RESERVE && self.grow() {}
    }

    /// Doubles the size, up to the maximum. Returns false if it is already there.
    pub fn grow(&mut self) -> bool {
        let larger = self.size.saturating_mul(2).min(self.max);
        std::mem::replace(&mut self.size, larger) < larger
    }

    /// Undoes the last doubling and makes that the maximum. Returns false if the window never grew.
    pub fn shrink(&mut self) -> bool {
        let has_grown = self.size > self.initial;
        if has_grown {
            self.cap((self.size / 2).max(self.initial));
        }
        has_grown
    }

    /// Returns to the initial size, because the `/v1` API cannot set the window.
    pub fn stop_growing(&mut self) {
        self.cap(self.initial);
    }

    /// Lowers the size and the maximum to a limit that the server has been seen to apply.
    pub fn cap(&mut self, size: u64) {
        self.size = self.size.min(size);
        (self.initial, self.max) = (self.initial.min(size), self.size);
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
pub fn chosen_size(env: &Env) -> Result<Option<u64>, Failure> {
    let Some(value) = env.get(LENGTH_VARIABLE) else { return Ok(None) };
    value.trim().parse().map(|size| Some(size).filter(|size| *size > 0)).map_err(|_| {
        Failure::permanent(format!(
            "{LENGTH_VARIABLE} is \"{value}\". Set it to a whole number of tokens, such as 32768."
        ))
    })
}
