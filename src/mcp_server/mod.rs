//! The agent as an MCP server. Other agents ask it and search its memory, and its skills are
//! prompts. Each call is a session of the one engine, so the agent's guards and rules apply.

mod handler;
mod http;
mod stdio;
mod tools;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::files::off_thread;
use crate::protocol::Result;
use crate::service::{Service, Warn};
use crate::session::{Options, Services};

/// More calls at once are refused.
const MAX_CALLS: u32 = 32;

#[derive(Clone)]
pub struct Server {
    options: Arc<Options>,
    services: Services,
    warn: Warn,
    stop: CancellationToken,
    /// Each running call holds one permit.
    calls: Arc<Semaphore>,
}

impl Server {
    pub fn new(
        options: Options,
        services: Services,
        warn: impl Fn(&str) + Send + Sync + 'static,
        stop: CancellationToken,
    ) -> Self {
        let calls = Arc::new(Semaphore::new(MAX_CALLS as usize));
        Self { options: Arc::new(options), services, warn: Arc::new(warn), stop, calls }
    }

    /// The agent is read anew for each request, since its files may change while the server runs.
    async fn with_service<T: Send + 'static>(
        &self,
        request: impl FnOnce(&Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (options, env) = (self.options.clone(), self.services.env.clone());
        off_thread(move || request(&Service::of_session(&options, &env)?)).await
    }

    /// Stops the running calls, and waits until their children are gone.
    async fn close(&self) {
        self.stop.cancel();
        self.calls.acquire_many(MAX_CALLS).await.ok();
    }
}
