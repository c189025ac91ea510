//! The one reader of YAML: bounded, strict about duplicate keys, and exact about where a fault is.

pub mod edit;
pub mod frontmatter;
pub mod lenient;
mod loose;
mod tree;
mod typing;

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use loose::{Loose, is_near_key, is_same_key, snake_case};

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
    let text = &*typing::plain_layout(text);
    let tree = tree::build(text).map_err(|error| typing::explain(error, text))?;
    // From the text, errors have positions and `version: 1.10` stays "1.10". Merge keys are
    // only applied in the tree.
    let known = match &tree.value {
        Value::Null => T::default(),
        merged if tree.has_merges => from_tree(merged)?,
        _ => serde_yaml::from_str(text)?,
    };
    Ok(Document { known, whole: tree.value })
}

/// A whole document, for files whose shape varies too much for a type.
pub fn parse_tree(text: &str) -> Result<Value, YamlError> {
    let built = tree::build(&typing::plain_layout(text));
    built.map(|tree| tree.value).map_err(|error| typing::explain(error, text))
}

/// Reads part of a tree as YAML would, so that `name: 7` is still a string.
pub fn from_tree<T: DeserializeOwned>(tree: &Value) -> Result<T, YamlError> {
    serde_yaml::from_str(&serde_yaml::to_string(tree)?).map_err(|error| {
        // The lines of that text mean nothing to the user.
        let message = error.to_string();
        YamlError {
            line: None,
            cause: message.split(" at line ").next().unwrap_or_default().into(),
        }
    })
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
