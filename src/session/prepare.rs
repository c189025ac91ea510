//! The part of opening that touches the disk, on a thread that may block. All that can refuse a run
//! comes before the agent's folder is written to, but for the cache of fetched sources.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Options;
use super::load::load;
use super::models::{Lineup, Wanted};
use super::outlet::Outlet;
use super::resume::Records;
use super::trust::{admit, parts_needing_trust, trust_scaffold};
use crate::agent::{Agent, Site};
use crate::env::Env;
use crate::files::{self, StateDir};
use crate::git::Provenance;
use crate::host::Host;
use crate::install;
use crate::memory::{self, Excerpt, Layers};
use crate::model;
use crate::observe::audit::Audit;
use crate::policy::{Policy, Trust};
use crate::protocol::now;
use crate::sandbox::{self, Place};
use crate::source::{Problem, Source};
use crate::workspace::Workspace;

pub(super) struct Opening {
    pub outlet: Outlet,
    pub host: Arc<dyn Host>,
    pub abort: CancellationToken,
}

pub(super) struct Prepared {
    pub id: String,
    pub agent: Agent,
    pub workspace: Arc<Workspace>,
    pub place: Option<Place>,
    pub lineup: Lineup,
    pub budget_usd: Option<f64>,
    pub policy: Policy,
    /// What is left to settle for sub-agents.
    pub trust: Trust,
    pub memory: Option<(Layers, Excerpt)>,
    pub records: Records,
    pub scaffolded: Vec<&'static str>,
}

pub(super) fn prepare(
    options: &Options,
    mut env: Env,
    opening: &Opening,
) -> Result<Prepared, String> {
    env.conceal(options.sandbox.iter().flat_map(sandbox::Options::secrets));
    let given_dir = options.dir.as_deref().filter(|dir| !dir.as_os_str().is_empty());
    let dir = env.folder(given_dir);
    if !dir.is_dir() && (dir.exists() || !options.scaffold || options.version.is_some()) {
        let state = if dir.exists() { "is not a folder" } else { "does not exist" };
        return Err(format!("The agent folder {} {state}", dir.display()));
    }
    let variables = opening.read_variables(env, &dir, options);
    let whole = &variables.trusted;
    let (source, version) = Source::open(&dir, options.version.as_deref(), &variables.untrusted)?;
    let site = Site {
        dir: version.as_ref().map_or(&dir, |version| &version.dir),
        home: &dir,
        env: &variables.untrusted,
        environment: filled(options.env.as_deref()).or(whole.get("GITAGENT_ENV")),
    };
    let mut agent = load(&source, site, opening)?;
    if !agent.has_manifest && given_dir.is_some() && !options.scaffold {
        let dir = dir.display();
        return Err(format!(
            "There is no agent.yaml in {dir}. Run `gitagent` in that folder to create an agent."
        ));
    }

    let subject = options.trust_subject(&dir);
    let parts_of = |agent: &Agent| -> Vec<_> {
        parts_needing_trust(agent).into_iter().chain(variables.parts()).collect()
    };
    let parts = parts_of(&agent);
    let (mut policy, mut trust) = admit(&mut agent, &parts, &subject, options, site.env, opening)?;
    let env_for = |trust| if trust == Trust::Withheld { site.env } else { whole };
    let model = preferred_model(&agent, options, env_for(trust)).map_err(|cause| match trust {
        Trust::Withheld => format!("{cause} A model that has an address needs --trust."),
        _ => cause,
    })?;
    let budget_usd = options.max_budget_usd.or(agent.manifest.runtime.budget_usd);
    let wanted = Wanted {
        preferred: &model,
        fallback: &agent.manifest.model.fallback,
        budget_usd,
        needs_key: !options.inspect && !options.keyless,
    };
    let lineup =
        Lineup::resolve(wanted, env_for(trust), &mut |warning| opening.outlet.warn(warning))?;

    let records = Records::recall(options, &dir, whole.secrets(), &opening.outlet)?;
    let id = filled(records.resumed.as_deref().or(options.session_id.as_deref()))
        .map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
    let mut scaffolded = Vec::new();
    let mut is_stale = false;
    if version.is_none() && agent.has_manifest && !options.inspect {
        let warn = |warning: &str| opening.outlet.warn(warning);
        is_stale = memory::commit_uncommitted(&dir, env_for(trust), &warn);
    }
    if options.scaffold && version.is_none() {
        let provenance = Provenance { session: id.clone(), model: lineup.first().label(), turn: 0 };
        scaffolded = scaffold(&agent, &model, &provenance, site, options, &opening.outlet)?;
        // Another process may have been the one to create them.
        is_stale |= !agent.has_manifest || !scaffolded.is_empty();
    }
    if is_stale {
        agent = load(&source, site, opening)?;
        let is_ours = scaffolded.contains(&"agent.yaml")
            && trust_scaffold(&agent, &parts, &subject, options, whole);
        let parts = if is_ours { Vec::new() } else { parts_of(&agent) };
        (policy, trust) = admit(&mut agent, &parts, &subject, options, site.env, opening)?;
    }
    agent.findings.warnings().for_each(|warning| opening.outlet.warn(&warning));
    let mut workspace = Workspace::new(dir.clone(), env_for(trust).clone());
    workspace.secrets.add(super::servers::written_secrets(&agent, options));
    workspace.version = version;
    workspace.host_code = agent.code_paths();
    workspace.host_code.extend(super::servers::program_files(&agent, options, &dir));
    let workspace = Arc::new(workspace);
    let mut prepared = Prepared {
        id,
        agent,
        workspace,
        place: None,
        lineup,
        budget_usd,
        policy,
        trust,
        memory: None,
        records,
        scaffolded,
    };
    if prepared.agent.has_manifest {
        prepared.start_records(options, &opening.outlet)?;
    }
    Ok(prepared)
}

