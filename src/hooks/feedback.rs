//! What hooks leave for a session's next turn: notes for the model, and a request to stop.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Refusal;

/// Clones share their content.
#[derive(Clone, Default)]
pub struct Feedback {
    notes: Arc<Mutex<Vec<String>>>,
    /// The reason for stopping. Sub-agents share it with their session, so that all of them stop.
    stop: Arc<Mutex<Option<String>>>,
    is_sub_agent: bool,
    /// Each running hook that may still add feedback holds a receiver.
    pub(super) pending: watch::Sender<()>,
    /// Each hook that is still running after a file change holds a receiver.
    pub(super) changing: watch::Sender<()>,
}

impl Feedback {
    pub fn for_sub_agent(&self) -> Self {
        Self { stop: self.stop.clone(), is_sub_agent: true, ..Self::default() }
    }

    pub(super) fn note(&self, text: String) {
        self.notes.lock().push(text);
    }

    pub(super) fn stop(&self, reason: String) {
        self.stop.lock().get_or_insert(reason);
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        self.stop.lock().clone().map_or(Ok(()), |reason| Err(Refusal::Blocked(reason)))
    }

    /// Waits for pending hooks, and returns their notes as one message. A request to stop applies
    /// to one prompt, so the top-level session clears it.
    pub async fn take(&self) -> Result<Option<String>, Refusal> {
        self.pending.closed().await;
        let (checked, notes) = (self.check(), std::mem::take(&mut *self.notes.lock()));
        if !self.is_sub_agent {
            self.stop.lock().take();
        }
        checked.map(|()| (!notes.is_empty()).then(|| notes.join("\n\n")))
    }
}
