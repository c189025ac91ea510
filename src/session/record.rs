//! What a session writes down.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::changes::ChangeRecorder;
use super::resume::Records;
use super::scribe::Scribe;
use crate::git;
use crate::journal::{Conversation, Entry, Log};
use crate::memory::Redactor;
use crate::protocol::{Costs, Reply};
use crate::workspace::Workspace;

/// Each entry goes to the journal first, and only then into the conversation and the costs.
pub(super) struct Recorder {
    scribe: Option<Arc<Scribe>>,
    /// For a sub-agent, that of the session that it works for.
    watcher: Option<Arc<ChangeRecorder>>,
    conversation: Conversation,
    costs: Arc<Mutex<Costs>>,
    commit: Option<String>,
    redactor: Redactor,
}

impl Recorder {
    pub fn new(records: Records, dir: &Path, costs: Arc<Mutex<Costs>>) -> Self {
        let watcher = records.watcher();
        let conversation = records.past.map(Log::into_conversation).unwrap_or_default();
        let (scribe, redactor) = (records.scribe, Redactor::new(dir));
        let mut recorder = Self { scribe, watcher, conversation, costs, commit: None, redactor };
        recorder.drop_forgotten();
        recorder
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn scribe(&self) -> Option<Arc<Scribe>> {
        self.scribe.clone()
    }

    pub fn watcher(&self) -> Option<Arc<ChangeRecorder>> {
        self.watcher.clone()
    }

    pub fn spent_usd(&self) -> f64 {
        self.costs.lock().total_cost_usd
    }

    pub fn record(&mut self, entry: Entry) {
        self.scribe.iter().for_each(|scribe| scribe.append(&entry));
        if let Entry::Reply(Reply { origin, usage, .. }) | Entry::Spend { origin, usage } = &entry {
            self.costs.lock().add(format!("{}:{}", origin.provider, origin.model), usage);
        }
        if matches!(entry, Entry::Prompt(_)) {
            self.drop_forgotten();
        }
        self.conversation.apply(entry);
    }

    /// The journal keeps the entries, but the model is no longer sent them.
    fn drop_forgotten(&mut self) {
        if let Some(items) = self.redactor.redact(self.conversation.history()) {
            self.conversation.rewrite(items);
        }
    }

    pub fn note_commit(&mut self, workspace: &Workspace) {
        let fixed = workspace.version.as_ref().map(|version| version.commit.clone());
        if self.scribe.is_some()
            && let Some(commit) = fixed.or_else(|| git::head(&workspace.dir, &workspace.env))
            && self.commit.as_ref() != Some(&commit)
        {
            self.commit = Some(commit.clone());
            self.record(Entry::Agent { commit });
        }
    }

    /// To be called when a prompt has ended, in whatever way.
    pub async fn end_prompt(&mut self) {
        if let Some(watcher) = self.own_watcher() {
            watcher.end_prompt().await;
        }
    }

    /// To be called before the last entry, once the session's hooks and children are gone.
    pub async fn end_session(&mut self) {
        if let Some(watcher) = self.own_watcher() {
            watcher.end_session().await;
        }
    }

    /// A sub-agent has none.
    fn own_watcher(&self) -> Option<Arc<ChangeRecorder>> {
        let scribe = self.scribe.as_ref()?;
        self.watcher.clone().filter(|watcher| Arc::ptr_eq(&watcher.scribe, scribe))
    }

    pub fn go_back(&mut self, conversation: Conversation) {
        self.conversation.replace(conversation);
        self.drop_forgotten();
        self.commit = None;
    }
}
