//! The part of opening a main session that touches the disk, on a thread that may block. All that
//! can refuse a run comes before the agent's folder is written to, but for what is fetched.

use std::fs::File;
use std::path::PathBuf;

use serde_json::json;

use super::models::ModelChain;
use super::opener::{Entered, Opener};
use super::resume::Records;
use super::servers::ServerList;
use super::trust::Admission;
use crate::agent::Agent;
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::folders::{AgentHome, Folders};
use crate::git::{self, Provenance};
use crate::memory::{self, Layer, Layers};
use crate::model;
use crate::policy::Trust;
use crate::protocol::{ErrorKind, Hint, Result, SessionId, now};
use crate::source::{CONTROLS, MEMORY_SETTINGS, Source};
use crate::workspace::{AGENT_DIR, Workspace};

/// An agent that is ready to get its tools.
pub(super) struct Prepared {
    pub agent: Agent,
    pub admission: Admission,
    pub chain: ModelChain,
    pub budget_usd: Option<f64>,
    pub records: Records,
    pub servers: ServerList,
    pub scaffolded: Vec<&'static str>,
    pub user_lock: Option<File>,
}

impl Opener {
    pub(super) fn prepare(&self) -> Result<(Prepared, Folders, Workspace)> {
        let Self { settings, events, .. } = self;
        let entered = self.enter()?;
        let Entered { folders: Folders { home, .. }, variables, .. } = &entered;
        let env_for = |admission: &Admission| match admission.trust {
            Trust::Withheld => &variables.untrusted,
            _ => &variables.trusted,
        };
        let user_lock = home.user.as_ref().map(|user| user.enter()).transpose()?;
        let mut agent = self.load_main(&entered)?;
        let parts = entered.parts_needing_trust(Some(&agent));
        let mut admission = self.admit(&mut agent, &parts, &variables.untrusted)?;
        let budget_usd = settings.options.max_budget_usd.or(agent.manifest.runtime.budget_usd);
        let chain = self.choose_models(&agent, &admission, budget_usd, env_for(&admission))?;
        if settings.test_run().is_some_and(|test| test.is_model_only) {
            agent = agent.into_model_only();
        }
        let records = self.open_records(variables.trusted.secrets())?;

        let mut scaffolded = Vec::new();
        let mut is_stale = agent.has_manifest && self.catch_up(&entered, env_for(&admission))?;
        if settings.scaffolds {
            let provenance =
                Provenance { session: records.id.clone(), model: chain.first().label(), turn: 0 };
            scaffolded = self.scaffold(&entered, &agent, &chain.specs[0], &provenance)?;
            // Another process may have been the one to create them.
            is_stale |= !agent.has_manifest || !scaffolded.is_empty();
        }
        if is_stale {
            agent = self.load_main(&entered)?;
            let is_ours = scaffolded.contains(&"agent.yaml")
                && self.trust_scaffold(&agent, &parts, &variables.trusted);
            let parts =
                if is_ours { Vec::new() } else { entered.parts_needing_trust(Some(&agent)) };
            admission = self.admit(&mut agent, &parts, &variables.untrusted)?;
        }
        agent.findings.warnings().for_each(|warning| events.warn(&warning));
        let is_stored = home.user.is_some() && self.services.store.is_some();
        if agent.has_manifest && home.copy.is_none() && !is_stored {
            self.open_state(home.shared_state(), &records.id)?;
        }

        let mut env = env_for(&admission).clone();
        env.set(AGENT_DIR, home.files_dir().to_string_lossy().into_owned());
        if settings.test_run().is_some() {
            // The search of the skill marketplace would reach outside, and signing may prompt.
            env.set("SKILLSMP_API_KEY", String::new());
            env.add_git_setting("commit.gpgsign", "false");
        }
        if is_stored {
            env.add_git_setting("commit.gpgsign", "false");
        }
        if let Some(id) =
            settings.options.user.clone().filter(|id| !id.contains('\0') && id.len() < 4096)
        {
            env.set("GITAGENT_USER", id);
        }
        let servers = self.list_servers(&agent, &env)?;
        self.admit_project_parts(&mut agent, &env)?;
        let mut workspace = Workspace::new(entered.folders.workspace.clone(), env);
        workspace.secrets.add(servers.written_secrets(&agent));
        workspace.host_code =
            [agent.code_paths(), servers.program_files(), controls(&entered.folders)].concat();
        if let Some(user) = &home.user {
            let mut readable = agent.shared_paths(home, &workspace.dir);
            if !user.shares_memory {
                leave_out_memory(&mut readable, &agent, home, &user.shared)?;
            }
            workspace.fence(readable);
        }
        let prepared = Prepared {
            agent,
            admission,
            chain,
            budget_usd,
            records,
            servers,
            scaffolded,
            user_lock,
        };
        Ok((prepared, entered.folders, workspace))
    }

