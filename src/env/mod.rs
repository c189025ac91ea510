//! One query's view of the machine: variables, working folder, and the secrets among them.
//! Nothing here reads or changes the process's own environment.

mod dotenv;
mod expand;
pub mod secret_rules;
mod secrets;
mod tokens;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::Deserialize;

pub use dotenv::{is_dotenv, may_hold_secrets, with_variable};
pub use secrets::{SecretSource, Secrets};

#[derive(Clone, Default, Deserialize)]
pub struct Env {
    /// Clones share them until one makes a change.
    vars: Arc<HashMap<String, String>>,
    cwd: PathBuf,
    home: PathBuf,
    /// Every entry of the `.env` files: one that lost to another value is still a secret.
    #[serde(skip)]
    file_entries: Vec<(String, String)>,
    /// Set once this is one query's environment. Its clones then share what secrets are found.
    #[serde(skip)]
    secrets: Option<Secrets>,
    /// Models' keys by provider. They are no variables, so no program that is run gets them.
    #[serde(skip)]
    api_keys: Arc<HashMap<String, String>>,
}

/// Who wins when a `.env` file and the host both set a variable.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Precedence {
    #[default]
    Host,
    Files,
}

impl Env {
    pub fn new(vars: HashMap<String, String>, cwd: PathBuf, home: PathBuf) -> Self {
        Self { vars: vars.into(), cwd, home, ..Self::default() }
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.vars.get(self.spelling(name)).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Windows ignores the letter case of a name, and mostly calls `PATH` `Path`.
    fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        if !cfg!(windows) {
            return name;
        }
        self.vars.keys().find(|known| known.eq_ignore_ascii_case(name)).map_or(name, String::as_str)
    }

