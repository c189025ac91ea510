//! Work that outlives a cancelled call, and that a session must not end in the middle of.

use std::sync::Arc;

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

/// Holds whether the end has come.
#[derive(Default, Clone)]
pub struct Pending(Arc<RwLock<bool>>);

impl Pending {
    /// The work lasts as long as the guard. `None` if it is too late to start.
    pub async fn begin(&self) -> Option<OwnedRwLockReadGuard<bool>> {
        Some(self.0.clone().read_owned().await).filter(|has_ended| !**has_ended)
    }

    /// Waits for the work that has begun, and allows no more.
    pub async fn finish(&self) {
        *self.0.write().await = true;
    }
}
