//! Detects from the reported token count that the server truncated the prompt. Some servers do this
//! silently when a prompt exceeds their context window.

use super::images::images_of;
use super::setup::Setup;
use super::size;
use crate::protocol::{History, Item};

/// No server has a smaller window.
const MIN_WINDOW: u64 = 2_048;
/// Nearly all text has between `DENSE` and `SPARSE` bytes per token.
const DENSE: usize = 3;
const SPARSE: usize = 5;
/// A run of letters and digits takes at least one token per this many bytes.
const LONGEST_TOKEN: usize = 12;

pub enum Truncation {
    /// The prompt was truncated to the context window, which has this many tokens.
    AtWindow(u64),
    /// Whole messages were dropped.
    Messages,
}

pub struct Request<'a> {
    pub setup: &'a Setup,
    pub history: &'a History,
    /// Ollama is known to truncate prompts and to report accurate counts, so weaker evidence is
    /// enough.
    pub is_ollama: bool,
    /// The size of the context window, if known.
    pub window: Option<u64>,
}

#[derive(Default)]
pub struct TruncationDetector {
    /// The last prompt that did not appear truncated.
    last: Option<CountedPrompt>,
}

#[derive(Clone, Copy)]
struct CountedPrompt {
    generation: u64,
    items: usize,
    tokens: u64,
}

impl TruncationDetector {
    /// `tokens` is the server's count for the prompt of `request`.
    pub fn check(&mut self, request: &Request, tokens: u64) -> Option<Truncation> {
        if request.is_at_window(tokens) {
            return Some(Truncation::AtWindow(tokens));
        }
        let (generation, items) = (request.history.generation(), request.history.items().len());
        let last = self.last.filter(|last| last.generation == generation && last.items <= items);
        if request.is_ollama && request.lacks_messages(tokens, last) {
            return Some(Truncation::Messages);
        }
        self.last = Some(CountedPrompt { generation, items, tokens });
        None
    }
}

impl Request<'_> {
    fn estimate(&self, bytes_per_token: usize) -> u64 {
        ((size::of_setup(self.setup) + size::of_items(self.history.items())) / bytes_per_token)
            as u64
    }

    /// Whether `tokens` looks like a window size while the prompt is probably longer.
    fn is_at_window(&self, tokens: u64) -> bool {
        let is_round = tokens.is_power_of_two()
            || (self.is_ollama && (tokens.is_multiple_of(1_000) || tokens.is_multiple_of(1_024)));
        let is_likely = self.is_ollama && self.window.is_none() && tokens.is_power_of_two();
        let bytes_per_token = if is_likely && tokens > MIN_WINDOW { DENSE } else { SPARSE };
        self.window.is_some_and(|window| tokens >= window)
            || (tokens >= MIN_WINDOW && is_round && self.estimate(bytes_per_token) > tokens)
    }

    /// Whether `tokens` is below the minimum for this prompt, or grew by less than what was added.
    fn lacks_messages(&self, tokens: u64, last: Option<CountedPrompt>) -> bool {
        let (items, system) = (self.history.items(), min_tokens(&self.setup.system));
        // The system prompt is never dropped, so a count below it is no real count.
        if tokens <= system || self.estimate(DENSE) < self.window.unwrap_or(MIN_WINDOW) {
            return false;
        }
        let grown = last.map_or(0, |last| {
            let (old, new) = items.split_at(last.items);
            (last.tokens.saturating_add(min_tokens_of_items(new)))
                .saturating_sub(self.max_omitted_tokens(old, new))
        });
        tokens < grown.max(system + min_tokens_of_items(items))
    }

    /// An upper bound on the tokens of the previous prompt that the server may legitimately omit
    /// now.
    fn max_omitted_tokens(&self, old: &[Item], new: &[Item]) -> u64 {
        let is_prompt = |item: &Item| matches!(item, Item::Prompt(_));
        let mut bytes = 0;
        // Some chat templates show the tools only when a user's message comes last.
        if old.last().is_some_and(is_prompt) && !new.last().is_some_and(is_prompt) {
            bytes += size::of_tools(&self.setup.tools);
        }
        // Many show thinking only until the user's next message.
        if new.iter().any(is_prompt) {
            for item in old.iter().rev().take_while(|item| !is_prompt(item)) {
                if let Item::Reply(reply) = item {
                    bytes += reply.thinking().len();
                }
            }
        }
        // Images are left out when the server refuses them.
        let has_images = |item| !images_of(item).is_empty();
        if old.iter().any(has_images) { u64::MAX } else { (bytes / DENSE) as u64 }
    }
}

/// A lower bound on the tokens of `items`. Replies with calls are skipped, because some chat
/// templates omit their text.
fn min_tokens_of_items(items: &[Item]) -> u64 {
    let least = |item: &Item| match item {
        Item::Prompt(prompt) => min_tokens(&prompt.content),
        Item::Reply(reply) if reply.calls().next().is_none() => min_tokens(&reply.text()),
        Item::Reply(_) => 0,
        Item::Results(results) => results.iter().map(|result| min_tokens(&result.content)).sum(),
    };
    items.iter().map(least).sum()
}

/// Tokenizers split text at spaces first, so each word takes a token or more.
fn min_tokens(text: &str) -> u64 {
    let of_word = |word: &str| {
        let letters = word.chars().filter(|c| c.is_alphanumeric()).map(char::len_utf8);
        letters.sum::<usize>().div_ceil(LONGEST_TOKEN).max(1) as u64
    };
    text.split_whitespace().map(of_word).sum()
}
