//! The `plugins:` map of an agent's own `agent.yaml`.

use std::fs::File;
use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::cannot_write;
use crate::files::yaml::{self, Loose, YamlError, edit, is_same_key};
use crate::files::{self, text};
use crate::folders::AgentHome;
use crate::protocol::{ErrorKind, Hint, Result, bail};
use crate::source::{Problem, Source};

const KEY: &str = "plugins";

#[derive(Default)]
pub(super) struct Entry {
    pub name: String,
    pub is_enabled: bool,
    pub source: Option<String>,
    pub version: Option<String>,
}

impl Entry {
    pub fn all_in(plugins: &Value) -> Vec<Self> {
        let read = |(name, written): (Option<String>, &Value)| {
            Some(Self {
                name: name?,
                is_enabled: written.flag().or(written.field(&["enabled"]).flag()) != Some(false),
                source: written.field(&["source"]).text(),
                version: written.field(&["version"]).text(),
            })
        };
        plugins.named().into_iter().filter_map(read).collect()
    }
}

pub(super) struct Entries {
    file: String,
    path: PathBuf,
    saved: String,
    text: String,
    /// `plugins`, as the file spells it.
    key: String,
    plugins: Value,
    _lock: Option<File>,
}

impl Entries {
    pub fn read(home: &AgentHome) -> Result<Self> {
        let source = Source::Folder(home.dir.clone());
        let absent = || {
            let cause = format!("There is no agent.yaml in {}", home.dir.display());
            ErrorKind::NotFound.error(cause).with_hint(Hint::NameAgent)
        };
        let file = source.find_yaml("agent")?.ok_or_else(absent)?;
        let bytes = source.bytes(&file, yaml::MAX_BYTES)?.ok_or_else(absent)?;
        let saved = String::from_utf8(bytes).map_err(|_| Problem::not_utf8(&file))?;
        let (path, text) = (home.dir.join(&file), saved.clone());
        let mut entries =
            Self { file, path, saved, text, key: KEY.into(), plugins: Value::Null, _lock: None };
        entries.apply(Ok(entries.saved.clone()))?;
        Ok(entries)
    }

    /// Locks and reads the entries, in order to change them.
    pub fn lock(home: &AgentHome) -> Result<Self> {
        // Read first, so that no `.gitagent/` is created in a folder that is not an agent.
        Self::read(home)?;
        let lock = home.state.ensure().and_then(|at| files::lock(&at.join("manifest.lock")));
        let lock = lock.map_err(|error| cannot_write(&home.dir, error))?;
        Ok(Self { _lock: Some(lock), ..Self::read(home)? })
    }

    pub fn all(&self) -> Vec<Entry> {
        Entry::all_in(&self.plugins)
    }

    pub fn entry(&self, name: &str) -> Entry {
        self.all().into_iter().find(|entry| entry.name == name).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, key: &str, value: Value) -> Result<()> {
        self.apply(match &self.plugins[name] {
            _ if self.plugins == json!([]) => {
                edit::set(&self.text, &[&self.key], &json!({ name: { key: value } }))
            }
            Value::Object(_) => edit::set(&self.text, &[&self.key, name, key], &value),
            _ => edit::set(&self.text, &[&self.key, name], &json!({ key: value })),
        })
    }

    pub fn unset(&mut self, name: &str, key: &str) -> Result<()> {
        self.apply(edit::remove(&self.text, &[&self.key, name, key]))
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        if self.plugins.as_array().is_some_and(|list| !list.is_empty()) {
            bail!("{}: `{KEY}` is not a map, so edit it by hand", self.file);
        }
        let path: &[&str] = if self.all().iter().all(|entry| entry.name == name) {
            &[&self.key]
        } else {
            &[&self.key, name]
        };
        self.apply(edit::remove(&self.text, path))
    }

    pub fn save(&self) -> Result<()> {
        self.write(&self.text)
    }

    /// Saves, and goes back to the old text if `change`, to the plugin's folder, fails.
    pub fn save_with(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        self.save()?;
        change().or_else(|failure| self.write(&self.saved).and(Err(failure)))
    }

    fn write(&self, text: &str) -> Result<()> {
        if self.text == self.saved {
            return Ok(());
        }
        files::replace(&self.path, text.as_bytes()).map_err(|error| cannot_write(&self.path, error))
    }

    fn apply(&mut self, edited: Result<String, YamlError>) -> Result<()> {
        let placed = |error| Problem::in_yaml(&self.file, error);
        self.text = edited.map_err(placed)?;
        let document = yaml::parse::<IgnoredAny>(&text::decode(self.text.as_bytes()).text);
        let whole = document.map_err(placed)?.whole;
        let mut keys = whole.as_object().into_iter().flat_map(|map| map.keys());
        self.key = keys.find(|key| is_same_key(key, KEY)).map_or(KEY, String::as_str).to_owned();
        self.plugins = whole[&self.key].clone();
        Ok(())
    }
}
