//! The variables that the command needs before its session has opened.

use crate::env::{Env, Precedence};
use crate::service::Service;
use crate::session::Options;
use crate::source;

/// With the agent's `.env` as far as it is trusted already.
pub(super) fn before_session(options: &Options, shell: &Env) -> Env {
    // A clone is not there yet, and its `.env` is never read.
    let is_clone = options.repo.is_some() && options.agent.is_none();
    if !is_clone && let Ok(service) = Service::of_session(options, shell) {
        return service.env;
    }
    let mut env = shell.clone();
    source::add_dotenv(&mut env, None, Precedence::Files);
    env
}