pub(super) fn filled(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

fn preferred_model(agent: &Agent, options: &Options, env: &Env) -> Result<String, String> {
    let overridden = agent.config.model_override.as_deref();
    match overridden.or(filled(options.model.as_deref())).or(agent.manifest.model.preferred.as_deref()) {
        Some(model) => Ok(model.trim().to_owned()),
        None if agent.has_manifest => Err("No model is set. Put one in agent.yaml as model.preferred, or pass --model (in the SDK, `model`).".into()),
        None => model::default_model(env).map_err(|error| error.to_string()),
    }
}

/// Creates the files that the agent lacks.
pub(super) fn scaffold(
    agent: &Agent,
    model: &str,
    provenance: &Provenance,
    site: Site,
    options: &Options,
    outlet: &Outlet,
) -> Result<Vec<&'static str>, String> {
    let repository = options.cloned.as_ref().map(|repo| repo.checkout.access.name());
    let request = install::Scaffold {
        name: repository.as_ref().unwrap_or(&agent.manifest.name),
        // What is written to a clone gets pushed, so an endpoint stays out of it.
        model: if repository.is_some() && model.contains("://") { "" } else { model },
        has_soul: agent.has_soul,
        is_bare: repository.is_some(),
    };
    match install::scaffold(site.dir, &request, provenance, site.env) {
        Ok(done) => {
            done.git_failure.iter().for_each(|cause| {
                outlet.warn(&format!("The new files were not committed: {cause}"))
            });
            done.warnings.iter().for_each(|warning| outlet.warn(warning));
            Ok(done.created)
        }
        Err(error) if agent.has_manifest => {
            outlet.warn(&format!("Files that the agent lacks could not be created: {error}"));
            Ok(Vec::new())
        }
        Err(error) => {
            Err(format!("An agent could not be created in {}: {error}", site.dir.display()))
        }
    }
}

impl Prepared {
    /// Reads the memory, and opens the journal and the audit log.
    pub fn start_records(&mut self, options: &Options, outlet: &Outlet) -> Result<(), String> {
        let Workspace { dir, env, secrets, version, .. } = &*self.workspace;
        self.memory = recall(&Source::Folder(self.workspace.agent_dir().into()), dir)
            .map_err(|problem| outlet.warn(&problem.to_string()))
            .ok();
        // A sub-agent has the same memory, so its parent has warned already.
        if let Some((layers, excerpt)) = self.memory.as_ref().filter(|_| options.parent.is_none()) {
            let working = layers.working();
            if let Some(problem) = excerpt.outgrown(working) {
                outlet.warn(&problem.to_string());
            }
            if version.is_none()
                && let Err(cause) = memory::check_checked_out(dir, &working.path, env)
            {
                outlet.warn(&cause);
            }
        }
        let compliance = &self.agent.compliance;
        if compliance.audit_logging && !options.inspect {
            let opened = StateDir::ensure(dir).and_then(|state| {
                Audit::open(&state, &self.id, compliance.retention_days, secrets.clone())
            });
            outlet.set_audit(opened.map_err(|error| {
                format!("The audit log cannot be written, so the agent does not run: {error}")
            })?);
        }
        let mut start = || {
            let state = StateDir::ensure(dir)?;
            if options.parent.is_none() {
                let started = json!({ "session_id": self.id, "started_at": now() });
                files::replace_fleeting(
                    &state.join("state.json"),
                    format!("{started:#}").as_bytes(),
                )?;
            }
            let names = (self.id.as_str(), self.agent.manifest.name.as_str());
            self.records.begin(names, options, &state, &self.workspace, outlet)
        };
        if let Err(error) = start()
            && self.records.scribe.is_none()
        {
            outlet.warn(&format!(
                "This session is not recorded, since .gitagent/ cannot be written: {error}"
            ));
        }
        Ok(())
    }
}

fn recall(source: &Source, home: &Path) -> Result<(Layers, Excerpt), Problem> {
    let layers = Layers::load(source)?;
    let excerpt = Excerpt::read(source, home, layers.working(), memory::MAX_PROMPT_BYTES)?;
    Ok((layers, excerpt))
}
