//! What a session says to its client. It is masked here, and heard by the audit log and the hooks.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Event, Options, Services, Sink};
use crate::env::Secrets;
use crate::hooks::{HookEvent, Hooks, SdkHooks};
use crate::observe::audit::Audit;
use crate::observe::telemetry::Trace;
use crate::protocol::{Message, Subtype};

#[derive(Clone)]
pub(super) struct Outlet(Arc<Shared>);

/// Filled in as the session opens, so that an error at any point is masked and heard.
struct Shared {
    sink: Sink,
    trace: Trace,
    secrets: Mutex<Secrets>,
    hooks: Mutex<Arc<Hooks>>,
    audit: OnceLock<Audit>,
    has_audit_failed: AtomicBool,
    /// Warnings wait here until `session_start`, which is always first.
    held: Mutex<Option<Vec<String>>>,
    abort: CancellationToken,
}

impl Outlet {
    pub fn new(
        sink: Sink,
        trace: Trace,
        options: &Options,
        services: &Services,
        abort: CancellationToken,
    ) -> Self {
        let id = options.session_id.as_deref().unwrap_or("");
        let hooks = Hooks {
            sdk: SdkHooks::new(&services.host, &options.hooks, id, "unknown"),
            ..Hooks::default()
        };
        Self(Arc::new(Shared {
            sink,
            trace,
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
        let unrecorded = self.0.audit.get().and_then(|audit| audit.hear(&message).err());
        let Some(error) =
            unrecorded.filter(|_| !self.0.has_audit_failed.swap(true, Ordering::Relaxed))
        else {
            return self.event(Event::Message(message));
        };
        // An agent that must keep records does not go on without them.
        self.0.abort.cancel();
        let cause = format!("The audit log cannot be written, so the run is stopped: {error}");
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

    pub fn system(&self, subtype: Subtype, content: &str, metadata: Option<Value>) {
        self.say(Message::System { subtype, content: self.masked(content), metadata });
    }

    pub fn warn(&self, content: &str) {
        if let Some(held) = &mut *self.0.held.lock() {
            return held.push(content.to_owned());
        }
        self.system(Subtype::Warning, content, None);
    }

    /// For the hooks, which the outlet holds and which must not keep it alive in turn.
    pub fn warner(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let outlet = Arc::downgrade(&self.0);
        move |content| outlet.upgrade().into_iter().for_each(|outlet| Self(outlet).warn(content))
    }

    pub fn release_warnings(&self) {
        let held = self.0.held.lock().take();
        let mut said = HashSet::new();
        held.iter().flatten().filter(|it| said.insert(*it)).for_each(|it| self.warn(it));
    }

    pub fn error(&self, cause: &str, metadata: Option<Value>) {
        let hooks = self.0.hooks.lock().clone();
        self.system(Subtype::Error, cause, metadata);
        hooks.tell(HookEvent::Error { error: &self.masked(cause) });
    }
}
