//! The variables that the command needs before its session has opened.

use std::sync::Arc;

use crate::env::{Env, Precedence};
use crate::protocol::Result;
use crate::service::{Service, Subject};
use crate::session::Options;
use crate::source;

/// With the agent's `.env` as far as it is trusted already.
pub(super) fn before_session(options: &Options, shell: &Env) -> Env {
    // A clone is not there yet, and its `.env` is never read.
    let is_clone = options.repo.is_some() && options.agent.is_none();
    if !is_clone && let Ok(service) = quiet_service(options, shell) {
        return service.env;
    }
    let mut env = shell.clone();
    source::add_dotenv(&mut env, None, Precedence::Files);
    env
}

/// For the agent of a session, which gives the warnings itself.
pub(super) fn quiet_service(options: &Options, env: &Env) -> Result<Service> {
    let Options { trust, caller, .. } = *options;
    let subject = Subject { location: options.location(), trust, caller, ..Subject::default() };
    Service::open(subject, env.clone(), Arc::new(|_| {}))
}
