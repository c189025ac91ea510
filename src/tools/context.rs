//! What the session gives a tool for one call.

use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::folders::AgentHome;
use crate::git::Provenance;
use crate::host::{Editor, Host};
use crate::journal::SeenFiles;
use crate::memory::{Committer, NotCommitted, Saved};
use crate::protocol::{CallId, Error, Result};
use crate::workspace::Workspace;

pub type OnProgress = dyn Fn(&CallId, &str) + Send + Sync;

#[derive(Clone)]
pub struct Context {
    pub call_id: CallId,
    pub workspace: Arc<Workspace>,
    pub home: Arc<AgentHome>,
    pub host: Arc<dyn Host>,
    pub editor: Option<Arc<dyn Editor>>,
    pub provenance: Provenance,
    /// Changes when the history is rewritten, after which the model no longer has earlier results.
    pub generation: u64,
    pub seen: SeenFiles,
    /// Whether a permission rule keeps this file out of searches.
    pub is_hidden: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// A rule or a person has let this call connect to a private address.
    pub may_reach_private_network: bool,
    /// Shows the user a warning.
    pub warn: Arc<dyn Fn(&str) + Send + Sync>,
    /// Called with a call's id and its latest lines of progress.
    pub on_progress: Arc<OnProgress>,
    /// For work on other threads, which dropping the call's future does not stop.
    pub cancel: CancellationToken,
}

impl Context {
    /// Reports a long call's progress to the user, but not to the model.
    pub fn progress(&self, text: &str) {
        (self.on_progress)(&self.call_id, text);
    }

    /// Runs file or git work off the engine's thread, which every query shares.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let context = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            context.check_cancelled()?;
            work(&context)
        });
        task.await.map_err(|panic| format!("Internal error: {panic}"))?
    }

    /// A workspace for the folder in which memory and skills are saved.
    pub(super) fn learning(&self) -> Arc<Workspace> {
        self.workspace.reaching(&self.home.learning)
    }

    /// Takes the lock under which the agent's own files are committed.
    pub(super) fn committer(&self) -> Result<Committer<'_>> {
        Committer::lock(&self.home, &self.workspace.env, &*self.warn)
    }

    pub(super) fn commit(&self, path: &str, subject: &str) -> Result<(), NotCommitted> {
        self.committer()?.commit(&[Saved::Whole(path)], subject, &self.provenance)
    }

    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::aborted()) } else { Ok(()) }
    }
}
