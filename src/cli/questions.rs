//! The engine's requests that a person answers: approvals and trust.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::screen::{Screen, Tone};
use crate::files::text;
use crate::host::{Host, Request};
use crate::protocol::Object;
use crate::session::Services;

/// Enough to show any command whole.
const MAX_VALUE_CHARS: usize = 4_000;

pub(super) struct Question {
    details: String,
    prompt: String,
    answer: oneshot::Sender<bool>,
}

/// The same services, but with questions coming to the caller, in step with what it prints.
pub(super) fn intercept(services: Services) -> (Services, UnboundedReceiver<Question>) {
    let (questions, receiver) = unbounded_channel();
    let host = Arc::new(Asker { host: services.host.clone(), questions });
    (Services { host, ..services }, receiver)
}

impl Question {
    /// Returns early if the question is withdrawn.
    pub async fn put(mut self, screen: Screen) {
        let asked = async {
            screen.note(Tone::Yellow, &self.details);
            screen.confirm(&self.prompt).await
        };
        let answer = tokio::select! {
            biased;
            () = self.answer.closed() => return,
            answer = asked => answer,
        };
        // It may be withdrawn at this very moment.
        self.answer.send(answer).ok();
    }
}

struct Asker {
    host: Arc<dyn Host>,
    questions: UnboundedSender<Question>,
}

impl Asker {
    async fn confirm(&self, details: String, prompt: String) -> bool {
        let (answer, answered) = oneshot::channel();
        self.questions.send(Question { details, prompt, answer }).is_ok()
            && answered.await == Ok(true)
    }
}

#[async_trait]
impl Host for Asker {
    async fn ask(&self, request: Request) -> Result<Value, String> {
        match request {
            Request::Approve { tool, args } => {
                Ok(match self.confirm(describe(&tool, &args), format!("Allow {tool}?")).await {
                    true => json!({ "behavior": "allow" }),
                    false => json!({ "behavior": "deny", "message": "the user said no" }),
                })
            }
            Request::Trust { subject, parts } => {
                let parts: String =
                    parts.iter().map(|part| format!("\n  {}", text::one_line(part))).collect();
                let details = format!(
                    "{subject} can run code on this machine, or choose where your prompts go:{parts}"
                );
                Ok(self.confirm(details, "Trust it?".into()).await.into())
            }
            other => self.host.ask(other).await,
        }
    }

    fn tell(&self, request: Request) {
        self.host.tell(request);
    }
}

/// The final arguments, which a hook may have changed.
fn describe(tool: &str, args: &Object) -> String {
    let lines = args.iter().map(|(key, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!(
            "\n  {key}: {}",
            text::abridge(value.trim_end(), MAX_VALUE_CHARS).replace('\n', "\n    ")
        )
    });
    format!("{tool} needs your approval{}", lines.collect::<String>())
}
