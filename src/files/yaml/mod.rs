//! Reads and edits YAML. Reading limits size and depth, refuses duplicate keys, is lenient about
//! spelling, and gives the line of each error.

mod deserializer;
pub mod edit;
mod error;
pub mod frontmatter;
pub mod lenient;
mod locate;
mod pasted;
mod tree;

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use deserializer::{Count, KnownKeys};
pub use error::YamlError;
pub use lenient::{Loose, is_near_key, is_same_key, snake_case};
pub use tree::MAX_BYTES;

use crate::protocol::{ErrorContext, Result};

/// A file, both as a type and as the tree that also has its unknown keys.
#[derive(Debug, Default, Clone)]
pub struct Document<T> {
    pub known: T,
    pub whole: Value,
    pub known_keys: Vec<KnownKeys>,
}

/// An empty document gives `T`'s default, and null as the whole.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<Document<T>, YamlError> {
    let whole = parse_tree(text)?;
    if whole.is_null() {
        return Ok(Document::default());
    }
    let (known, known_keys) = deserializer::deserialize(&whole).map_err(|error| YamlError {
        line: locate::line_of(&pasted::plain_layout(text), &error.path),
        cause: error.to_string(),
    })?;
    Ok(Document { known, whole, known_keys })
}

/// A whole document, for files whose shape varies too much for a type.
pub fn parse_tree(text: &str) -> Result<Value, YamlError> {
    tree::build(&pasted::plain_layout(text)).map_err(|error| pasted::explain(error, text))
}

/// For a text that [`parse_tree`] accepts: its tree, in which `2.50` and `True` are those texts.
pub fn parse_as_typed(text: &str) -> Result<Value, YamlError> {
    tree::build_as_typed(&pasted::plain_layout(text))
}

/// Deserialises a tree, or part of one, as [`parse`] does. An error has no line.
pub fn from_tree<T: DeserializeOwned>(tree: &Value) -> Result<T, YamlError> {
    let read = deserializer::deserialize(tree).map(|(known, _)| known);
    read.map_err(|error| YamlError { line: None, cause: error.to_string() })
}

/// Saves YAML text through `put`, unless it is too large to be read again.
pub fn write<T>(path: &Path, text: &str, put: impl FnOnce(&[u8]) -> io::Result<T>) -> Result<T> {
    let written =
        super::check_size(text.len() as u64, MAX_BYTES).and_then(|()| put(text.as_bytes()));
    written.context(format!("{} cannot be written", path.display()))
}

/// Merges `over` into `base`: maps merge key by key, and lists and scalars replace. An empty value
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
