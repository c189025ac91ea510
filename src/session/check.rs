//! Takes the steps of opening a session that can refuse it, and starts nothing.

use tokio_util::sync::CancellationToken;

use super::opener::Opener;
use super::options::Options;
use super::prepare::Prepared;
use super::services::Services;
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

/// It fetches what the agent names, and may ask about trust.
pub async fn check(
    options: Options,
    services: Services,
    warn: impl Fn(&str) + Send + Sync + 'static,
    abort: CancellationToken,
) -> Result<Checked> {
    Opener::without_session(options, services, warn, abort, |opener| {
        let (Prepared { agent, admission, chain, .. }, _, workspace) = opener.prepare()?;
        chain.opening_fallback().into_iter().for_each(|notice| opener.events.say(notice));
        let (model, is_trusted) = (chain.first().clone(), admission.trust != Trust::Withheld);
        Ok(Checked { agent, model, is_trusted, env: workspace.env.clone() })
    })
    .await
}
