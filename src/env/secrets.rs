//! Keeps the values of keys and tokens out of what the model and the logs see.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

/// Shorter values are too likely to be ordinary words.
const MIN_CHARS: usize = 12;
const SECRET_WORDS: [&str; 8] =
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"];
/// These count only as whole words: `BYPASS` and `COMPAT` name no secret.
const SHORT_SECRET_WORDS: [&str; 4] = ["PASS", "PAT", "AUTH", "DSN"];
/// `SSH_KEY_PATH` says where a secret is, and is none itself.
const POINTER_WORDS: [&str; 9] =
    ["PATH", "FILE", "DIR", "URL", "URI", "NAME", "SOCK", "DOMAIN", "ENDPOINT"];

#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that a secret inside another does not break the longer one up.
    entries: Vec<Secret>,
}

#[derive(Clone)]
struct Secret {
    value: String,
    mask: String,
}

impl Secrets {
    pub(super) fn among<'a>(vars: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut found: Vec<_> = vars
            .map(|(name, value)| (name, value.trim()))
            .filter(|(name, value)| value.chars().count() >= MIN_CHARS && is_secret(name, value))
            .collect();
        found.sort_by_key(|&(name, value)| (std::cmp::Reverse(value.len()), value, name));
        found.dedup_by_key(|(_, value)| *value);
        let mut entries: Vec<Secret> = Vec::new();
        let mut counts = HashMap::new();
        for (name, value) in &found {
            // One name can have two values, in the shell and in a file. Each needs its own mask.
            let mask = match counts.entry(name).and_modify(|count| *count += 1).or_insert(1) {
                1 => format!("[masked:{name}]"),
                count => format!("[masked:{name}#{count}]"),
            };
            if value.contains('\n') {
                entries.push(Secret { value: value.replace('\n', "\r\n"), mask: mask.clone() });
            }
            // As a program prints it in JSON.
            let escaped = escape(value);
            let escaped =
                (escaped != *value).then(|| Secret { value: escaped, mask: mask.clone() });
            entries.push(Secret { value: (*value).to_owned(), mask });
            entries.extend(escaped);
        }
        Self { entries }
    }

    /// How many bytes past a cut must be kept for a secret that spans the cut to be recognised.
    pub fn longest(&self) -> usize {
        self.entries.iter().map(|secret| secret.value.len()).max().unwrap_or(0)
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for Secret { value, mask } in &self.entries {
            if text.contains(value) {
                text = text.replace(value, mask).into();
            }
        }
        text
    }

    fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks the strings in serialised JSON, which stays valid.
    pub fn mask_json(&self, json: &mut String) {
        if self.entries.iter().any(|secret| json.contains(&escape(&secret.value)))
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
    pub fn restore<'t>(&self, text: &'t str, file: &[u8]) -> Result<Cow<'t, str>, String> {
        let holds = |needle: &str| memchr::memmem::find(file, needle.as_bytes()).is_some();
        let mut text = Cow::Borrowed(text);
        for Secret { value, mask } in &self.entries {
            if text.contains(mask) && holds(value) {
                text = text.replace(mask, value).into();
            }
        }
        match self.entries.iter().find(|secret| text.contains(&secret.mask) && !holds(&secret.mask))
        {
            Some(Secret { mask, .. }) => Err(format!(
                "{mask} stands for a secret that this file does not hold, so nothing was changed. \
                 Refer to the variable by its name instead."
            )),
            None => Ok(text),
        }
    }
}

fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Such as `postgres://user:password@host/db`.
fn is_url_with_password(value: &str) -> bool {
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    authority.and_then(|it| it.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'))
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if is_url_with_password(value) || (name.starts_with("OTEL_") && name.ends_with("_HEADERS")) {
        return true;
    }
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let is_secret_word = |word: &&str| {
        SHORT_SECRET_WORDS.contains(word) || SECRET_WORDS.iter().any(|end| word.ends_with(end))
    };
    let points_elsewhere = match words.last() {
        Some(&"CREDENTIALS") => std::path::Path::new(value).is_absolute(),
        last => last.is_some_and(|word| POINTER_WORDS.contains(word)),
    };
    words.iter().any(is_secret_word) && !points_elsewhere && !name.starts_with("GIT_CONFIG_KEY_")
}
