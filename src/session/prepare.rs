//! The part of opening that touches the disk. All that can refuse a run comes before the first
//! write, so a run that cannot start leaves the folder as it was.

use std::path::Path;

use serde_json::json;

use super::Options;
use super::models::Lineup;
use super::record::Voice;
use crate::agent::Agent;
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::git::Provenance;
use crate::install::{self, Scaffolded};
use crate::journal::{self, Header, Journal};
use crate::memory::{Excerpt, Layers};
use crate::model;
use crate::protocol::now;
use crate::source::{self, Problem, Source};
use crate::workspace::Workspace;

/// The model can load more with the `memory` tool.
const MAX_PROMPT_MEMORY_BYTES: usize = 16_000;

pub(super) struct Prepared {
    pub id: String,
    pub agent: Agent,
    pub workspace: Workspace,
    pub lineup: Lineup,
    pub budget_usd: Option<f64>,
    pub memory: Option<(Layers, Excerpt)>,
    pub journal: Option<Journal>,
    pub scaffolded: Vec<&'static str>,
    pub warnings: Vec<String>,
}

pub(super) fn prepare(options: &Options, mut env: Env, voice: &Voice) -> Result<Prepared, String> {
    let given_dir = options.dir.as_deref().filter(|dir| !dir.as_os_str().is_empty());
    let dir = env.folder(given_dir);
    if !dir.is_dir() && (dir.exists() || !options.scaffold) {
        let state = if dir.exists() { "is not a folder" } else { "does not exist" };
        return Err(format!("The agent folder {} {state}", dir.display()));
    }
    let unreadable = source::add_dotenv(&mut env, &dir, options.precedence);
    let mut warnings: Vec<_> = unreadable.iter().map(Problem::to_string).collect();
    let workspace = Workspace::new(dir, env);
    voice.set_secrets(workspace.secrets.clone());
    let Workspace { dir, env, .. } = &workspace;

    let source = Source::Folder(dir.clone());
    let name = dir.file_name().map_or("agent".into(), |name| name.to_string_lossy());
    let environment = filled(options.env.as_deref()).or(env.get("GITAGENT_ENV"));
    let load = || Agent::load(&source, &name, environment).map_err(|problem| locate(dir, problem));
    let mut agent = load()?;
    if !agent.has_manifest && given_dir.is_some() && !options.scaffold {
        let dir = dir.display();
        return Err(format!(
            "There is no agent.yaml in {dir}. Run `gitagent` in that folder to create an agent."
        ));
    }
    let model = preferred_model(&agent, options, env)?;
    let budget_usd = options.max_budget_usd.or(agent.manifest.runtime.budget_usd);
    let lineup =
        Lineup::resolve(&model, &agent.manifest.model.fallback, budget_usd, env, &mut warnings)?;

    let id = filled(options.session_id.as_deref())
        .map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
    let mut scaffolded = Scaffolded::default();
    if options.scaffold {
        let provenance = Provenance { session: id.clone(), model: lineup.first().label(), turn: 0 };
        match install::scaffold(dir, &name, &model, &provenance, env) {
            Ok(done) => scaffolded = done,
            Err(error) if agent.has_manifest => {
                warnings.push(format!("Files that the agent lacks could not be created: {error}"))
            }
            Err(error) => {
                return Err(format!("An agent could not be created in {}: {error}", dir.display()));
            }
        }
        warnings.extend(
            scaffolded
                .git_failure
                .iter()
                .map(|cause| format!("The new files were not committed: {cause}")),
        );
        // Another process may have been the one to create them.
        if !agent.has_manifest || !scaffolded.created.is_empty() {
            agent = load()?;
        }
    }
    warnings.extend(agent.warnings.iter().map(Problem::to_string));

    let (mut memory, mut journal) = (None, None);
    if agent.has_manifest {
        memory = recall(&source).map_err(|problem| warnings.push(problem.to_string())).ok();
        let started =
            start_records(&workspace, &id, &agent, options.persist_session.unwrap_or(true));
        journal = started.unwrap_or_else(|error| {
            warnings.push(format!(
                "This session is not recorded, since .gitagent/ cannot be written: {error}"
            ));
            None
        });
    }
    Ok(Prepared {
        id,
        agent,
        workspace,
        lineup,
        budget_usd,
        memory,
        journal,
        scaffolded: scaffolded.created,
        warnings,
    })
}

fn filled(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

fn locate(dir: &Path, problem: Problem) -> String {
    Problem { file: dir.join(&problem.file).display().to_string(), ..problem }.to_string()
}

fn preferred_model(agent: &Agent, options: &Options, env: &Env) -> Result<String, String> {
    let overridden = agent.config.model_override.as_deref();
    match overridden.or(filled(options.model.as_deref())).or(agent.manifest.model.preferred.as_deref()) {
        Some(model) => Ok(model.trim().to_owned()),
        None if agent.has_manifest => Err("No model is set. Put one in agent.yaml as model.preferred, or pass --model (in the SDK, `model`).".into()),
        None => model::default_model(env).map_err(|error| error.to_string()),
    }
}

fn recall(source: &Source) -> Result<(Layers, Excerpt), Problem> {
    let layers = Layers::load(source)?;
    let excerpt = Excerpt::read(source, layers.working(), MAX_PROMPT_MEMORY_BYTES)?;
    Ok((layers, excerpt))
}

fn start_records(
    workspace: &Workspace,
    id: &str,
    agent: &Agent,
    persist: bool,
) -> std::io::Result<Option<Journal>> {
    let state = StateDir::ensure(&workspace.dir)?;
    let started = json!({ "session_id": id, "started_at": now() });
    files::replace_unsynced(&state.join("state.json"), format!("{started:#}").as_bytes())?;
    let header = Header {
        version: journal::VERSION,
        session: id.to_owned(),
        agent: agent.manifest.name.clone(),
    };
    persist.then(|| Journal::create(&state, header, workspace.secrets.clone())).transpose()
}
