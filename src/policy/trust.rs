//! `~/.gitagent/trust.json`: the user's answers on which folders and repositories may run code.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::env::Env;
use crate::files;
use crate::model;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trust {
    /// The SDK trusts the folder that it was given, as `make` does.
    #[default]
    Given,
    /// So does an unattended command, unless the user has refused it.
    Presumed,
    /// Given by a flag, and remembered.
    Declared,
    /// Ask once, if the agent has parts that need it.
    Ask,
    Withheld,
}

/// Whether a folder's `.env` could use this variable to run code, or to send keys or prompts elsewhere.
pub fn is_risky_variable(name: &str) -> bool {
    const NAMES: [&str; 7] =
        ["PATH", "HOME", "ENV", "BASH_ENV", "NODE_OPTIONS", "XDG_CONFIG_HOME", "SSH_ASKPASS"];
    const PREFIXES: [&str; 6] = ["LD_", "DYLD_", "GIT_", "OTEL_", "E2B_", "BASH_FUNC_"];
    const HARMLESS: [&str; 4] = ["GIT_TOKEN", "GIT_AUTHOR_", "GIT_COMMITTER_", "E2B_API_KEY"];
    const ON_WINDOWS: [&str; 5] = ["APPDATA", "COMSPEC", "PATHEXT", "SYSTEMROOT", "USERPROFILE"];
    let name = &*as_matched(name);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    model::is_endpoint_variable(name)
        || NAMES.contains(&name)
        || (cfg!(windows) && ON_WINDOWS.contains(&name))
        || (starts(&PREFIXES) && !starts(&HARMLESS))
}

/// As [`is_risky_variable`], for a `.env` that is put into the web UI's own process. There a
/// variable can also name a program to open pages with, or let others in.
pub fn is_risky_for_host(name: &str) -> bool {
    const NAMES: [&str; 5] = [
        "BROWSER",
        "GITAGENT_HOST",
        "GITAGENT_ALLOWED_HOSTS",
        "GITAGENT_PASSWORD",
        "GITAGENT_USERNAME",
    ];
    const PREFIXES: [&str; 3] = ["NODE_", "JITI_", "TELEGRAM_"];
    let name = &*as_matched(name);
    is_risky_variable(name)
        || NAMES.contains(&name)
        || (PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && name != "NODE_ENV")
}

/// Windows ignores the letter case of a name.
fn as_matched(name: &str) -> Cow<'_, str> {
    if cfg!(windows) { name.to_ascii_uppercase().into() } else { name.into() }
}

#[derive(Default, Serialize, Deserialize)]
struct Answers {
    version: u32,
    /// By a folder's real path, or a repository's URL.
    trusted: BTreeMap<String, bool>,
}

pub struct TrustStore(PathBuf);

impl TrustStore {
    pub fn of(env: &Env) -> Self {
        Self(env.home().join(".gitagent"))
    }

    /// A store that cannot be read knows nothing, so the user is asked again.
    pub fn answer(&self, subject: &str) -> Option<bool> {
        self.read().ok()?.trusted.get(subject).copied()
    }

    /// Whether `subject` is trusted without asking.
    pub fn knows(&self, trust: Trust, subject: &str) -> bool {
        match trust {
            Trust::Given | Trust::Declared => true,
            Trust::Presumed => self.answer(subject) != Some(false),
            Trust::Ask => self.answer(subject) == Some(true),
            Trust::Withheld => false,
        }
    }

    pub fn remember(&self, subject: &str, is_trusted: bool) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let _lock = files::lock(&self.0.join("trust.lock"))?;
        let mut answers = Answers { version: VERSION, ..self.read()? };
        answers.trusted.insert(subject.to_owned(), is_trusted);
        files::replace(&self.0.join("trust.json"), &serde_json::to_vec_pretty(&answers)?)
    }

    fn read(&self) -> io::Result<Answers> {
        let Some(bytes) = files::read(&self.0.join("trust.json"), MAX_BYTES)? else {
            return Ok(Answers::default());
        };
        match serde_json::from_str::<Answers>(&files::text::decode(&bytes).text)? {
            answers if answers.version > VERSION => {
                Err(io::Error::other("it was written by a newer Gitagent"))
            }
            answers => Ok(answers),
        }
    }
}
