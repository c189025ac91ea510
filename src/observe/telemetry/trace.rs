//! Turns a session's events into spans. All outside text passes through here, and is masked and
//! truncated.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::trace::Span;
use parking_lot::Mutex;
use reqwest::Request;

use super::open_spans::{SpanGuard, Subject};
use super::{Parent, Telemetry};
use crate::env::{Env, Secrets};
use crate::files::text::head;
use crate::http::{Report, Watch};
use crate::model::ModelInfo;
use crate::protocol::{AssistantMessage, Call, CallId, Costs, Result, StopReason, Usage};

const MAX_TEXT_CHARS: usize = 200;

/// One session's spans. With telemetry off, every method returns at once.
#[derive(Clone, Default)]
pub struct Trace(Option<Arc<Session>>);

struct Session {
    chat: Mutex<Option<SpanGuard>>,
    span: SpanGuard,
    /// The calls that are running, by id.
    calls: Mutex<HashMap<CallId, Parent>>,
    secrets: Mutex<Secrets>,
}

/// A call's span. If it is dropped without a result, it ends as aborted.
pub struct ToolSpan(Option<RunningCall>);

struct RunningCall {
    span: SpanGuard,
    id: CallId,
    session: Arc<Session>,
}

impl Trace {
    /// `costs` is read when the session ends.
    pub fn start(
        telemetry: Option<&Telemetry>,
        parent: Option<&Parent>,
        env: &Env,
        costs: Arc<Mutex<Costs>>,
    ) -> Self {
        Self(telemetry.and_then(|telemetry| {
            let parent = Parent::choose(parent, env);
            let subject = Subject::Session { costs, is_nested: parent.is_ours() };
            Some(Arc::new(Session {
                span: telemetry.open_spans.start(subject, &parent)?,
                chat: Mutex::default(),
                calls: Mutex::default(),
                secrets: Mutex::default(),
            }))
        }))
    }

    pub fn set_secrets(&self, secrets: &Secrets) {
        if let Some(session) = &self.0 {
            *session.secrets.lock() = secrets.clone();
        }
    }

    /// The parent span for a sub-agent that this call starts.
    pub fn parent_within(&self, call_id: &CallId) -> Option<Parent> {
        let session = self.0.as_ref()?;
        Some(session.calls.lock().get(call_id).unwrap_or(&session.span.as_parent).clone())
    }

    /// Starts the span of the next assistant message, which lasts through retries and fallbacks.
    pub fn ask(&self, model: &ModelInfo) {
        if let Some(session) = &self.0 {
            *session.chat.lock() = session.span.child(Subject::Chat {
                provider: model.provider.clone(),
                model: model.id.clone(),
                stop: StopReason::Aborted,
                usage: Usage::default(),
            });
        }
    }

    pub fn reply(&self, message: &AssistantMessage) {
        let Some(session) = &self.0 else { return };
        let chat = || Subject::Chat {
            provider: message.provider.clone(),
            model: message.model.clone(),
            stop: message.stop_reason,
            usage: message.usage,
        };
        let error = message.error_message.as_deref().map(|text| session.excerpt(text));
        // There is no span yet if it was aborted before its request.
        let asked = session.chat.lock().take();
        if let Some(span) = asked.or_else(|| session.span.child(chat())) {
            span.update(|open| (open.subject, open.error) = (chat(), error));
        }
    }

    pub fn tool(&self, call: &Call) -> ToolSpan {
        ToolSpan(self.0.as_ref().and_then(|session| {
            let call_id = session.excerpt(&call.id).into();
            let span = session.span.child(Subject::Tool { name: call.name.clone(), call_id })?;
            session.calls.lock().insert(call.id.clone(), span.as_parent.clone());
            Some(RunningCall { span, id: call.id.clone(), session: session.clone() })
        }))
    }

    /// Gives each request to a provider a span and a `traceparent`.
    pub fn watch(&self) -> Option<Watch> {
        let session = self.0.clone()?;
        Some(Arc::new(move |request| session.request(request)))
    }

    pub fn end(&self) {
        if let Some(session) = &self.0 {
            session.chat.lock().take();
            session.span.end();
        }
    }
}

impl Session {
    fn masked(&self, text: &str) -> String {
        self.secrets.lock().mask(text).into_owned()
    }

    fn excerpt(&self, text: &str) -> String {
        head(&self.masked(text), MAX_TEXT_CHARS).into()
    }

    fn request(self: &Arc<Self>, request: &mut Request) -> Report {
        let (method, url) = (request.method().to_string(), request.url());
        // The login and the query are left out, since a key may be in either.
        let full = url.origin().ascii_serialization() + url.path();
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let attributes = [
            KeyValue::new("http.request.method", method.clone()),
            KeyValue::new("url.full", self.masked(&full)),
            KeyValue::new("url.path", self.masked(url.path())),
            KeyValue::new("url.scheme", url.scheme().to_owned()),
            KeyValue::new("server.address", self.masked(host)),
            KeyValue::new("server.port", i64::from(url.port_or_known_default().unwrap_or(0))),
        ];
        let Some(span) = self.span.child(Subject::Request { method }) else {
            return Box::new(|_| {});
        };
        span.update(|open| open.span.set_attributes(attributes));
        span.as_parent.write_to(request.headers_mut());
        let session = self.clone();
        Box::new(move |result| {
            let status = result.as_ref().ok().map(|response| i64::from(response.status().as_u16()));
            let failure = match result {
                Ok(_) => status.filter(|code| *code >= 400).map(|code| format!("HTTP {code}")),
                Err(cause) => Some(session.excerpt(&cause.to_string())),
            };
            let status = status.map(|code| KeyValue::new("http.response.status_code", code));
            span.update(|open| {
                open.span.set_attributes(status);
                open.error = failure;
            });
        })
    }
}

impl ToolSpan {
    /// A guard kept the call from running. Its reason stays out, since it may quote the arguments.
    pub fn block(&self) {
        self.conclude(|| Some("The call was blocked".into()));
    }

    pub fn finish<T>(self, result: Result<T>) -> Result<T> {
        self.conclude(|| result.as_ref().err().map(|text| kind_of_failure(&text.message)));
        result
    }

    fn conclude(&self, failure: impl FnOnce() -> Option<String>) {
        if let Some(call) = &self.0 {
            call.span.update(|open| open.error = failure());
        }
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        self.session.calls.lock().remove(&self.id);
    }
}

/// Classifies a failed call. Its text is the tool's output and often quotes the arguments, so only
/// an exit code is taken from it.
fn kind_of_failure(text: &str) -> String {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    if text.starts_with("Command timed out after ") {
        "The command timed out".into()
    } else if let Some(Ok(code)) = last_line.strip_prefix("Exit code: ").map(str::parse::<i32>) {
        format!("The command exited with code {code}")
    } else if last_line.starts_with("Killed by SIG") {
        "The command was killed by a signal".into()
    } else {
        "The tool reported an error".into()
    }
}
