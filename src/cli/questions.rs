//! The engine's requests that a person answers: approvals and trust.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::diff;
use super::screen::{Screen, Tone};
use crate::env::{Env, Secrets};
use crate::files::{self, text};
use crate::host::{Host, Request};
use crate::protocol::Object;
use crate::session::Services;

/// Enough to show any command whole.
const MAX_VALUE_CHARS: usize = 4_000;
const MAX_DIFF_LINES: usize = 1_000;
const MAX_COMPARED_BYTES: u64 = 1 << 20;

pub(super) struct Question {
    details: String,
    prompt: String,
    /// The call that wants approval.
    pub call: Option<(String, Object)>,
    /// The text that a `write` would replace.
    replaced: Option<String>,
    answer: oneshot::Sender<bool>,
}

/// The same services, but with questions coming to the caller, in step with what it prints.
pub(super) fn intercept(services: Services) -> (Services, UnboundedReceiver<Question>) {
    let (questions, receiver) = unbounded_channel();
    let host = Arc::new(Asker { host: services.host.clone(), questions });
    (Services { host, ..services }, receiver)
}

impl Question {
    /// Has a `write` shown against the file that is there now, if that can be read.
    pub fn compare_in(&mut self, env: &Env, dir: &Path, secrets: &Secrets) {
        if let Some((_, args)) = self.call.as_ref().filter(|(tool, _)| tool == "write")
            && let Some(path) = args.get("path").and_then(Value::as_str)
            && let Ok(Some(bytes)) = files::read(&env.resolve(dir, path), MAX_COMPARED_BYTES)
        {
            self.replaced = Some(secrets.mask(&text::decode(&bytes).text).into_owned());
        }
    }

    /// Returns early if the question is withdrawn.
    pub async fn put(mut self, screen: Screen) {
        let asked = async {
            screen.note(Tone::Yellow, &self.details);
            if let Some((old, new)) =
                self.call.as_ref().and_then(|(tool, args)| diff::sides(tool, args))
            {
                diff::show(&screen, self.replaced.as_deref().unwrap_or(old), new, MAX_DIFF_LINES);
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
        let question =
            json!({ "type": "question", "text": self.details, "tool": tool, "args": args });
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
    ) -> bool {
        let (answer, answered) = oneshot::channel();
        self.questions.send(Question { details, prompt, call, replaced: None, answer }).is_ok()
            && answered.await == Ok(true)
    }
}

#[async_trait]
impl Host for Asker {
    async fn ask(&self, request: Request) -> Result<Value, String> {
        match request {
            Request::Approve { tool, args } => {
                let (details, prompt) = (describe(&tool, &args), format!("Allow {tool}?"));
                Ok(match self.confirm(details, prompt, Some((tool, args))).await {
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
                Ok(self.confirm(details, "Trust it?".into(), None).await.into())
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
    let has_diff = diff::sides(tool, args).is_some();
    let listed = args.iter().filter(|(key, _)| !(has_diff && diff::KEYS.contains(&key.as_str())));
    let lines = listed.map(|(key, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!(
            "\n  {key}: {}",
            text::abridge(value.trim_end(), MAX_VALUE_CHARS).replace('\n', "\n    ")
        )
    });
    format!("{tool} needs your approval{}", lines.collect::<String>())
}
