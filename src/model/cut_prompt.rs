//! Tells from a reply's token count that the server cut the prompt. Some do that to a prompt that
//! exceeds their window, and answer as if nothing had happened.

use super::client::Setup;
use super::size;
use crate::protocol::{History, Item, Reply};

/// No server has a smaller window.
const MIN_WINDOW: u64 = 2_048;
/// Nearly all text has between these many bytes to a token.
const DENSE: usize = 3;
const SPARSE: usize = 5;
/// A run of letters and digits takes a token for every so many bytes, at the least.
const LONGEST_TOKEN: usize = 12;

pub enum Cut {
    /// The prompt was cut to the window, so the count gives its size.
    AtWindow(u64),
    /// Whole messages were dropped.
    Messages,
}

pub struct Request<'a> {
    pub setup: &'a Setup,
    pub history: &'a History,
    /// Ollama is known to cut prompts and to count all that it keeps, so weaker signs will do.
    pub is_ollama: bool,
    /// If the server has said.
    pub window: Option<u64>,
}

#[derive(Default)]
pub struct Detector {
    /// The last prompt that seemed whole.
    last: Option<Counted>,
}

#[derive(Clone, Copy)]
struct Counted {
    generation: u64,
    items: usize,
    tokens: u64,
}

impl Detector {
    /// `tokens` is the server's count for the prompt of `request`.
    pub fn check(&mut self, request: &Request, tokens: u64) -> Option<Cut> {
        if request.is_at_window(tokens) {
            return Some(Cut::AtWindow(tokens));
        }
        let (generation, items) = (request.history.generation(), request.history.items().len());
        let last = self.last.filter(|last| last.generation == generation && last.items <= items);
        if request.is_ollama && request.lacks_messages(tokens, last) {
            return Some(Cut::Messages);
        }
        self.last = Some(Counted { generation, items, tokens });
        None
    }
}

impl Request<'_> {
    fn estimate(&self, bytes_per_token: usize) -> u64 {
        ((size::of_setup(self.setup) + size::of_items(self.history.items())) / bytes_per_token)
            as u64
    }

    /// The count is a window's size, and the prompt is probably longer.
    fn is_at_window(&self, tokens: u64) -> bool {
        let is_round = tokens.is_power_of_two()
            || (self.is_ollama && (tokens.is_multiple_of(1_000) || tokens.is_multiple_of(1_024)));
        let is_likely = self.is_ollama && self.window.is_none() && tokens.is_power_of_two();
        let bytes_per_token = if is_likely && tokens > MIN_WINDOW { DENSE } else { SPARSE };
        self.window.is_some_and(|window| tokens >= window)
            || (tokens >= MIN_WINDOW && is_round && self.estimate(bytes_per_token) > tokens)
    }

    /// The count is below the least that the prompt can take, or has grown by less than was added.
    fn lacks_messages(&self, tokens: u64, last: Option<Counted>) -> bool {
        let (items, system) = (self.history.items(), least_tokens(&self.setup.system));
        // The system prompt is never dropped, so a count below it is no real count.
        if tokens <= system || self.estimate(DENSE) < self.window.unwrap_or(MIN_WINDOW) {
            return false;
        }
        let grown = last.map_or(0, |last| {
            let (old, new) = items.split_at(last.items);
            (last.tokens.saturating_add(least_of(new))).saturating_sub(self.may_vanish(old, new))
        });
        tokens < grown.max(system + least_of(items))
    }

    /// The most tokens of the last prompt that may rightly be absent from this one.
    fn may_vanish(&self, old: &[Item], new: &[Item]) -> u64 {
        let is_prompt = |item: &Item| matches!(item, Item::Prompt(_));
        let mut bytes = 0;
        // Some chat templates show the tools only when a user's message comes last.
        if old.last().is_some_and(is_prompt) && !new.last().is_some_and(is_prompt) {
            bytes += size::of_tools(&self.setup.tools);
        }
        // Many show thinking only until the user's next message.
        if new.iter().any(is_prompt) {
            let turns = old.iter().rev().take_while(|item| !is_prompt(item));
            bytes += turns.filter_map(reply).map(|reply| reply.thinking().len()).sum::<usize>();
        }
        // Images are left out when the server refuses them.
        let has_images = |item: &Item| match item {
            Item::Prompt(prompt) => !prompt.images.is_empty(),
            Item::Results(results) => results.iter().any(|result| !result.images.is_empty()),
            Item::Reply(_) => false,
        };
        if old.iter().any(has_images) { u64::MAX } else { (bytes / DENSE) as u64 }
    }
}

fn reply(item: &Item) -> Option<&Reply> {
    if let Item::Reply(reply) = item { Some(reply) } else { None }
}

/// Counts only what every chat template shows, which a reply with calls is not.
fn least_of(items: &[Item]) -> u64 {
    let least = |item: &Item| match item {
        Item::Prompt(prompt) => least_tokens(&prompt.content),
        Item::Reply(reply) if reply.calls().next().is_none() => least_tokens(&reply.text()),
        Item::Reply(_) => 0,
        Item::Results(results) => results.iter().map(|result| least_tokens(&result.content)).sum(),
    };
    items.iter().map(least).sum()
}

/// Tokenizers split text at spaces first, so each word takes a token or more.
fn least_tokens(text: &str) -> u64 {
    let of_word = |word: &str| {
        let letters = word.chars().filter(|c| c.is_alphanumeric()).map(char::len_utf8);
        letters.sum::<usize>().div_ceil(LONGEST_TOKEN).max(1) as u64
    };
    text.split_whitespace().map(of_word).sum()
}
