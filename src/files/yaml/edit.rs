//! Changes one value in a YAML file and leaves the rest as its author wrote it: comments, layout,
//! line endings and BOM. The result is read back, and refused unless it means what was asked.

use serde_json::{Map, Value, json};
use yaml_edit::{Mapping, YamlFile, YamlNode};

use super::{YamlError, tree};
use crate::files::text::{BOM, Style};

type Entries = Map<String, Value>;

/// Sets the value at a path of keys. Parents that are absent or empty become maps.
pub fn set(text: &str, path: &[&str], value: &Value) -> Result<String, YamlError> {
    change(text, path, |root| {
        let mut place = root;
        for (depth, key) in path.iter().enumerate() {
            if !place.is_object() && !place.is_null() {
                let parent = path[..depth].join(".");
                return Err(refusal(format!("`{parent}` is not a map, so it cannot hold `{key}`")));
            }
            place = &mut place[*key];
        }
        *place = value.clone();
        Ok(())
    })
}

/// Removes the key at a path, if it is there.
pub fn remove(text: &str, path: &[&str]) -> Result<String, YamlError> {
    change(text, path, |root| {
        if let Some((last, parents)) = path.split_last()
            && let Some(Value::Object(parent)) =
                parents.iter().try_fold(root, |place, key| place.get_mut(*key))
        {
            parent.shift_remove(*last);
        }
        Ok(())
    })
}

fn change(
    text: &str,
    path: &[&str],
    apply: impl FnOnce(&mut Value) -> Result<(), YamlError>,
) -> Result<String, YamlError> {
    let style = Style::of(text.as_bytes());
    let mut body = text.trim_start_matches(BOM).to_owned();
    // Nothing can follow a last line that has no end.
    if !body.is_empty() && !body.ends_with('\n') {
        body += if style.crlf { "\r\n" } else { "\n" };
    }
    let old = read(&body)?;
    let mut new = Value::Object(old.clone());
    apply(&mut new)?;
    if new.as_object() == Some(&old) {
        return Ok(text.to_owned());
    }
    let edited = new.as_object().and_then(|new| {
        let edited = rewrite(&body, &old, new).or_else(|| {
            // A document of `---` alone has no map to add to.
            Some(body + &Style { bom: false, ..style }.apply(&serde_yaml::to_string(new).ok()?))
        });
        edited.filter(|edited| read(edited).is_ok_and(|found| found == *new))
    });
    let edited = edited.ok_or_else(|| {
        let key = path.join(".");
        refusal(format!("`{key}` cannot be changed without changing other keys; edit it by hand"))
    })?;
    Ok(if style.bom { format!("{BOM}{edited}") } else { edited })
}

fn read(text: &str) -> Result<Entries, YamlError> {
    match tree::build(text)? {
        Value::Null => Ok(Entries::new()),
        Value::Object(entries) => Ok(entries),
        _ => Err(refusal("is not a map of keys and values".into())),
    }
}

fn rewrite(text: &str, old: &Entries, new: &Entries) -> Option<String> {
    let file: YamlFile = text.parse().ok()?;
    reconcile(&file.ensure_document().as_mapping()?, old, new)?;
    Some(file.to_string())
}

/// Touches only the entries that differ, so that a map which is set whole keeps its comments.
fn reconcile(written: &Mapping, old: &Entries, new: &Entries) -> Option<()> {
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        match (written.get_mapping(spelling(written, key)?), old.get(key), value) {
            (Some(inner), Some(Value::Object(old)), Value::Object(new)) if !old.is_empty() => {
                reconcile(&inner, old, new)?;
            }
            _ => written.set(spelling(written, key)?, node(value)?),
        }
    }
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        written.remove(spelling(written, key)?);
    }
    Some(())
}

/// A key as the file has it, where `404` and `"404"` differ.
fn spelling(written: &Mapping, key: &str) -> Option<YamlNode> {
    let is_key = |other: &YamlNode| other.as_scalar().is_some_and(|name| name.as_string() == key);
    written.keys().find(is_key).or_else(|| node(&key.into()))
}

fn node(value: &Value) -> Option<YamlNode> {
    let text = serde_yaml::to_string(&json!({ "value": value })).ok()?;
    text.parse::<YamlFile>().ok()?.document()?.get("value")
}

fn refusal(cause: String) -> YamlError {
    YamlError { line: None, cause }
}
