//! Readies an agent for a host that starts its own sessions, as the web UI does: the scaffold, trust
//! and the variables. It needs no key and no agent that loads, since that host can mend both.

use super::opener::Opener;
use crate::agent::Agent;
use crate::env::Env;
use crate::folders::Folders;
use crate::git::Provenance;
use crate::model::{self, Model, Role};
use crate::policy::{TrustStore, UNTRUSTED_DIR};
use crate::protocol::{ErrorKind, Result, SessionId};

pub struct Ready {
    pub folders: Folders,
    /// With the `.env` files, less what needs a trust that was not given.
    pub env: Env,
    pub scaffolded: Vec<&'static str>,
}

impl Opener {
    /// With a `provider`, missing files are created, and a new agent gets a model of that provider
    /// if no key is set.
    pub fn set_up(&self, provider: Option<&str>) -> Result<Ready> {
        let entered = self.enter()?;
        let (variables, settings) = (&entered.variables, &self.settings);
        let safe = &variables.untrusted;
        let read = || match self.load_main(&entered) {
            Err(error) if error.kind == ErrorKind::InvalidAgent => {
                self.events.warn(&format!("The agent cannot run: {error}"));
                Ok(None)
            }
            loaded => loaded.map(Some),
        };
        let (mut agent, mut scaffolded) = (read()?, Vec::new());
        let earlier_parts = entered.parts_needing_trust(agent.as_ref());
        if let Some((found, provider)) = agent.as_ref().zip(provider.filter(|_| settings.scaffolds))
        {
            let spec = first_model(found, settings.options.model.as_deref(), provider, safe)?;
            let model = Model::resolve(&spec, Role::Preferred, safe).map(|it| it.info.label());
            let (session, model) = (SessionId::random(), model.unwrap_or_default());
            let provenance = Provenance { session, model, turn: 0 };
            scaffolded = self.scaffold(&entered, found, &spec, &provenance)?;
            if !found.has_manifest {
                agent = read()?;
            }
        }

        let (subject, parts) =
            (settings.trust_subject(), entered.parts_needing_trust(agent.as_ref()));
        let is_ours = scaffolded.contains(&"agent.yaml")
            && agent.as_ref().is_some_and(|it| self.trust_scaffold(it, &earlier_parts, safe));
        // If there was nothing to ask about, parts that are added later wait for the next start.
        let is_trusted = is_ours
            || (self.settle_trust(settings.trust, &subject, &parts, safe)?
                && (!parts.is_empty() || TrustStore::of(safe).knows(settings.trust, &subject)));
        let mut env = if is_trusted { variables.trusted.clone() } else { safe.clone() };
        if !is_trusted {
            env.set(UNTRUSTED_DIR, subject);
        }
        if let Some(agent) = &mut agent {
            // These ask about the project's parts, and the sessions go by the answers.
            self.list_servers(agent, &env)?;
            self.admit_project_parts(agent, &env)?;
        }
        Ok(Ready { folders: entered.folders, env, scaffolded })
    }
}

/// The model that a new `agent.yaml` would name. One that was asked for is checked in any case.
fn first_model(agent: &Agent, given: Option<&str>, provider: &str, env: &Env) -> Result<String> {
    let resolve = |spec: &str| Model::resolve(spec, Role::Preferred, env);
    let given = given.map(str::trim);
    given.map(resolve).transpose().map_err(|error| error.to_string())?;
    let spec = given.map(str::to_owned).or_else(|| agent.manifest.model.preferred.clone());
    let spec = spec.or_else(|| model::default_model(env).ok());
    Ok(spec.or_else(|| model::default_of(provider)).unwrap_or_default())
}
