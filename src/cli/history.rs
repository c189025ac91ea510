//! The lines typed in earlier runs, in a file that only the user can read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::variables;
use crate::env::{Env, Secrets};
use crate::files;
use crate::files::os::OpenOptionsExt;
use crate::protocol::Result;
use crate::sandbox;
use crate::session::Options;

const VERSION: u32 = 1;
const KEPT: usize = 1_000;
const MAX_ENTRY_BYTES: usize = 16_000;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// How well-known keys and tokens begin.
const KEY_PREFIXES: [&str; 14] = [
    "sk-",
    "sk_",
    "gsk_",
    "xai-",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "eyJ",
    "npm_",
];
const SECRET_NAMES: [&str; 5] = ["key", "token", "secret", "password", "passwd"];

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    text: String,
}

pub(super) struct History {
    /// `None` once it has failed, which is said only once.
    path: Option<PathBuf>,
    /// What the history may not hold.
    secrets: Secrets,
}

impl History {
    pub fn of(options: &Options, shell: &Env) -> Self {
        let mut env = variables::before_session(options, shell);
        env.conceal(options.sandbox.iter().flat_map(sandbox::Options::secrets));
        Self { path: Some(shell.home().join(".gitagent/history.jsonl")), secrets: env.secrets() }
    }

    /// Oldest first.
    pub fn load(&mut self) -> Result<Vec<String>> {
        self.with_file(|path| {
            let bytes = files::read(path, MAX_FILE_BYTES)?.unwrap_or_default();
            let mut older = bytes.split_inclusive(|byte| *byte == b'\n').rev();
            let mut kept: Vec<_> = older.by_ref().take(KEPT).collect();
            kept.reverse();
            if older.nth(KEPT).is_some() {
                files::replace_unchanged(path, Some(&bytes), &kept.concat())?;
            }
            let lines = kept.iter().filter_map(|line| serde_json::from_slice::<Line>(line).ok());
            Ok(lines.filter(|line| line.version == VERSION).map(|line| line.text).collect())
        })
    }

    /// As in a shell, a line that starts with a space is not kept.
    pub fn add(&mut self, text: &str) -> Result<()> {
        if text.starts_with(' ') || text.len() > MAX_ENTRY_BYTES || self.holds_secret(text) {
            return Ok(());
        }
        self.with_file(|path| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let line = serde_json::to_string(&Line { version: VERSION, text: text.into() })? + "\n";
            let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
            file.write_all(line.as_bytes())
        })
    }

    fn with_file<T: Default>(&mut self, work: impl FnOnce(&PathBuf) -> io::Result<T>) -> Result<T> {
        let Some(path) = self.path.take() else { return Ok(T::default()) };
        let done = work(&path)
            .map_err(|error| format!("No history is kept. {}: {error}", path.display()))?;
        self.path = Some(path);
        Ok(done)
    }

    fn holds_secret(&self, text: &str) -> bool {
        let is_key = |word: &str| {
            word.len() >= 20 && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        };
        let is_assigned = text.match_indices(['=', ':']).any(|(at, _)| {
            let name =
                files::text::tail(text[..at].trim_end_matches([' ', '"', '\'']), 8).to_lowercase();
            SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
        });
        let is_in_url = text.split("://").skip(1).any(|rest| {
            let authority = rest.split(['/', ' ', '\n']).next().unwrap_or_default();
            authority.split_once('@').is_some_and(|(user, _)| user.contains(':'))
        });
        self.secrets.mask(text) != text
            || text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(is_key)
            || ["PRIVATE KEY-----", "Bearer "].iter().any(|mark| text.contains(mark))
            || is_assigned
            || is_in_url
    }
}
