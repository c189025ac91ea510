//! What a session needs of a model's client.

use async_trait::async_trait;

use crate::model::{Failure, ModelInfo, Progress, Setup};
use crate::protocol::{History, Reply};

pub type OnProgress<'a> = dyn FnMut(Progress<'_>) + Send + 'a;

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
