//! What a session writes down.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::changes::ChangeRecorder;
use super::context::{SessionContext, WorkSite};
use super::journal_writer::JournalWriter;
use super::resume::Records;
use super::system_prompt::without_project_memory;
use super::test_run::Budget;
use crate::git;
use crate::journal::{Conversation, Entry, Log, RecordedSetup};
use crate::memory::Redactor;
use crate::model::Setup;
use crate::protocol::{CallId, Costs, Prompt, Reply, ToolSpec};

/// Each entry goes to the journal first, and only then into the conversation and the costs.
pub(super) struct Recorder {
    /// Model replies so far, over all prompts.
    pub turn: u64,
    pub journal: Option<Arc<JournalWriter>>,
    /// For a sub-agent, that of the session that it works for.
    pub changes: Option<Arc<ChangeRecorder>>,
    conversation: Conversation,
    costs: Arc<Mutex<Costs>>,
    shared_budget: Option<Arc<Budget>>,
    commit: Option<String>,
    /// The system prompt and the tools that were last recorded.
    setup: Option<(Arc<str>, Arc<[ToolSpec]>)>,
    redactor: Redactor,
}

impl Recorder {
    pub fn new(records: Records, session: &SessionContext, costs: Arc<Mutex<Costs>>) -> Self {
        let site = &session.site;
        let shared_budget = session.settings.test_run().map(|test| test.budget.clone());
        let Records { journal, past, changes, .. } = records;
        let turn = past.as_ref().map_or(0, |log| log.replies().count() as u64);
        let conversation = past.map(Log::into_conversation).unwrap_or_default();
        let memories = [&*site.home, &site.project.private].map(|home| home.learning.clone());
        let (commit, setup, redactor) = (None, None, Redactor::new(memories.into()));
        let mut recorder = Self {
            turn,
            journal,
            changes,
            conversation,
            costs,
            shared_budget,
            commit,
            setup,
            redactor,
        };
        recorder.drop_forgotten();
        recorder
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn costs(&self) -> Costs {
        self.costs.lock().clone()
    }

    pub fn spent_usd(&self) -> f64 {
        self.costs.lock().total_cost_usd
    }

    pub fn record(&mut self, entry: Entry) {
        self.journal.iter().for_each(|journal| journal.append(&entry));
        if let Entry::Reply(Reply { origin, usage, .. }) | Entry::Spend { origin, usage } = &entry {
            self.costs.lock().add(origin.label(), usage);
            self.shared_budget.iter().for_each(|budget| budget.add(usage));
        }
        if matches!(entry, Entry::Prompt(_)) {
            self.drop_forgotten();
        }
        self.conversation.apply(entry);
    }

    pub fn note_asked(&mut self, call_id: CallId) {
        self.conversation.note_asked(call_id);
    }

    /// For a step that takes the history as it is.
    pub fn close_open_calls(&mut self) {
        self.conversation.close_open_calls();
    }

    /// Tells the model something that the user did not write.
    pub fn remind(&mut self, text: impl Into<String>) {
        self.record(Entry::Reminder(Prompt::text(text.into())));
    }

    /// The journal keeps the entries, but the model is no longer sent them.
    fn drop_forgotten(&mut self) {
        if let Some(items) = self.redactor.redact(self.conversation.history()) {
            self.conversation.rewrite(items);
        }
    }

    /// Records the system prompt and the tools, if they have changed.
    pub fn note_setup(&mut self, Setup { system, tools, .. }: &Setup) {
        let is_known = self.setup.as_ref().is_some_and(|(known_system, known_tools)| {
            Arc::ptr_eq(known_system, system) && Arc::ptr_eq(known_tools, tools)
        });
        if self.journal.is_some() && !is_known {
            self.setup = Some((system.clone(), tools.clone()));
            let tools = tools.iter().map(|ToolSpec { name, description, parameters }| {
                json!({ "name": name, "description": description, "parameters": parameters.tree() })
            });
            self.record(Entry::Setup(RecordedSetup {
                system: without_project_memory(system),
                tools: tools.collect(),
            }));
        }
    }

    pub fn note_commit(&mut self, WorkSite { home, workspace, .. }: &WorkSite) {
        let fixed = home.version.as_ref().map(|version| version.commit.clone());
        if self.journal.is_some()
            && let Some(commit) = fixed.or_else(|| git::head(&home.dir, &workspace.env))
            && self.commit.as_ref() != Some(&commit)
        {
            self.commit = Some(commit.clone());
            self.record(Entry::Agent { commit });
        }
    }

    /// A sub-agent has none.
    pub fn own_changes(&self) -> Option<Arc<ChangeRecorder>> {
        let journal = self.journal.as_ref()?;
        self.changes.clone().filter(|changes| Arc::ptr_eq(&changes.journal, journal))
    }

    pub fn go_back(&mut self, conversation: Conversation) {
        self.conversation.replace(conversation);
        self.drop_forgotten();
        (self.commit, self.setup) = (None, None);
    }
}
