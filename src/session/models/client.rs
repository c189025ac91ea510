//! What a session needs of a model. The implementation here speaks to a server; a test or a replay
//! can put another in [`crate::session::Services`].

use async_trait::async_trait;

use crate::env::Env;
use crate::http::Http;
use crate::model::{Client, Failure, Model, ModelInfo, Progress, Setup};
use crate::observe::telemetry::Trace;
use crate::protocol::{History, Reply};

pub type OnProgress<'a> = dyn FnMut(Progress<'_>) + Send + 'a;

pub trait ModelProvider: Send + Sync {
    fn connect(
        &self,
        model: &Model,
        setup: Setup,
        env: &Env,
        trace: &Trace,
    ) -> Box<dyn ModelClient>;
}

/// One model, for one session.
#[async_trait]
pub trait ModelClient: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// One attempt. Dropping the future stops it.
    async fn reply(
        &mut self,
        history: &History,
        on_progress: &mut OnProgress<'_>,
    ) -> Result<Reply, Failure>;

    fn set_setup(&mut self, setup: Setup);

    /// A client for a request outside the conversation, which knows what this one has learned.
    fn fork(&self, setup: Setup) -> Box<dyn ModelClient>;

    /// The server's real window in tokens, if it has shown one.
    fn window(&self) -> Option<u64> {
        None
    }

    /// The limit for the next attempt, if the last reply was cut and a higher one may help.
    fn raised_limit(&self) -> Option<u64> {
        None
    }

    /// Frees what it keeps for the next request, which may not come.
    fn release(&mut self) {}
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

#[async_trait]
impl ModelClient for Client {
    fn info(&self) -> &ModelInfo {
        self.info()
    }

    async fn reply(
        &mut self,
        history: &History,
        on_progress: &mut OnProgress<'_>,
    ) -> Result<Reply, Failure> {
        self.reply(history, on_progress).await
    }

    fn set_setup(&mut self, setup: Setup) {
        self.set_setup(setup);
    }

    fn fork(&self, setup: Setup) -> Box<dyn ModelClient> {
        Box::new(self.fork(setup))
    }

    fn window(&self) -> Option<u64> {
        self.window()
    }

    fn raised_limit(&self) -> Option<u64> {
        self.raised_limit()
    }

    fn release(&mut self) {
        self.release();
    }
}
