//! Where a session gets its model clients. Those here speak to a server; a test or a replay can put
//! another provider in [`crate::session::Services`].

use crate::env::Env;
use crate::http::Http;
use crate::model::{Client, Model, ModelClient, Setup};
use crate::observe::telemetry::Trace;

pub trait ModelProvider: Send + Sync {
    fn connect(
        &self,
        model: &Model,
        setup: Setup,
        env: &Env,
        trace: &Trace,
    ) -> Box<dyn ModelClient>;
}

impl ModelProvider for Http {
    fn connect(
        &self,
        model: &Model,
        setup: Setup,
        env: &Env,
        trace: &Trace,
    ) -> Box<dyn ModelClient> {
        Box::new(Client::new(model.clone(), setup, self, env).watched(trace.watch()))
    }
}
