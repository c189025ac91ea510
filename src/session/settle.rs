//! Readies a folder for a host that starts its own sessions there, as the web UI does: the scaffold,
//! trust and the variables. It needs no key and no agent that loads, since that host can mend both.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::load::{load, parts_needing_trust};
use super::outlet::Outlet;
use super::prepare::{Opening, filled, is_plain, scaffold};
use super::{Options, Services, Sink};
use crate::agent::{Agent, Site};
use crate::env::Env;
use crate::files;
use crate::git::Provenance;
use crate::model::{self, Model, Role};
use crate::observe::telemetry::Trace;
use crate::policy::{Trust, TrustStore, is_risky_for_host};
use crate::source::{self, Source};

/// Holds the real path of a folder that the host's sessions must not trust. A variable reaches
/// them whichever copy of this package the host has imported.
const UNTRUSTED_DIR: &str = "GITAGENT_UNTRUSTED_DIR";

pub struct Settled {
    pub dir: PathBuf,
    /// With the `.env` files, less what needs a trust that was not given.
    pub env: Env,
    pub scaffolded: Vec<&'static str>,
}

/// A new agent gets a model of `provider` if no key is set. Warnings go to `sink`.
pub async fn settle(
    options: Options,
    provider: &'static str,
    services: Services,
    sink: Sink,
    abort: CancellationToken,
) -> Result<Settled, String> {
    let trace = Trace::start(None, None, &services.env, Default::default());
    let outlet = Outlet::new(sink, trace, &options, &services, abort.clone());
    outlet.release_warnings();
    let opening = Opening { outlet, host: services.host, abort };
    files::off_thread(move || settle_blocking(&options, provider, services.env, &opening)).await
}

fn settle_blocking(
    options: &Options,
    provider: &str,
    env: Env,
    opening: &Opening,
) -> Result<Settled, String> {
    let dir = env.folder(options.dir.as_deref());
    if dir.exists() && !dir.is_dir() {
        return Err(format!("The agent folder {} is not a folder", dir.display()));
    }
    let (mut whole, mut without) = (env.clone(), env);
    let problems = source::add_dotenv(&mut whole, &dir, options.precedence);
    problems.iter().for_each(|problem| opening.outlet.warn(&problem.to_string()));
    opening.outlet.set_secrets(whole.secrets());
    source::add_home_dotenv(&mut without, options.precedence);
    let mut risky: Vec<_> = whole.changes(&without).map(|(name, _)| name.to_owned()).collect();
    risky.retain(|name| is_risky_for_host(name));
    risky.sort();
    let mut safe = whole.reverting(&risky, &without);

    let environment = filled(options.env.as_deref()).or(whole.get("GITAGENT_ENV"));
    let site = Site { dir: &dir, home: &dir, env: &safe, environment };
    let read = || {
        let loaded = load(&Source::Folder(dir.clone()), site, opening);
        loaded.map_err(|cause| opening.outlet.warn(&format!("The agent cannot run: {cause}"))).ok()
    };
    let (mut agent, mut scaffolded) = (read(), Vec::new());
    if let Some(found) = &agent {
        let model = first_model(found, options, provider, &safe)?;
        let session = uuid::Uuid::new_v4().to_string();
        let provenance = Provenance { session, model: model.label, turn: 0 };
        scaffolded = scaffold(found, &model.spec, &provenance, site, options, &opening.outlet)?;
        if !found.has_manifest {
            agent = read();
        }
    }

    let is_ours = scaffolded.contains(&"agent.yaml") && agent.as_ref().is_some_and(is_plain);
    let trust = if is_ours && risky.is_empty() { Trust::Declared } else { options.trust };
    let subject = options.trust_subject(&dir);
    let mut parts = agent.as_ref().map(parts_needing_trust).unwrap_or_default();
    parts.extend(risky.iter().map(|name| format!("{name} in .env")));
    // With nothing to ask about, parts that come while the host runs wait for the next start.
    if opening.settle_trust(trust, &subject, &parts, &safe)?
        && (!parts.is_empty() || TrustStore::of(&safe).knows(trust, &subject))
    {
        return Ok(Settled { dir, env: whole, scaffolded });
    }
    if !parts.is_empty() {
        opening.outlet.warn(&format!(
            "{subject} is not trusted, so these are left out: {}. Pass --trust to run them.",
            parts.join(", ")
        ));
    }
    safe.set(UNTRUSTED_DIR, subject);
    Ok(Settled { dir, env: safe, scaffolded })
}

struct FirstModel {
    spec: String,
    label: String,
}

/// The model that a new `agent.yaml` would name. One that was asked for is checked in any case.
fn first_model(
    agent: &Agent,
    options: &Options,
    provider: &str,
    env: &Env,
) -> Result<FirstModel, String> {
    let resolve = |spec: &str| Model::resolve(spec, Role::Preferred, env);
    let given = filled(options.model.as_deref()).map(str::trim);
    given.map(resolve).transpose().map_err(|error| error.to_string())?;
    let spec = given.map(str::to_owned).or_else(|| agent.manifest.model.preferred.clone());
    let spec = spec.or_else(|| model::default_model(env).ok());
    let spec = spec.or_else(|| model::default_of(provider)).unwrap_or_default();
    let label = resolve(&spec).map(|model| model.info.label()).unwrap_or_default();
    Ok(FirstModel { spec, label })
}

impl Options {
    /// Keeps to the answer that `settle` was given for this folder.
    pub(super) fn heed_settled_trust(&mut self, env: &Env) {
        if let Some(untrusted) = env.get(UNTRUSTED_DIR)
            && matches!(self.trust, Trust::Given | Trust::Presumed)
            && self.trust_subject(&env.folder(self.dir.as_deref())) == untrusted
        {
            self.trust = Trust::Withheld;
        }
    }
}