    pub fn vars(&self) -> impl Iterator<Item = (&str, &str)> {
        self.vars.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The folder for temporary files.
    pub fn temp(&self) -> PathBuf {
        let named = self.get("TMPDIR").or(self.get("TEMP").filter(|_| cfg!(windows)));
        self.folder(Some(Path::new(named.unwrap_or("/tmp"))))
    }

    /// `path` made absolute: `~` is the home folder, and anything relative starts at `base`.
    pub fn resolve(&self, base: &Path, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let joined = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) if let Some(native) = self.native_path(path) => native,
            Err(_) => base.join(path),
        };
        joined.components().filter(|part| *part != Component::CurDir).collect()
    }

    /// The zone that `TZ` names, or else the system's.
    pub fn time_zone(&self) -> TimeZone {
        TimeZone::try_system_with_tz_env(self.get("TZ").map(str::as_bytes)).unwrap_or(TimeZone::UTC)
    }

    /// On Windows, Git's shell calls `C:\` `/c` and the temporary folder `/tmp`. Models pass on the
    /// paths that commands print.
    fn native_path(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.to_str().filter(|_| cfg!(windows))?.strip_prefix('/')?;
        let (top, rest) = inside.split_once('/').unwrap_or((inside, ""));
        let root = match top.as_bytes() {
            b"tmp" => self.get("TEMP")?.to_owned(),
            [letter] if letter.is_ascii_alphabetic() => top.to_ascii_uppercase() + ":",
            _ => return None,
        };
        Some(format!("{root}/{rest}").into())
    }

    /// The folder that the user named, or the current one, as Node's `path.resolve` spells it.
    pub fn folder(&self, given: Option<&Path>) -> PathBuf {
        let mut folder = PathBuf::new();
        for part in self.resolve(&self.cwd, given.unwrap_or(&self.cwd)).components() {
            match part {
                Component::ParentDir => drop(folder.pop()),
                part => folder.push(part),
            }
        }
        folder
    }

    /// Adds the texts of `.env` files, of which later ones win.
    pub fn add_dotenv(&mut self, files: &[String], precedence: Precedence) {
        // The environment that this one was cloned from may serve other queries.
        self.secrets = None;
        let entries: Vec<_> = files.iter().flat_map(|text| dotenv::parse(text)).collect();
        let winners: HashMap<_, _> =
            entries.iter().filter(|(_, value)| !value.is_empty()).cloned().collect();
        for (name, value) in winners {
            if precedence == Precedence::Files || self.get(&name).is_none() {
                self.set(&name, value);
            }
        }
        self.file_entries.extend(entries);
    }

    /// The variables that `other` lacks, or has with another value.
    pub fn changes<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.vars().filter(|(name, _)| self.get(name) != other.get(name))
    }

    /// With these variables as `other` has them.
    pub fn reverting(&self, names: &[String], other: &Self) -> Self {
        let mut reverted = self.clone();
        let vars = Arc::make_mut(&mut reverted.vars);
        for name in names {
            vars.remove(name);
            vars.extend(other.vars.get(name).map(|value| (name.clone(), value.clone())));
        }
        reverted
    }

    pub fn set(&mut self, name: &str, value: String) {
        let name = self.spelling(name).to_owned();
        self.secrets.iter().for_each(|secrets| secrets.add_variables([(&*name, &*value)]));
        Arc::make_mut(&mut self.vars).insert(name, value);
    }

    pub fn api_key(&self, provider: &str) -> Option<&str> {
        self.api_keys.get(provider).map(String::as_str)
    }

    pub fn api_key_providers(&self) -> impl Iterator<Item = &str> {
        self.api_keys.keys().map(String::as_str)
    }

    pub fn set_api_key(&mut self, provider: &str, key: &str) {
        self.conceal([(format!("{}_API_KEY", provider.to_uppercase()), key.trim().into())]);
        Arc::make_mut(&mut self.api_keys).insert(provider.into(), key.trim().into());
    }

    /// Adds a setting for every git that is run with these variables.
    pub fn add_git_setting(&mut self, key: &str, value: &str) {
        let count: usize = self.get("GIT_CONFIG_COUNT").and_then(|n| n.parse().ok()).unwrap_or(0);
        self.set(&format!("GIT_CONFIG_KEY_{count}"), key.into());
        self.set(&format!("GIT_CONFIG_VALUE_{count}"), value.into());
        self.set("GIT_CONFIG_COUNT", (count + 1).to_string());
    }

    /// Counts these among the possible secrets, without setting them.
    pub fn conceal(&mut self, entries: impl IntoIterator<Item = (String, String)>) {
        let known = self.file_entries.len();
        self.file_entries.extend(entries);
        if let Some(secrets) = &self.secrets {
            secrets.add_variables(borrowed(&self.file_entries[known..]));
        }
    }

    /// From now on, [`Self::secrets`] gives one and the same set, here and in later clones.
    pub fn share_secrets(&mut self) -> Secrets {
        let secrets = self.secrets();
        self.secrets = Some(secrets.clone());
        secrets
    }

    pub fn secrets(&self) -> Secrets {
        self.secrets.clone().unwrap_or_else(|| {
            let secrets = Secrets::default();
            self.add_secrets_to(&secrets);
            secrets
        })
    }

    pub fn add_secrets_to(&self, secrets: &Secrets) {
        // The shell's `PWD` is a folder, and wrappers copy it to names such as `ORIGINAL_PWD`.
        let vars =
            self.vars().filter(|(name, value)| *name != "PWD" && Path::new(value) != self.cwd);
        secrets.add_variables(vars.chain(borrowed(&self.file_entries)));
        secrets.add(self.git_logins());
    }

    /// Git also takes settings from pairs of variables.
    fn git_logins(&self) -> Vec<(String, String)> {
        let settings = self.vars().filter_map(|(name, key)| {
            let number = name.strip_prefix("GIT_CONFIG_KEY_")?;
            Some((key, self.get(&format!("GIT_CONFIG_VALUE_{number}"))?))
        });
        settings.flat_map(|(key, value)| secret_rules::in_git_setting(key, value)).collect()
    }
}

fn borrowed(entries: &[(String, String)]) -> impl Iterator<Item = (&str, &str)> {
    entries.iter().map(|(name, value)| (name.as_str(), value.as_str()))
}
