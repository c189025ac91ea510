//! The engine's requests that a person answers: approvals and trust.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::diff;
use super::screen::{Screen, Tone};
use crate::files::text;
use crate::host::{Host, Request};
use crate::protocol::{FileChange, Object};
use crate::session::Services;

/// Enough to show any command whole.
const MAX_VALUE_CHARS: usize = 4_000;
const MAX_DIFF_LINES: usize = 1_000;

pub(super) struct Question {
    details: String,
    prompt: String,
    /// The call that wants approval.
    call: Option<(String, Object)>,
    /// What that call would do to a file.
    pub change: Option<FileChange>,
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
            if let Some(change) = &self.change {
                diff::show(&screen, change, MAX_DIFF_LINES);
            }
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

    /// Leaves the asking to the program that started this one.
    pub async fn relay(mut self, screen: &Screen) {
        let (tool, args) = self.call.take().unzip();
        let question = json!({
            "type": "question", "text": self.details, "tool": tool, "args": args, "change": self.change,
        });
        let answer = tokio::select! {
            biased;
            () = self.answer.closed() => return,
            answer = screen.relay(question) => answer,
        };
        self.answer.send(answer).ok();
    }
}

struct Asker {
    host: Arc<dyn Host>,
    questions: UnboundedSender<Question>,
}

impl Asker {
    async fn confirm(
        &self,
        details: String,
        prompt: String,
        call: Option<(String, Object)>,
        change: Option<FileChange>,
    ) -> bool {
        let (answer, answered) = oneshot::channel();
        self.questions.send(Question { details, prompt, call, change, answer }).is_ok()
            && answered.await == Ok(true)
    }
}

#[async_trait]
impl Host for Asker {
    async fn ask(&self, request: Request) -> Result<Value, String> {
        match request {
            Request::Approve { tool, args, change, .. } => {
                let (details, prompt) =
                    (describe(&tool, &args, change.as_ref()), format!("Allow {tool}?"));
                Ok(match self.confirm(details, prompt, Some((tool, args)), change).await {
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
                Ok(self.confirm(details, "Trust it?".into(), None, None).await.into())
            }
            other => self.host.ask(other).await,
        }
    }

    fn tell(&self, request: Request) {
        self.host.tell(request);
    }
}

/// The final arguments, which a hook may have changed.
fn describe(tool: &str, args: &Object, change: Option<&FileChange>) -> String {
    let has_diff = change.is_some_and(|change| change.hunks.is_some());
    let listed = args.iter().filter(|(key, _)| !(has_diff && diff::KEYS.contains(&key.as_str())));
    let lines = listed.map(|(key, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!(
            "\n  {key}: {}",
            text::abridge(value.trim_end(), MAX_VALUE_CHARS).replace('\n', "\n    ")
        )
    });
    let mut details = format!("{tool} needs your approval{}", lines.collect::<String>());
    if let Some(FileChange { path, .. }) = change
        && args.get("path").and_then(Value::as_str) != Some(path)
    {
        details += &format!("\n  which is: {}", text::one_line(path));
    }
    details
}