    fn choose_models(
        &self,
        agent: &Agent,
        admission: &Admission,
        budget_usd: Option<f64>,
        env: &Env,
    ) -> Result<ModelChain> {
        let (given, written) = (&self.settings.options.model, &agent.manifest.model.preferred);
        let (test, mut named) =
            (self.settings.test_run(), [&agent.config.model_override, given, written]);
        if test.is_some() {
            // A comparison of two models must run those two.
            named.swap(0, 1);
        }
        let preferred = match named.into_iter().flatten().next() {
            Some(model) => model.trim().to_owned(),
            None => model::default_model(env).map_err(|no_key| {
                if agent.has_manifest && matches!(admission.trust, Trust::Withheld) {
                    let cause = "No model is set. One that has an address needs trust";
                    return ErrorKind::InvalidAgent.error(cause).with_hint(Hint::Trust);
                }
                let kind = if agent.has_manifest { ErrorKind::InvalidAgent } else { no_key.kind };
                let cause = format!("{no_key} Put it in agent.yaml as model.preferred");
                kind.error(cause).with_hint(Hint::ChooseModel)
            })?,
        };
        let specs = [&[preferred], &agent.manifest.model.fallback[..]].concat();
        let purpose = self.settings.options.purpose;
        let budget_usd = budget_usd.or(test.and_then(|test| test.budget.usd));
        let warn = |warning: &str| self.events.warn(warning);
        let chain = ModelChain::resolve(specs, budget_usd, purpose, env, &warn)?;
        // Under a misspelt name a user's key would go unused, and the server's own be billed.
        let provider = chain.first().origin().provider;
        if env.api_key(&provider).is_none()
            && let Some(name) = env.api_key_providers().find(|it| !model::is_known_provider(it))
        {
            let cause = format!(
                "Invalid option apiKeys.{name}: there is no such provider, and the model's is {provider}"
            );
            return Err(ErrorKind::Usage.error(cause));
        }
        // A fallback's results would be stored as those of the model that was down.
        Ok(if test.is_some() { chain.without_fallbacks() } else { chain })
    }

    /// Brings what the agent has learned up to date. Says whether its files may have changed.
    fn catch_up(&self, Entered { folders, .. }: &Entered, env: &Env) -> Result<bool> {
        let (home, warn) = (&folders.home, |warning: &str| self.events.warn(warning));
        if home.memory_version().is_some() || home.copy.is_some() || self.settings.is_inspection() {
            return Ok(false);
        }
        if home.learns_elsewhere() && home.user.is_none() {
            self.ensure_state(&home.state)?;
            if let Err(cause) = memory::seed(home, env, &warn) {
                warn(&format!("The agent's own memory could not be taken over: {cause}"));
            }
        }
        Ok(memory::commit_uncommitted(home, env, &warn))
    }

    fn ensure_state(&self, state: &StateDir) -> Result<()> {
        let is_usable = state.ensure().and_then(|it| tempfile::tempfile_in(it.path()));
        is_usable.map(drop).map_err(|error| {
            let cause =
                format!("The state folder {} cannot be written: {error}", state.path().display());
            ErrorKind::Storage.error(cause).with_hint(Hint::NameStateDir)
        })
    }

    /// A state folder that the user named must work. Without the default one, the run goes on.
    fn open_state(&self, state: &StateDir, session: &SessionId) -> Result<()> {
        if *state != StateDir::inside(&self.settings.folders.home.dir) {
            self.ensure_state(state)?;
        }
        let started = format!("{:#}", json!({ "session_id": session, "started_at": now() }));
        // If this fails, so does the journal, which reports it.
        let write = |state: &StateDir| {
            // A session's id is its user's.
            let own =
                self.settings.options.user.as_ref().map(|_| &self.settings.folders.home.state);
            files::replace_unsynced(&own.unwrap_or(state).join("state.json"), started.as_bytes())
        };
        if state.ensure().and_then(write).is_ok()
            && let Err(exposure) = git::protect_state(state)
        {
            self.events.warn(&exposure.message);
        }
        Ok(())
    }
}

/// Takes the agent's own memory out of what a user may read. A layer can be a file anywhere in the
/// agent, and then the folder that holds it goes too.
fn leave_out_memory(
    readable: &mut Vec<PathBuf>,
    agent: &Agent,
    home: &AgentHome,
    shared: &AgentHome,
) -> Result<()> {
    let mut layers = Layers::load(&Source::Folder(home.files_dir().into()))?;
    let of_plugins = agent.plugins.iter().flat_map(|plugin| &plugin.memory_layers);
    layers.extend(&Vec::from_iter(of_plugins.flat_map(Layer::of_plugin)));
    let names = || layers.all().iter().map(|layer| layer.path.as_str()).chain(["memory"]);
    let folders = [home.files_dir(), shared.dir.as_path(), shared.learning.as_path()];
    let hidden: Vec<_> =
        folders.into_iter().flat_map(|dir| names().map(move |name| dir.join(name))).collect();
    readable.retain(|path| {
        !agent.inherited.iter().any(|dir| *path == dir.join("memory"))
            && !hidden.iter().any(|it| files::is_within(path, it) || files::is_within(it, path))
    });
    // These name the layers, which the user's own memory has too.
    readable.extend(MEMORY_SETTINGS.map(|name| home.files_dir().join(name)));
    Ok(())
}

/// The files that Gitagent obeys in an agent that is not the workspace.
fn controls(folders: &Folders) -> Vec<PathBuf> {
    let Folders { home, .. } = folders;
    let names = CONTROLS.iter().chain(&MEMORY_SETTINGS).filter(|name| **name != StateDir::NAME);
    let dir = home.running_dir();
    let own = names.filter(|_| folders.is_separate()).map(|name| dir.join(name));
    own.chain([home.state.path().to_owned()]).collect()
}
