//! The catalogue of known models, from `models.tsv`, which `scripts/refresh-catalog.mjs` writes.

use memchr::memmem;

use super::info::Price;
use crate::model::api::Api;

/// An attribution line, then one tab-separated line per model: provider, id, name, API, context
/// window, output limit, flags and prices.
const TABLE: &str = include_str!("models.tsv");

#[derive(Clone, Copy)]
pub struct Row {
    pub provider: &'static str,
    pub id: &'static str,
    pub name: &'static str,
    pub api: Api,
    pub context_window: u64,
    pub max_tokens: u64,
    flags: &'static str,
    /// `above:input,output,cache read,cache write` for each tier, or `-`.
    prices: &'static str,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Flag {
    Reasoning = b'r',
    Images = b'i',
    NoTemperature = b't',
    /// Every assistant message must have `reasoning_content`, even if it is empty.
    NeedsThinking = b'e',
    /// Its own thinking must not be sent back.
    RefusesThinking = b'n',
    /// Over Messages it takes a level of effort, not a budget of tokens.
    AdaptiveThinking = b'a',
    /// The upstream data no longer lists the model, so the provider may have retired it.
    Legacy = b'x',
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let mut columns = line.split('\t');
        Some(Self {
            provider: columns.next()?,
            id: columns.next()?,
            name: columns.next()?,
            api: columns.next()?.parse().ok()?,
            context_window: columns.next()?.parse().ok()?,
            max_tokens: columns.next()?.parse().ok()?,
            flags: columns.next()?,
            prices: columns.next()?,
        })
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.as_bytes().contains(&(flag as u8))
    }

    /// The levels of effort that it is known to take, from 1 (`low`) to 5 (`max`), lowest first.
    pub fn effort_levels(&self) -> Vec<u8> {
        self.flags.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0').collect()
    }

    pub fn prices(&self) -> Vec<Price> {
        let tier = |text: &str| {
            let (above, rates) = text.split_once(':')?;
            let mut rates = rates.split(',').map(|rate| rate.parse().ok());
            Some(Price {
                above: above.parse().ok()?,
                input: rates.next()??,
                output: rates.next()??,
                cache_read: rates.next()??,
                cache_write: rates.next()??,
            })
        };
        self.prices.split(' ').filter_map(tier).collect()
    }
}

pub fn rows() -> impl Iterator<Item = Row> {
    TABLE.lines().filter_map(Row::parse)
}

pub fn find(provider: &str, id: &str) -> Option<Row> {
    let start = memmem::find(TABLE.as_bytes(), format!("\n{provider}\t{id}\t").as_bytes())?;
    Row::parse(TABLE[start + 1..].lines().next()?)
}

/// The current model whose id has the longest common prefix with `id`. Ties go to the shortest id,
/// then to the highest version.
pub fn nearest(provider: &str, id: &str) -> Option<Row> {
    let shared = |row: &Row| row.id.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count();
    rows()
        .filter(|row| row.provider == provider && row.id != id && !row.has(Flag::Legacy))
        // Sharing only the family's name (`claude-`, `gemini-`) says nothing about the model.
        .filter(|row| shared(row) > id.find('-').map_or(3, |dash| dash + 1))
        .max_by_key(|row| (shared(row), std::cmp::Reverse(row.id.len()), row.id))
}
