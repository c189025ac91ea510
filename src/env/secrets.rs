//! Keeps the values of keys and tokens out of what the model and the logs see.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{secret_rules, tokens};
use crate::protocol::{Error, Result};

const MASK_START: &str = "[masked:";
/// How far back the start of a mask is looked for.
const MAX_NAME_BYTES: usize = 256;

/// A set that only grows, and that its clones share. A value that has been replaced in its file
/// stays a secret, and a mask never changes its meaning.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Masking works on a snapshot, so a long text blocks nobody.
    known: Mutex<Arc<Known>>,
    sources: Mutex<Vec<Box<dyn SecretSource>>>,
}

/// A place in which secrets can appear while a session runs.
pub trait SecretSource: Send {
    /// The names and values that may be new since the last call. It may block.
    fn read_changes(&mut self) -> Vec<(String, String)>;
    /// Whether a look at a few files' metadata shows that there is nothing new. It reads no folder.
    fn is_unchanged_at_a_glance(&self) -> bool;
}

#[derive(Clone, Default)]
struct Known {
    /// Longest first, so that a secret inside another does not break the longer one up.
    entries: Vec<Secret>,
    values: HashSet<String>,
    /// How many values each name has had.
    counts: HashMap<String, usize>,
}

#[derive(Clone)]
struct Secret {
    value: String,
    mask: String,
}

impl Known {
    fn add(&mut self, name: String, value: String) {
        if !self.values.insert(value.clone()) {
            return;
        }
        // One name can have two values, in the shell and in a file. Each needs its own mask.
        let mask = match *self.counts.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1) {
            1 => format!("{MASK_START}{name}]"),
            count => format!("{MASK_START}{name}#{count}]"),
        };
        // As a file with CRLF has it, and as a program prints it in JSON.
        let spellings = [value.replace('\n', "\r\n"), escape(&value)];
        let others = spellings.into_iter().filter(|spelling| *spelling != value);
        self.entries.extend(others.map(|value| Secret { value, mask: mask.clone() }));
        self.entries.push(Secret { value, mask });
    }
}

impl Secrets {
    fn known(&self) -> Arc<Known> {
        self.0.known.lock().clone()
    }

