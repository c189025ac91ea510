//! Sends a session's messages to its client. They are masked here, and also go to the audit log and
//! the hooks.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::handle::{Event, Sink};
use crate::env::Secrets;
use crate::hooks::Hooks;
use crate::observe::audit::Audit;
use crate::observe::telemetry::Trace;
use crate::protocol::{Details, Error, ErrorKind, Hint, HookEvent, Message, Subtype, Wording};

#[derive(Clone)]
pub(super) struct EventSink(Arc<Shared>);

/// Filled in as the session opens, so that an error at any point is masked and reported.
struct Shared {
    sink: Sink,
    trace: Trace,
    wording: Wording,
    secrets: Mutex<Secrets>,
    hooks: Mutex<Arc<Hooks>>,
    audit: OnceLock<Audit>,
    has_audit_failed: AtomicBool,
    /// Warnings wait here until `session_start`, which is always first.
    held: Mutex<Option<Vec<String>>>,
    abort: CancellationToken,
}

impl EventSink {
    /// `hooks` are told of an error that comes before the agent has loaded.
    pub fn new(
        sink: Sink,
        trace: Trace,
        hooks: Hooks,
        wording: Wording,
        abort: CancellationToken,
    ) -> Self {
        Self(Arc::new(Shared {
            sink,
            trace,
            wording,
            secrets: Mutex::default(),
            hooks: Mutex::new(Arc::new(hooks)),
            audit: OnceLock::new(),
            has_audit_failed: AtomicBool::new(false),
            held: Mutex::new(Some(Vec::new())),
            abort,
        }))
    }

    pub fn trace(&self) -> &Trace {
        &self.0.trace
    }

    pub fn set_secrets(&self, secrets: Secrets) {
        self.0.trace.set_secrets(&secrets);
        *self.0.secrets.lock() = secrets;
    }

    pub fn set_hooks(&self, hooks: Arc<Hooks>) {
        *self.0.hooks.lock() = hooks;
    }

    pub fn set_audit(&self, audit: Audit) {
        self.0.audit.get_or_init(|| audit);
    }

    pub fn event(&self, event: Event) {
        (self.0.sink)(event);
    }

    pub fn say(&self, message: Message) {
        let unrecorded = self.0.audit.get().and_then(|audit| audit.record(&message).err());
        let Some(error) =
            unrecorded.filter(|_| !self.0.has_audit_failed.swap(true, Ordering::Relaxed))
        else {
            return self.event(Event::Message(message));
        };
        // An agent that must keep records does not go on without them.
        self.0.abort.cancel();
        let cause = format!("The audit log cannot be written, so the run is stopped: {error}");
        let cause = ErrorKind::Storage.error(cause);
        if matches!(message, Message::System { subtype: Subtype::SessionEnd, .. }) {
            self.error(&cause, None);
            self.event(Event::Message(message));
        } else {
            self.event(Event::Message(message));
            self.error(&cause, None);
        }
    }

    pub fn masked(&self, text: &str) -> String {
        self.0.secrets.lock().mask(text).into_owned()
    }

    /// `message`, followed by the client's words for `hint`.
    pub fn hinted(&self, message: &str, hint: Hint) -> String {
        hint.after(message, self.0.wording)
    }

    /// The error as the client words it, masked.
    pub fn describe(&self, error: &Error) -> String {
        self.masked(&error.text(self.0.wording))
    }

    pub fn system(&self, subtype: Subtype, content: &str, details: Option<Details>) {
        self.say(Message::system(subtype, self.masked(content), details));
    }

    pub fn warn(&self, content: &str) {
        if let Some(held) = &mut *self.0.held.lock() {
            return held.push(content.to_owned());
        }
        self.system(Subtype::Warning, content, None);
    }

    /// Holds this sink weakly, since the sink holds the hooks that use it.
    pub fn warner(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let events = Arc::downgrade(&self.0);
        move |content| events.upgrade().into_iter().for_each(|events| Self(events).warn(content))
    }

    pub fn release_warnings(&self) {
        let held = self.0.held.lock().take();
        let mut said = HashSet::new();
        held.iter().flatten().filter(|it| said.insert(*it)).for_each(|it| self.warn(it));
    }

    pub fn error(&self, error: &Error, details: Option<Details>) {
        let (hooks, content) = (self.0.hooks.lock().clone(), self.describe(error));
        self.say(Message::System {
            subtype: Subtype::Error,
            content: content.clone(),
            metadata: details.map(Box::new),
            error_kind: Some(error.kind),
        });
        hooks.tell(HookEvent::Error { error: &content });
    }
}
