//! The part of opening a sub-agent's session that touches the disk, on a thread that may block.

use super::context::SessionContext;
use super::delegate::Parent;
use super::models::ModelChain;
use super::opener::Opener;
use super::options::Purpose;
use super::prepare::Prepared;
use super::resume::Records;
use super::trust::parts_needing_trust;
use crate::agent::{Agent, Definition, LoadContext};
use crate::files;
use crate::protocol::{Result, SessionId};
use crate::source::Source;

impl Opener {
    pub(super) fn prepare_sub_agent(
        &self,
        Parent { shared, sub_agent }: &Parent,
    ) -> Result<Prepared> {
        let SessionContext { agent: above, site, policy, budget_usd, .. } = &*shared.context;
        let (env, events) = (&site.workspace.env, &self.events);
        events.set_secrets(site.workspace.secrets.clone());
        let mut agent = match &sub_agent.definition {
            Definition::Folder(dir) => {
                let context = LoadContext {
                    dir,
                    workspace: &site.workspace.dir,
                    ..LoadContext::of(&site.home, env)
                };
                self.load(&Source::Folder(dir.clone()), context)?
            }
            Definition::Instructions(text) => {
                Agent::of_instructions(&sub_agent.name, &sub_agent.description, text)
            }
        };
        agent.inherit(above);
        let parts = parts_needing_trust(&agent);
        let mut admission = self.admit(&mut agent, &parts, env)?;
        admission.policy.inherit(policy);
        agent.findings.warnings().for_each(|warning| events.warn(&warning));

        // The parent's models stand in, and come last, for one whose own cannot be used here.
        let own = [&sub_agent.settings.model, &agent.manifest.model]
            .into_iter()
            .find(|models| models.preferred.as_ref().is_some_and(|model| model != "inherit"));
        let own =
            own.into_iter().flat_map(|models| models.preferred.iter().chain(&models.fallback));
        let (inherited, budget_usd) = (shared.models.lock().clone(), *budget_usd);
        let warn = |warning: &str| events.warn(warning);
        let resolve = |specs| ModelChain::resolve(specs, budget_usd, Purpose::Converse, env, &warn);
        let chain = resolve(own.chain(&inherited).cloned().collect()).or_else(|cause| {
            warn(&format!("its parent's model is used. {cause}"));
            resolve(inherited)
        })?;
        let records = Records {
            id: SessionId::random(),
            changes: shared.changes.clone(),
            workspace: site.folders.workspace_name(),
            ..Records::default()
        };
        let owner = match &sub_agent.definition {
            Definition::Folder(dir) => files::real_path(dir).to_string_lossy().into_owned(),
            Definition::Instructions(_) => self.settings.trust_subject(),
        };
        let servers = self.own_servers(&agent, &owner);
        let scaffolded = Vec::new();
        Ok(Prepared {
            agent,
            admission,
            chain,
            budget_usd,
            records,
            servers,
            scaffolded,
            user_lock: None,
        })
    }
}
