//! The one reader of YAML: bounded, strict about duplicate keys, and exact about where a fault is.

pub mod edit;
pub mod lenient;
mod tree;

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct YamlError {
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for YamlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl From<serde_yaml::Error> for YamlError {
    fn from(error: serde_yaml::Error) -> Self {
        Self { line: error.location().map(|place| place.line()), cause: error.to_string() }
    }
}

/// A file's keys of known meaning, and the whole of it with the rest.
#[derive(Debug, Default)]
pub struct Document<T> {
    pub known: T,
    pub whole: Value,
}

/// An empty document gives `T`'s default, and null as the whole.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<Document<T>, YamlError> {
    let tree = tree::build(text)?;
    // From the text, errors have positions and `version: 1.10` stays "1.10". Merge keys are
    // only applied in the tree, whose own lines mean nothing to the user.
    let known = match &tree.value {
        Value::Null => T::default(),
        merged if tree.has_merges => serde_yaml::from_str(&serde_yaml::to_string(merged)?)
            .map_err(|error| {
                let message = error.to_string();
                let cause = message.split(" at line ").next().unwrap_or_default().to_owned();
                YamlError { line: None, cause }
            })?,
        _ => serde_yaml::from_str(text)?,
    };
    Ok(Document { known, whole: tree.value })
}

/// Lays `over` on `base`: maps merge key by key, and lists and scalars replace. An empty value
/// overrides nothing.
pub fn deep_merge(base: &mut Value, over: Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                deep_merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
