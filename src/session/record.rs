//! What a session writes down.

use std::sync::Arc;

use parking_lot::Mutex;

use super::voice::Voice;
use crate::git;
use crate::journal::{Conversation, Entry, Journal};
use crate::protocol::{Costs, Reply};
use crate::workspace::Workspace;

/// Each entry goes to the journal first, and only then into the conversation and the costs.
pub(super) struct Recorder {
    journal: Option<Journal>,
    conversation: Conversation,
    costs: Arc<Mutex<Costs>>,
    commit: Option<String>,
    voice: Voice,
}

impl Recorder {
    pub fn new(journal: Option<Journal>, costs: Arc<Mutex<Costs>>, voice: Voice) -> Self {
        Self { journal, conversation: Conversation::default(), costs, commit: None, voice }
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn spent_usd(&self) -> f64 {
        self.costs.lock().total_cost_usd
    }

    pub fn record(&mut self, entry: Entry) {
        if let Some(Err(error)) = self.journal.as_mut().map(|journal| journal.append(&entry)) {
            // Only a journal's last line may be torn.
            self.journal = None;
            self.voice.warn(&format!("The rest of this session is not recorded: {error}"));
        }
        if let Entry::Reply(Reply { origin, usage, .. }) | Entry::Spend { origin, usage } = &entry {
            self.costs.lock().add(format!("{}:{}", origin.provider, origin.model), usage);
        }
        self.conversation.apply(entry);
    }

    pub fn note_commit(&mut self, workspace: &Workspace) {
        if self.journal.is_some()
            && let Some(commit) = git::head(&workspace.dir, &workspace.env)
            && self.commit.as_ref() != Some(&commit)
        {
            self.commit = Some(commit.clone());
            self.record(Entry::Agent { commit });
        }
    }
}
