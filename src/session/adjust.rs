//! Changes of the model, effort or permission mode that come while a prompt is being answered. They
//! are checked at once, so that a tool's handler can wait for one.

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;

use super::context::SessionContext;
use super::handle::{Adjustment, Event};
use super::models::ModelChain;
use super::options::Purpose;
use crate::protocol::{Effort, Result, bail};

/// What the session has yet to take over, before its next request.
#[derive(Default)]
pub(super) struct Adjusted {
    pub models: Option<ModelChain>,
    pub effort: Option<Option<Effort>>,
    pub has_new_mode: bool,
}

/// Never returns.
pub(super) async fn serve(
    queue: Option<UnboundedReceiver<Adjustment>>,
    context: &SessionContext,
    adjusted: &Mutex<Adjusted>,
) {
    if let Some(mut queue) = queue {
        while let Some(change) = queue.recv().await {
            let done = match change {
                Adjustment::Model(spec) => {
                    chain_for(spec.trim(), context).map(|it| adjusted.lock().models = Some(it))
                }
                Adjustment::Effort(effort) => {
                    adjusted.lock().effort = Some(effort);
                    Ok(())
                }
                Adjustment::PermissionMode(mode) => {
                    context.policy.set_mode(mode);
                    adjusted.lock().has_new_mode = true;
                    Ok(())
                }
            };
            let refusal = done.err().map(|error| error.kind.error(context.events.describe(&error)));
            context.events.event(Event::Adjusted(refusal));
        }
    }
    std::future::pending().await
}

/// The agent's fallbacks stay behind the new model.
pub(super) fn chain_for(spec: &str, context: &SessionContext) -> Result<ModelChain> {
    if context.agent.config.model_override.is_some() {
        bail!("model_override in config/ fixes this agent's model. Change it there.");
    }
    let (budget_usd, env) = (context.budget_usd, &context.site.workspace.env);
    // Any fault of a fallback was reported when the session opened.
    let resolve = |specs| ModelChain::resolve(specs, budget_usd, Purpose::Converse, env, &|_| {});
    // By itself first, so that no fallback stands in for a model that lacks its key.
    resolve(vec![spec.into()])?;
    resolve([&[spec.into()], &context.agent.manifest.model.fallback[..]].concat())
}
