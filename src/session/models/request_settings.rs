//! Combines what the client and the agent's files say about requests to the model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ModelChain;
use crate::agent::{Agent, SubAgent};
use crate::env::secret_rules;
use crate::model::{Model, Overrides, Role};
use crate::protocol::Constraints;
use crate::session::events::EventSink;
use crate::session::settings::Settings;
use crate::workspace::Workspace;

pub struct RequestSettings<'a> {
    pub settings: &'a Settings,
    pub agent: &'a Agent,
    /// How its parent lists it, if the session is a sub-agent's.
    pub listing: Option<&'a SubAgent>,
    pub workspace: &'a Workspace,
    pub events: &'a EventSink,
}

impl RequestSettings<'_> {
    pub fn constraints(&self) -> Constraints {
        let effort = self.listing.and_then(|it| it.settings.model.constraints.effort);
        let listed = Constraints { effort, ..Constraints::default() };
        let given = self.settings.options.constraints.clone();
        given.over(listed).over(self.agent.manifest.constraints())
    }

    pub fn wants_web_search(&self) -> bool {
        let listed = self.listing.and_then(|it| it.settings.model.web_search);
        let wanted = self.settings.options.web_search.or(listed);
        wanted.or(self.agent.manifest.model.web_search) == Some(true)
    }

    /// The parent's, then the agent's, then the client's. The values of headers become secrets.
    pub fn overrides(&self, chain: &ModelChain, inherited: &[Overrides]) -> Arc<[Overrides]> {
        let resolve = |spec: &str| Model::resolve(spec, Role::Preferred, &self.workspace.env).ok();
        let Some(preferred) = resolve(&chain.specs[0]) else { return inherited.into() };
        // A file's settings were written for the model that it names, which the client may replace.
        let is_for_preferred = |spec: &Option<String>| match spec.as_deref() {
            None | Some("inherit") => true,
            Some(spec) => {
                resolve(spec).is_some_and(|it| it.info.provider == preferred.info.provider)
            }
        };
        let listed = self.listing.map(|it| &it.settings.model);
        let written = std::iter::once(&self.agent.manifest.model)
            .chain(listed)
            .filter(|it| is_for_preferred(&it.preferred))
            .map(|it| (&it.provider_options, &it.headers));
        let client = &self.settings.options;
        let all = written.chain([(&client.provider_options, &client.headers)]);
        let set = all.filter(|(body, headers)| !body.is_empty() || !headers.is_empty());
        let own = set
            .map(|(body, headers)| Overrides::new(&preferred, body.clone(), self.expand(headers)));
        inherited.iter().cloned().chain(own).collect()
    }

    fn expand(&self, headers: &BTreeMap<String, String>) -> Vec<(String, String)> {
        let Workspace { env, secrets, .. } = self.workspace;
        let (mut expanded, mut unset) = (Vec::new(), BTreeSet::new());
        for (name, value) in headers {
            let value = env.expand_noting(value, &mut unset);
            secrets.add(secret_rules::in_model_header(name, &value));
            expanded.push((name.clone(), value));
        }
        for name in unset {
            self.events.warn(&format!("A header for the model uses {name}, which is not set"));
        }
        expanded
    }
}
