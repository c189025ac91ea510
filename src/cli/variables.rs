//! The variables that the command needs before its session has opened.

use std::sync::Arc;

use crate::env::{Env, Precedence};
use crate::service::{Service, Subject};
use crate::session::Options;
use crate::source;

/// With the agent's `.env` as far as it is trusted already. The session reports any fault.
pub(super) fn before_session(options: &Options, shell: &Env) -> Env {
    let Options { trust, caller, .. } = *options;
    let subject = Subject { location: options.location(), env: None, trust, caller };
    // A clone is not there yet, and its `.env` is never read.
    let is_clone = options.repo.is_some() && options.agent.is_none();
    let service = (!is_clone).then(|| Service::open(subject, shell.clone(), Arc::new(|_| {})).ok());
    service.flatten().map_or_else(
        || {
            let mut env = shell.clone();
            source::add_dotenv(&mut env, None, Precedence::Files);
            env
        },
        |service| service.env,
    )
}
