//! Where an agent is, and what a settings page changes: its model and its variables.

use std::fs::File;
use std::io;
use std::path::Path;

use serde::Serialize;

use super::Service;
use crate::env::{Env, Precedence};
use crate::files::text::BOM;
use crate::files::yaml::{self, edit};
use crate::files::{self, os};
use crate::model::{self, Model, Role};
use crate::policy::{TrustStore, UNTRUSTED_DIR};
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};
use crate::source::{self, Problem, Source};
use crate::{env, git, memory};

const DOTENV: &str = ".env";

/// Absolute paths.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AgentFolders {
    pub agent: String,
    pub workspace: String,
    pub state: String,
    /// Where memory and learned skills are saved: `agent`, unless that is read-only or fetched.
    pub learning: String,
    /// The agent was given by URL, so `agent` is a copy that an update replaces.
    pub is_fetched: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CatalogModel {
    /// `provider:id`.
    pub name: String,
    pub key_variable: String,
    pub has_key: bool,
    /// The provider may have retired it.
    pub is_legacy: bool,
}

/// An entry of a `.env` file.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FileVariable {
    pub name: String,
    /// It is not masked.
    pub value: String,
    /// `home` is `~/.gitagent/.env`.
    #[cfg_attr(test, ts(type = r#""agent" | "home""#))]
    pub file: &'static str,
}

impl Service {
    pub fn agent_folders(&self) -> AgentFolders {
        let (home, show) = (&self.folders.home, |path: &Path| path.to_string_lossy().into_owned());
        AgentFolders {
            agent: show(&home.dir),
            workspace: show(&self.folders.workspace),
            state: show(home.state.path()),
            learning: show(&home.learning),
            is_fetched: home.origin.is_some(),
        }
    }

    /// Whether a session that asks no question would run the agent's hooks, tools and plugins.
    pub fn is_trusted(&self) -> bool {
        let (name, trust) = (self.folders.home.name(), self.subject.trust.for_agent(&self.folders));
        self.env.get(UNTRUSTED_DIR) != Some(&name) && TrustStore::of(&self.env).knows(trust, &name)
    }

    /// The entries that the `.env` files set, whether or not the host's variables win over them.
    pub fn variables(&self) -> Vec<FileVariable> {
        let home = &self.folders.home;
        let [own, all] = [None, home.origin.is_none().then_some(&*home.dir)].map(|dir| {
            let mut env = Env::new(Default::default(), home.dir.clone(), self.env.home().into());
            source::add_dotenv(&mut env, dir, Precedence::Files);
            env
        });
        let variables = all.vars().map(|(name, value)| FileVariable {
            file: if own.get(name) == Some(value) { "home" } else { "agent" },
            name: name.into(),
            value: value.into(),
        });
        variables.collect()
    }

    pub fn models(&self) -> Vec<CatalogModel> {
        let models = model::list_models(&self.whole_env).into_iter().map(|it| CatalogModel {
            name: it.info.label(),
            key_variable: it.key_variable,
            has_key: it.has_key,
            is_legacy: it.is_legacy,
        });
        models.collect()
    }

    /// Sets the preferred model in `agent.yaml`, and keeps the rest of that file as it is written.
    pub fn set_model(&self, model: &str) -> Result<()> {
        let dir = self.editable_dir()?;
        Model::resolve(model, Role::Preferred, &self.whole_env)
            .map_err(|error| ErrorKind::Usage.error(self.mask(&error.to_string())))?;
        if self.mask(model) != model || has_key_in_query(model) {
            bail!(
                Usage,
                "That address holds a key, and git tracks agent.yaml. Set the key as a variable instead."
            );
        }
        let source = Source::Folder(dir.into());
        let found = source.find_yaml("agent")?;
        let file = found.as_deref().unwrap_or("agent.yaml");
        let old = read_text(dir, file)?;
        let unusable = |problem: Problem| {
            ErrorKind::InvalidAgent
                .error(format!("{file} cannot be read: {}. Correct it first.", problem.cause))
        };
        let is_short =
            found.is_some() && source.yaml_tree(file).map_err(unusable)?["model"].is_string();
        let path: &[&str] = if is_short { &["model"] } else { &["model", "preferred"] };
        let new = edit::set(&old, path, &model.into()).map_err(|it| Problem::in_yaml(file, it))?;
        files::replace(&dir.join(file), new.as_bytes())
            .map_err(|it| files::describe(&it, file).into())
    }

