//! The rules for reading hand-written YAML: which keys are the same, and what counts as text, a
//! number, a flag or a list. `deserializer.rs` applies them to types.

use std::time::Duration;

use icu_normalizer::ComposingNormalizerBorrowed;
use serde_json::Value;

use crate::protocol::key_letters;

pub trait Loose {
    /// The value of the first of these keys that has one. Case, `_` and `-` do not count, so
    /// `input_schema` also finds `inputSchema`.
    fn field(&self, keys: &[&str]) -> &Value;

    /// A scalar as trimmed text; blank is absent.
    fn text(&self) -> Option<String>;

    /// A scalar that names one of a few choices. It is in lower case and plain letters, without the
    /// punctuation that people type around a word, so `High.` and `ｈｉｇｈ` both give `high`.
    fn word(&self) -> Option<String> {
        let text = self.text()?;
        let plain = ComposingNormalizerBorrowed::new_nfkc().normalize(&text).to_lowercase();
        let word = plain.trim_matches(|c: char| !c.is_alphanumeric());
        Some(if word.is_empty() { &plain } else { word }.to_owned())
    }

    fn number(&self) -> Option<f64>;

    fn flag(&self) -> Option<bool>;

    /// A list's items, or a lone value as a list of one.
    fn items(&self) -> &[Value];

    fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(Loose::text).collect()
    }

    /// A map's entries, or a list's items under their `name` or `id`.
    fn named(&self) -> Vec<(Option<String>, &Value)>;
}

pub fn is_same_key(first: &str, second: &str) -> bool {
    key_letters(first).eq(key_letters(second))
}

/// Whether `written` is `key`, or a likely typo of it.
pub fn is_near_key(written: &str, key: &str) -> bool {
    let length = key_letters(key).count();
    let max_edits = if length < 9 { 1 } else { 2 };
    let letters = |key| key_letters(key).collect::<String>();
    key_letters(written).count().abs_diff(length) <= max_edits
        && strsim::osa_distance(&letters(written), &letters(key)) <= max_edits
}

impl Loose for Value {
    fn field(&self, keys: &[&str]) -> &Value {
        let find = |key: &&str| {
            let map = self.as_object()?;
            let spellings = map.iter().filter(|(other, _)| is_same_key(other, key));
            let mut values = map.get(*key).into_iter().chain(spellings.map(|(_, value)| value));
            values.find(|value| !value.is_null() && *value != "")
        };
        keys.iter().find_map(find).unwrap_or(&Value::Null)
    }

    fn text(&self) -> Option<String> {
        match self {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(_) | Value::Bool(_) => Some(self.to_string()),
            _ => None,
        }
    }

    fn number(&self) -> Option<f64> {
        self.as_f64()
            .or_else(|| self.as_str()?.trim().parse().ok())
            .filter(|number| number.is_finite())
    }

    fn flag(&self) -> Option<bool> {
        truth(&self.word()?)
    }

    fn items(&self) -> &[Value] {
        match self {
            Value::Null => &[],
            Value::Array(items) => items,
            lone => std::slice::from_ref(lone),
        }
    }

    fn named(&self) -> Vec<(Option<String>, &Value)> {
        match self {
            Value::Object(map) => {
                map.iter().map(|(name, value)| (Some(name.clone()), value)).collect()
            }
            list => list
                .items()
                .iter()
                .map(|item| (item.field(&["id", "name"]).text().or(item.text()), item))
                .collect(),
        }
    }
}

/// `humanInTheLoop`, `Human-In-The-Loop` and `HUMAN_IN_THE_LOOP` as `human_in_the_loop`.
pub fn snake_case(key: &str) -> String {
    let mut snake = String::new();
    let mut follows_lower = false;
    for c in key.chars() {
        if follows_lower && c.is_ascii_uppercase() {
            snake.push('_');
        }
        follows_lower = c.is_ascii_lowercase();
        snake.push(if matches!(c, '-' | ' ') { '_' } else { c.to_ascii_lowercase() });
    }
    snake
}

/// `None` for 0 or less. A value too large for a `Duration` becomes the longest one.
pub fn time_limit(seconds: Option<f64>) -> Option<Duration> {
    let seconds = seconds.filter(|seconds| *seconds > 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub fn truth(word: &str) -> Option<bool> {
    match word.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}
