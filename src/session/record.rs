//! What a session says to its client, and what it writes down. Both are masked here.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Event, Options, Services, Sink};
use crate::env::Secrets;
use crate::git;
use crate::hooks::{HookEvent, Hooks, SdkHooks};
use crate::journal::{Conversation, Entry, Journal};
use crate::protocol::{Costs, Message, Reply, Subtype};
use crate::workspace::Workspace;

#[derive(Clone)]
pub(super) struct Voice {
    sink: Sink,
    /// Replaced as the session opens, so that an error at any point is masked and heard.
    audience: Arc<Mutex<Audience>>,
}

#[derive(Clone)]
struct Audience {
    secrets: Arc<Secrets>,
    hooks: Arc<Hooks>,
}

impl Voice {
    pub fn new(sink: Sink, options: &Options, services: &Services) -> Self {
        let mut hooks = Hooks::default();
        hooks.add(SdkHooks {
            host: services.host.clone(),
            names: options.hooks.clone(),
            session_id: options.session_id.clone().unwrap_or_default(),
            agent_name: "unknown".into(),
        });
        let audience = Audience { secrets: Arc::default(), hooks: Arc::new(hooks) };
        Self { sink, audience: Arc::new(Mutex::new(audience)) }
    }

    pub fn set_secrets(&self, secrets: Secrets) {
        self.audience.lock().secrets = Arc::new(secrets);
    }

    pub fn set_hooks(&self, hooks: Arc<Hooks>) {
        self.audience.lock().hooks = hooks;
    }

    pub fn event(&self, event: Event) {
        (self.sink)(event);
    }

    pub fn say(&self, message: Message) {
        self.event(Event::Message(message));
    }

    pub fn masked(&self, text: &str) -> String {
        self.audience.lock().secrets.mask(text).into_owned()
    }

    pub fn system(&self, subtype: Subtype, content: &str, metadata: Option<Value>) {
        self.say(Message::System { subtype, content: self.masked(content), metadata });
    }

    pub fn warn(&self, content: &str) {
        self.system(Subtype::Warning, content, None);
    }

    pub fn error(&self, cause: &str, metadata: Option<Value>) {
        let hooks = self.audience.lock().hooks.clone();
        self.system(Subtype::Error, cause, metadata);
        hooks.tell(HookEvent::Error { error: &self.masked(cause) });
    }
}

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
