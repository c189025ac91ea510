//! Matches memory entries against text that the user gives.

use std::sync::LazyLock;

use regex::Regex;

use super::entry::{fold, key};

/// Matches a word character. Scripts that do not separate words with spaces are excluded, so that
/// every position in them counts as a boundary.
static JOINS: LazyLock<Regex> = LazyLock::new(|| {
    let unspaced =
        r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー";
    Regex::new(&format!(r"[\p{{L}}\p{{N}}\p{{M}}--[{unspaced}]]")).expect("the pattern is valid")
});

/// Matching ignores letter case and spacing.
pub enum Pattern {
    Part(String),
    Words(String),
    /// Matches a whole entry, with or without its bullet.
    Entry(Option<String>),
}

impl Pattern {
    pub fn part(text: &str) -> Self {
        Self::Part(fold(text))
    }

    pub fn words(text: &str) -> Self {
        Self::Words(fold(text))
    }

    pub fn entry(text: &str) -> Self {
        Self::Entry(key(text))
    }

    pub(super) fn matches(&self, entry: &str) -> bool {
        match self {
            Self::Part(text) => fold(entry).contains(text),
            Self::Entry(wanted) => wanted.is_some() && key(entry) == *wanted,
            Self::Words(words) => {
                let entry = fold(entry);
                entry.char_indices().any(|(at, _)| {
                    entry[at..].starts_with(words)
                        && is_boundary(&entry, at)
                        && is_boundary(&entry, at + words.len())
                })
            }
        }
    }
}

fn is_boundary(text: &str, at: usize) -> bool {
    let joins = |c: Option<char>| c.is_some_and(|c| JOINS.is_match(c.encode_utf8(&mut [0; 4])));
    !(joins(text[..at].chars().next_back()) && joins(text[at..].chars().next()))
}