    /// Sets a variable in the agent's `.env`, or with `None` removes it. Only the owner can read
    /// that file afterwards, and git ignores it.
    pub fn set_variable(&self, name: &str, value: Option<&str>) -> Result<()> {
        write_variable(self.editable_dir()?, name, value, &self.env)
    }

    /// Makes sure that no commit takes a file of the learning folder, such as a camera's frame.
    pub fn keep_out_of_git(&self, path: &str) -> Result<()> {
        self.check_folder()?;
        let is_plain = |path: &String| !path.contains(['*', '?', '[', '\\', '\n']);
        let path = files::contained(path).filter(is_plain).ok_or_else(|| {
            ErrorKind::Usage.error(format!("\"{path}\" is not the path of a file in the agent."))
        })?;
        let home = &self.folders.home;
        if home.learns_elsewhere() {
            memory::seed(home, &self.env, &*self.warn)?;
        }
        git::exclude_from_commits(&home.learning, &path, &self.env).kind(ErrorKind::Conflict)
    }

    /// The agent's folder, unless a change to it would not last or not count.
    pub(super) fn editable_dir(&self) -> Result<&Path> {
        self.check_folder()?;
        let home = &self.folders.home;
        if home.origin.is_some() || self.subject.location.reference.is_some() {
            bail!(
                Usage,
                "An agent that is given by URL or as a commit cannot be changed. Fork it, and put \
                 keys in ~/.gitagent/.env."
            );
        }
        Ok(&home.dir)
    }
}

/// Sets a variable in `~/.gitagent/.env`, which every agent reads.
pub fn set_home_variable(name: &str, value: &str, env: &Env) -> Result<()> {
    let dir = env.home().join(".gitagent");
    std::fs::create_dir_all(&dir).map_err(|error| files::describe(&error, "~/.gitagent"))?;
    write_variable(&dir, name, Some(value), env)
}

fn write_variable(dir: &Path, name: &str, value: Option<&str>, env: &Env) -> Result<()> {
    let old = read_text(dir, DOTENV)?;
    let (bom, old) = old.strip_prefix(BOM).map_or(("", &*old), |rest| (BOM, rest));
    let new = env::with_variable(old, name, value).ok_or_else(|| {
        ErrorKind::Usage.error(format!("{DOTENV} cannot hold \"{name}\" with that value."))
    })?;
    git::exclude_from_commits(dir, DOTENV, env).kind(ErrorKind::Conflict)?;
    let write = |path: &Path| -> io::Result<()> {
        // The mode is set first, so that others can never read the value.
        let file = files::open_with(File::options().append(true).create(true), path)?;
        os::set_mode(&file, 0o600)?;
        files::replace(path, format!("{bom}{new}").as_bytes())
    };
    write(&dir.join(DOTENV)).map_err(|error| files::describe(&error, DOTENV).into())
}

fn has_key_in_query(model: &str) -> bool {
    let address = model.find("@http").and_then(|at| url::Url::parse(&model[at + 1..]).ok());
    let is_secret = |name: &str| {
        ["key", "token", "secret", "pass", "sig", "auth"].iter().any(|word| name.contains(word))
    };
    address.is_some_and(|url| url.query_pairs().any(|(name, _)| is_secret(&name.to_lowercase())))
}

/// With its BOM and line endings. A file that is absent is empty.
fn read_text(dir: &Path, file: &str) -> Result<String, Problem> {
    let bytes = Source::Folder(dir.into()).bytes(file, yaml::MAX_BYTES)?;
    String::from_utf8(bytes.unwrap_or_default()).map_err(|_| Problem::not_utf8(file))
}
