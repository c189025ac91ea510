//! The engine's requests that a person answers: approvals, trust and the model's questions.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::diff;
use super::screen::{Screen, Tone};
use crate::files::text;
use crate::host::{Host, Request};
use crate::protocol::{FileChange, Object, Result};
use crate::session::Services;

/// Enough to show any command whole.
const MAX_VALUE_CHARS: usize = 4_000;
const MAX_DIFF_LINES: usize = 1_000;

pub(super) struct Question {
    details: String,
    /// `None` if the answer is free text.
    prompt: Option<String>,
    /// The call that wants approval.
    call: Option<(String, Object)>,
    /// What that call would do to a file.
    pub change: Option<FileChange>,
    /// What "always" would allow.
    always: Option<String>,
    answer: oneshot::Sender<Reply>,
}

#[derive(PartialEq)]
enum Reply {
    Once,
    Always,
    /// With the reason, if one was given.
    No(String),
    Text(String),
}

impl Reply {
    fn parse(line: &str, offers_always: bool) -> Self {
        let (word, rest) = line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
        match (word.to_lowercase().as_str(), rest) {
            ("y" | "yes", "") => Self::Once,
            ("a" | "always", "") if offers_always => Self::Always,
            ("n" | "no", reason) => Self::No(reason.trim().to_owned()),
            _ => Self::No(line.trim().to_owned()),
        }
    }
}

/// The same services, but with questions coming to the caller, in step with what it prints.
pub(super) fn intercept(services: Services) -> (Services, UnboundedReceiver<Question>) {
    let (questions, receiver) = unbounded_channel();
    let host = Arc::new(Asker { host: services.host.clone(), questions });
    (Services { host, ..services }, receiver)
}

impl Question {
    pub fn is_about(&self, args: &Object) -> bool {
        self.call.as_ref().is_some_and(|(_, asked)| asked == args)
    }

    pub fn allow(self) {
        // It may have been withdrawn.
        self.answer.send(Reply::Once).ok();
    }

    /// Returns early if the question is withdrawn.
    pub async fn put(mut self, screen: Screen) {
        let asked = async {
            screen.note(Tone::Yellow, &self.details);
            if let Some(change) = &self.change {
                diff::show(&screen, change, MAX_DIFF_LINES);
            }
            if self.call.is_some() {
                let always = self.always.as_deref().map(|it| {
                    format!("a: always allow {} here · ", text::abridge(&text::one_line(it), 80))
                });
                screen.note(
                    Tone::Dim,
                    &format!("  y: once · {}n, or type a reason: no", always.unwrap_or_default()),
                );
            }
            match &self.prompt {
                Some(prompt) => {
                    let line = screen.ask(&format!("{prompt} [y/N]")).await;
                    Reply::parse(&line.unwrap_or_default(), self.always.is_some())
                }
                None => Reply::Text(screen.ask("Your answer:").await.unwrap_or_default()),
            }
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
        self.answer.send(if answer { Reply::Once } else { Reply::No(String::new()) }).ok();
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
        prompt: Option<String>,
        call: Option<(String, Object)>,
        change: Option<FileChange>,
        always: Option<String>,
    ) -> Reply {
        let (answer, answered) = oneshot::channel();
        // If nobody listens, the question is dropped, and that is a no.
        self.questions.send(Question { details, prompt, call, change, always, answer }).ok();
        answered.await.unwrap_or(Reply::No(String::new()))
    }
}

#[async_trait]
impl Host for Asker {
    async fn ask(&self, request: Request) -> Result<Value> {
        match request {
            Request::Approve { tool, args, change, always, .. } => {
                let (details, prompt) =
                    (describe(&tool, &args, change.as_ref()), format!("Allow {tool}?"));
                Ok(
                    match self
                        .confirm(details, Some(prompt), Some((tool, args)), change, always)
                        .await
                    {
                        Reply::No(reason) if reason.is_empty() => {
                            json!({ "behavior": "deny", "message": "the user said no" })
                        }
                        Reply::No(reason) => {
                            json!({ "behavior": "deny", "message": format!("the user said no: {reason}") })
                        }
                        reply @ (Reply::Once | Reply::Always) => {
                            json!({ "behavior": "allow", "always": reply == Reply::Always })
                        }
                        Reply::Text(_) => json!({ "behavior": "deny" }),
                    },
                )
            }
            Request::Trust { subject, parts } => {
                let parts: String =
                    parts.iter().map(|part| format!("\n  {}", text::one_line(part))).collect();
                let details = format!(
                    "{subject} can run code on this machine, or choose where your prompts go:{parts}"
                );
                Ok((self.confirm(details, Some("Trust it?".into()), None, None, None).await
                    == Reply::Once)
                    .into())
            }
            Request::Question { text } => match self.confirm(text, None, None, None, None).await {
                Reply::Text(answer) => Ok(answer.trim().into()),
                _ => Ok("".into()),
            },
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
