//! Lets a burst of sessions open a few at a time. Opening is brief work on a thread that may block,
//! and a thread for each would cost more than the work.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::files::off_thread;

const LANES: usize = 2;
/// Work that takes longer is waiting for a network or a person, and gives up its lane.
const BRIEF: Duration = Duration::from_millis(10);

/// Clones share the lanes.
#[derive(Clone)]
pub struct Turnstile(Arc<Semaphore>);

impl Default for Turnstile {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(LANES)))
    }
}

impl Turnstile {
    /// An aborted session does not queue.
    pub(super) async fn pass<T: Send + 'static>(
        &self,
        abort: &CancellationToken,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let lane = abort.run_until_cancelled(self.0.acquire()).await;
        let mut working = pin!(off_thread(work));
        if let Ok(done) = tokio::time::timeout(BRIEF, &mut working).await {
            return done;
        }
        drop(lane);
        working.await
    }
}
