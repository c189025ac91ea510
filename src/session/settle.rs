//! Readies a folder for a host that starts its own sessions there, as the web UI does: the scaffold,
//! trust and the variables. It needs no key and no agent that loads, since that host can mend both.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::load::load;
use super::outlet::Outlet;
use super::prepare::{Opening, filled, scaffold};
use super::trust::{parts_needing_trust, trust_scaffold};
use super::{Options, Services, Sink};
use crate::agent::{Agent, Site};
use crate::env::Env;
use crate::files;
use crate::git::Provenance;
use crate::model::{self, Model, Role};
use crate::observe::telemetry::Trace;
use crate::policy::{Trust, TrustStore, UNTRUSTED_DIR};
use crate::source::Source;

pub struct Settled {
    pub dir: PathBuf,
    /// With the `.env` files, less what needs a trust that was not given.
    pub env: Env,
    pub scaffolded: Vec<&'static str>,
}

/// With a `provider`, missing files are created, and a new agent gets a model of that provider if
/// no key is set. Warnings go to `sink`.
pub async fn settle(
    options: Options,
    provider: Option<&'static str>,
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
    provider: Option<&str>,
    env: Env,
    opening: &Opening,
) -> Result<Settled, String> {
    let dir = env.folder(options.dir.as_deref());
    if dir.exists() && !dir.is_dir() {
        return Err(format!("The agent folder {} is not a folder", dir.display()));
    }
    let variables = opening.read_variables(env, &dir, options);
    let (whole, safe) = (&variables.trusted, &variables.untrusted);

    let environment = filled(options.env.as_deref()).or(whole.get("GITAGENT_ENV"));
    let site = Site { dir: &dir, home: &dir, env: safe, environment };
    let read = || {
        let loaded = load(&Source::Folder(dir.clone()), site, opening);
        loaded.map_err(|cause| opening.outlet.warn(&format!("The agent cannot run: {cause}"))).ok()
    };
    let parts_of = |agent: Option<&Agent>| -> Vec<_> {
        agent.into_iter().flat_map(parts_needing_trust).chain(variables.parts()).collect()
    };
    let (mut agent, mut scaffolded) = (read(), Vec::new());
    let earlier_parts = parts_of(agent.as_ref());
    if let Some((found, provider)) = agent.as_ref().zip(provider) {
        let model = first_model(found, options, provider, safe)?;
        let session = uuid::Uuid::new_v4().to_string();
        let provenance = Provenance { session, model: model.label, turn: 0 };
        scaffolded = scaffold(found, &model.spec, &provenance, site, options, &opening.outlet)?;
        if !found.has_manifest {
            agent = read();
        }
    }

    let subject = options.trust_subject(&dir);
    let is_ours = scaffolded.contains(&"agent.yaml")
        && agent
            .as_ref()
            .is_some_and(|it| trust_scaffold(it, &earlier_parts, &subject, options, safe));
    let parts = parts_of(agent.as_ref());
    // With nothing to ask about, parts that come while the host runs wait for the next start.
    if is_ours
        || (opening.settle_trust(options, &subject, &parts, safe)?
            && (!parts.is_empty() || TrustStore::of(safe).knows(options.trust, &subject)))
    {
        return Ok(Settled { dir, env: whole.clone(), scaffolded });
    }
    let mut env = safe.clone();
    env.set(UNTRUSTED_DIR, subject);
    Ok(Settled { dir, env, scaffolded })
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
            && self.trust == Trust::Given
            && self.trust_subject(&env.folder(self.dir.as_deref())) == untrusted
        {
            self.trust = Trust::Withheld;
        }
    }
}
