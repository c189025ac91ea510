//! What a client shares with its connections, and keeps when one is lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rmcp::model::{NumberOrString, ProgressNotificationParam, ProgressToken};
use tokio::sync::watch;

use super::elicitation::Person;

pub(super) type OnProgress = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(super) struct Link {
    /// `None` if nobody can answer the server's questions.
    pub person: Option<Arc<Person>>,
    /// A question was declined without being put to anybody.
    pub has_declined: AtomicBool,
    /// How often the server's lists may have changed.
    pub changes: AtomicU64,
    /// The `WWW-Authenticate` of the last refusal that a sign-in would mend.
    pub challenge: Mutex<Option<String>>,
    /// The requests that somebody waits for.
    pub waiting: watch::Sender<HashMap<ProgressToken, OnProgress>>,
}

/// Lasts as long as somebody waits for a request.
pub(super) struct Waiting<'a> {
    link: &'a Link,
    pub token: ProgressToken,
}

impl Link {
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    pub fn wait(&self, on_progress: OnProgress) -> Waiting<'_> {
        let token = ProgressToken(NumberOrString::String(uuid::Uuid::new_v4().to_string().into()));
        self.waiting.send_modify(|all| drop(all.insert(token.clone(), on_progress)));
        Waiting { link: self, token }
    }

    pub fn report(&self, notice: &ProgressNotificationParam) {
        let ProgressNotificationParam { progress, total, message, .. } = notice;
        let count = total.map_or(progress.to_string(), |total| format!("{progress} of {total}"));
        let line = match message {
            Some(message) if total.is_some() => format!("{count}: {message}"),
            Some(message) => message.clone(),
            None => count,
        };
        if let Some(on_progress) = self.waiting.borrow().get(&notice.progress_token) {
            on_progress(&line);
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.link.waiting.send_modify(|all| drop(all.remove(&self.token)));
    }
}