    /// Adds the secrets among these variables.
    pub fn add_variables<'a>(&self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let found =
            variables.into_iter().flat_map(|(name, it)| secret_rules::in_variable(name, it));
        self.add(found.collect());
    }

    /// Adds names and values that the rules have already found to be secret.
    pub fn add(&self, mut found: Vec<(String, String)>) {
        let mut known = self.0.known.lock();
        found.retain(|(_, value)| !value.is_empty() && !known.values.contains(value));
        if found.is_empty() {
            return;
        }
        // The same secrets get the same masks in every run, in whatever order they were found.
        found.sort_by(|a, b| (b.1.len(), &a.1, &a.0).cmp(&(a.1.len(), &b.1, &b.0)));
        let known = Arc::make_mut(&mut known);
        found.into_iter().for_each(|(name, value)| known.add(name, value));
        known.entries.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
    }

    /// Adds all that `other` knows.
    pub fn absorb(&self, other: &Self) {
        let name = |mask: &str| mask[MASK_START.len()..mask.len() - 1].to_owned();
        self.add(
            other.known().entries.iter().map(|it| (name(&it.mask), it.value.clone())).collect(),
        );
    }

    /// From now on, [`Self::refresh`] asks `source`.
    pub fn watch(&self, source: Box<dyn SecretSource>) {
        self.0.sources.lock().push(source);
    }

    /// Adds the secrets that have appeared in the watched places. It blocks.
    pub fn refresh(&self) {
        // Held to the end, so that a second caller does not go on before the new ones are known.
        let mut sources = self.0.sources.lock();
        self.add(sources.iter_mut().flat_map(|source| source.read_changes()).collect());
    }

    /// Whether [`Self::refresh`] is known to be needless. This is quick, and waits for no lock.
    pub fn is_fresh(&self) -> bool {
        let sources = self.0.sources.try_lock();
        sources.is_some_and(|all| all.iter().all(|source| source.is_unchanged_at_a_glance()))
    }

    /// The set only grows, so the same count means the same masks.
    pub fn count(&self) -> usize {
        self.known().entries.len()
    }

    /// How many bytes past a cut must be kept for a secret that spans the cut to be recognised.
    pub fn longest(&self) -> usize {
        self.known().entries.first().map_or(0, |secret| secret.value.len())
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        self.known().entries.iter().any(|secret| holds(bytes, &secret.value))
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.known().entries {
            if holds(text.as_bytes(), &secret.value) {
                text = secret.mask_in(&text).into();
            }
        }
        text
    }

    /// For text that is to be committed: also masks what only has the form of a well-known token.
    pub fn mask_with_tokens(&self, text: &str) -> String {
        tokens::FORMS.replace_all(&self.mask(text), "[masked]").into_owned()
    }

    fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks the strings in serialised JSON, which stays valid.
    pub fn mask_json(&self, json: &mut String) {
        if self.known().entries.iter().any(|secret| json.contains(&escape(&secret.value)))
            && let Ok(mut value) = serde_json::from_str(json)
        {
            self.mask_value(&mut value);
            *json = value.to_string();
        }
    }

    fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(map) => {
                for (mut key, mut item) in std::mem::take(map) {
                    self.mask_in_place(&mut key);
                    self.mask_value(&mut item);
                    map.insert(key, item);
                }
            }
            _ => {}
        }
    }

    /// Puts back the secrets that `file` holds where `text` has their masks, so that a model which
    /// read a masked file can change it. Any other mask is refused: it would be stored in place of
    /// a secret, and filling it in would copy the secret somewhere new.
    pub fn restore<'t>(&self, text: &'t str, file: &[u8]) -> Result<Cow<'t, str>> {
        let known = self.known();
        let mut text = Cow::Borrowed(text);
        for Secret { value, mask } in &known.entries {
            if text.contains(mask) && holds(file, value) {
                text = text.replace(mask, value).into();
            }
        }
        match known.entries.iter().find(|it| text.contains(&it.mask) && !holds(file, &it.mask)) {
            Some(Secret { mask, .. }) => Err(format!(
                "{mask} stands for a secret that this file does not hold, so nothing was changed. \
                 Refer to the variable by its name instead."
            )
            .into()),
            None => Ok(text),
        }
    }

    /// The first mask in `text` that stands for a secret. Other text that only looks like a mask,
    /// as in source code, does not count.
    pub fn find_mask(&self, text: &str) -> Option<String> {
        let text = &text[text.find(MASK_START)?..];
        self.known().entries.iter().find(|it| text.contains(&it.mask)).map(|it| it.mask.clone())
    }

    /// Describes the first secret or well-known token that `text` holds and `old` does not.
    pub fn find_added(&self, text: &str, old: &[u8]) -> Option<String> {
        let known = self.known();
        let secret =
            known.entries.iter().find(|it| text.contains(&it.value) && !holds(old, &it.value));
        secret.map(|secret| format!("the secret {}", secret.mask)).or_else(|| {
            let token = tokens::FORMS.find_iter(text).find(|it| !holds(old, it.as_str()))?;
            let start: String = token.as_str().trim_start_matches('-').chars().take(5).collect();
            Some(format!("what looks like a key or token ({start}…)"))
        })
    }

    /// Refuses text that would add a secret to memory or a skill, whose file now holds `old`.
    pub fn refuse_added(&self, text: &str, old: &[u8]) -> Result<()> {
        let Some(found) = self.find_added(text, old) else { return Ok(()) };
        Err(Error::from(format!(
            "Nothing was saved, because the text holds {found}. Memory and skills are committed \
             and shared. Say where the secret is kept instead, such as the name of its variable."
        )))
    }
}

impl Secret {
    fn mask_in(&self, text: &str) -> String {
        let (mut masked, mut from) = (String::with_capacity(text.len()), 0);
        for (at, _) in text.match_indices(&self.value) {
            let end = at + self.value.len();
            if !is_in_mask(text.as_bytes(), at, end) {
                masked.extend([&text[from..at], &self.mask]);
                from = end;
            }
        }
        masked + &text[from..]
    }
}

/// One secret may be part of another's name, as in `KEY_VARIABLE=OPENAI_API_KEY`.
fn is_in_mask(text: &[u8], start: usize, end: usize) -> bool {
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_#".contains(*byte);
    let before = text[..start].iter().rev().take(MAX_NAME_BYTES).take_while(is_name).count();
    let after = text[start..].iter().take(MAX_NAME_BYTES).take_while(is_name).count();
    text[..start - before].ends_with(MASK_START.as_bytes())
        && start + after >= end
        && text[start + after..].starts_with(b"]")
}

fn holds(bytes: &[u8], needle: &str) -> bool {
    memchr::memmem::find(bytes, needle.as_bytes()).is_some()
}

fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
