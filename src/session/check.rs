//! Takes the steps of opening a session that can refuse it, and starts nothing.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::events::EventSink;
use super::handle::Sink;
use super::opener::Opener;
use super::options::Options;
use super::prepare::Prepared;
use super::services::Services;
use super::settings::Settings;
use crate::agent::Agent;
use crate::env::Env;
use crate::files;
use crate::hooks::Hooks;
use crate::model::ModelInfo;
use crate::observe::telemetry::Trace;
use crate::policy::Trust;
use crate::protocol::Result;

/// What a session with the same options would run with.
pub struct Checked {
    pub agent: Agent,
    pub model: ModelInfo,
    pub is_trusted: bool,
    pub env: Env,
}

/// It fetches what the agent names, and may ask about trust. Warnings go to `sink`.
pub async fn check(
    options: Options,
    services: Services,
    sink: Sink,
    abort: CancellationToken,
) -> Result<Checked> {
    let trace = Trace::start(None, None, &services.env, Default::default());
    let events = EventSink::new(sink, trace, Hooks::default(), services.wording, abort.clone());
    events.release_warnings();
    files::off_thread(move || {
        let settings = Arc::new(Settings::resolve(options, None, &services.env)?);
        let opener = Opener { settings, services, events, abort };
        let (Prepared { agent, admission, chain, .. }, _, workspace) = opener.prepare()?;
        chain.opening_fallback().into_iter().for_each(|notice| opener.events.say(notice));
        let (model, is_trusted) = (chain.first().clone(), admission.trust != Trust::Withheld);
        Ok(Checked { agent, model, is_trusted, env: workspace.env.clone() })
    })
    .await
}
