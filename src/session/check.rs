//! Takes the steps of opening a session that can refuse it, and starts nothing.

use super::opener::Opener;
use super::prepare::Prepared;
use crate::agent::Agent;
use crate::env::Env;
use crate::model::ModelInfo;
use crate::policy::Trust;
use crate::protocol::Result;

/// What a session with the same options would run with.
pub struct Checked {
    pub agent: Agent,
    pub model: ModelInfo,
    pub is_trusted: bool,
    pub env: Env,
}

impl Opener {
    /// It fetches what the agent names, and may ask about trust.
    pub fn check(&self) -> Result<Checked> {
        let (Prepared { agent, admission, chain, .. }, _, workspace) = self.prepare()?;
        chain.opening_fallback().into_iter().for_each(|notice| self.events.say(notice));
        let (model, is_trusted) = (chain.first().clone(), admission.trust != Trust::Withheld);
        Ok(Checked { agent, model, is_trusted, env: workspace.env.clone() })
    }
}
