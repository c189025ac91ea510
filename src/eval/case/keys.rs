//! Refuses the keys that a case does not know. A misspelt one would silently weaken a test.

use serde_json::Value;

use crate::files::yaml::{is_near_key, is_same_key};
use crate::protocol::{Result, bail};

pub(super) fn check_keys(written: &Value, known: &[&str]) -> Result<()> {
    let mut keys = written.as_object().into_iter().flat_map(|map| map.keys());
    let Some(key) = keys.find(|key| !known.iter().any(|it| is_same_key(it, key))) else {
        return Ok(());
    };
    match known.iter().find(|it| is_near_key(key, it) || key.to_lowercase().starts_with(*it)) {
        Some(meant) => bail!("there is no key `{key}`; did you mean `{meant}`?"),
        None => bail!("there is no key `{key}`. The keys are: {}", known.join(", ")),
    }
}
