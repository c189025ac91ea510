//! The engine's requests that a person answers: approvals, trust and the model's questions.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::diff;
use super::screen::{Screen, Tone};
use super::stop::{Stop, cancel_on_signal};
use crate::files::text;
use crate::host::{Host, Request};
use crate::protocol::{FileChange, Object, Result};
use crate::session::Services;

/// Enough to show any command whole.
const MAX_VALUE_CHARS: usize = 4_000;
const MAX_DIFF_LINES: usize = 1_000;

pub(super) struct Question {
    request: Request,
    answer: oneshot::Sender<Value>,
}

/// The same services, but with questions coming to the caller, in step with what it prints.
pub(super) fn intercept(services: Services) -> (Services, UnboundedReceiver<Question>) {
    let (questions, receiver) = unbounded_channel();
    let host = Arc::new(Asker { host: services.host.clone(), questions });
    (Services { host, ..services }, receiver)
}

/// Runs `work` with its questions on the terminal. A signal cancels its token.
pub(super) async fn attended<T, Work: Future<Output = Result<T>>>(
    Context { screen, services, signals }: &mut Context<'_>,
    relays: bool,
    work: impl FnOnce(Services, CancellationToken) -> Work,
) -> Result<T, Stop> {
    let (services, questions) = intercept(services.clone());
    let cancel = CancellationToken::new();
    let _cancels = cancel.clone().drop_guard();
    let work = attend(Box::pin(work(services, cancel.clone())), questions, screen, relays);
    Ok(cancel_on_signal(signals, &cancel, work).await??)
}

/// Puts each question while `work` runs. `relays` leaves that to the program that started this one.
pub(super) async fn attend<T>(
    work: impl Future<Output = T>,
    mut questions: UnboundedReceiver<Question>,
    screen: &Screen,
    relays: bool,
) -> T {
    let asking = async {
        while let Some(question) = questions.recv().await {
            if relays { question.relay(screen).await } else { question.put(screen.clone()).await }
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        done = work => done,
        never = asking => never,
    }
}

impl Question {
    /// The call that wants approval: its tool, its arguments and what it would do to a file.
    pub fn call(&self) -> Option<(&str, &Object, Option<&FileChange>)> {
        let Request::Approve { tool, args, change, .. } = &self.request else { return None };
        Some((tool, args, change.as_ref()))
    }

    /// Answers as if the user had typed `line`.
    pub fn answer(self, line: &str) {
        let line = line.trim();
        let (word, rest) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
        let deny = |reason: &str| {
            let colon = if reason.is_empty() { "" } else { ": " };
            json!({ "behavior": "deny", "message": format!("the user said no{colon}{reason}") })
        };
        let answer = match (&self.request, word.to_lowercase().as_str(), rest) {
            (Request::Question { .. }, ..) => line.into(),
            (Request::Trust { .. }, word, rest) => {
                (matches!(word, "y" | "yes") && rest.is_empty()).into()
            }
            (_, "y" | "yes", "") => json!({ "behavior": "allow" }),
            (Request::Approve { always: Some(_), .. }, "a" | "always", "") => {
                json!({ "behavior": "allow", "always": true })
            }
            (_, "n" | "no", reason) => deny(reason.trim()),
            _ => deny(line),
        };
        // It may be withdrawn at this very moment.
        self.answer.send(answer).ok();
    }

    /// Returns early if the question is withdrawn.
    pub async fn put(self, screen: Screen) {
        if self.answer.is_closed() {
            return;
        }
        screen.note(Tone::Yellow, &self.details());
        let prompt = match &self.request {
            Request::Approve { tool, change, always, .. } => {
                change.iter().for_each(|change| diff::show(&screen, change, MAX_DIFF_LINES));
                let always =
                    always.as_deref().map(|it| text::abridge(&text::one_line(it), 80).into_owned());
                let always =
                    always.map(|it| format!("a: always allow {it} here · ")).unwrap_or_default();
                screen.hint(&format!("  y: once · {always}n, or type a reason: no"));
                format!("Allow {tool}? [y/N]")
            }
            Request::Trust { .. } => "Trust it? [y/N]".into(),
            _ => "Your answer:".into(),
        };
        self.answer_with(screen.ask(&prompt)).await;
    }

    /// Leaves the asking to the program that started this one.
    async fn relay(self, screen: &Screen) {
        if self.answer.is_closed() {
            return;
        }
        let mut question = json!({ "type": "question", "text": self.details(), "tool": null, "args": null, "change": null });
        if let Some((tool, args, change)) = self.call() {
            (question["tool"], question["args"], question["change"]) =
                (json!(tool), json!(args), json!(change));
        }
        self.answer_with(async { screen.relay(question).await.then(|| "y".into()) }).await;
    }

    async fn answer_with(mut self, line: impl Future<Output = Option<String>>) {
        tokio::select! {
            biased;
            () = self.answer.closed() => {}
            line = line => self.answer(&line.unwrap_or_default()),
        }
    }

    fn details(&self) -> String {
        match &self.request {
            Request::Approve { tool, args, change, .. } => describe(tool, args, change.as_ref()),
            Request::Trust { subject, parts } => {
                let parts: String =
                    parts.iter().map(|part| format!("\n  {}", text::one_line(part))).collect();
                format!(
                    "{subject} can run code on this machine, or choose where your prompts go:{parts}"
                )
            }
            Request::Question { text } => text.clone(),
            _ => String::new(),
        }
    }
}

struct Asker {
    host: Arc<dyn Host>,
    questions: UnboundedSender<Question>,
}

#[async_trait]
impl Host for Asker {
    async fn ask(&self, request: Request) -> Result<Value> {
        if !matches!(
            request,
            Request::Approve { .. } | Request::Trust { .. } | Request::Question { .. }
        ) {
            return self.host.ask(request).await;
        }
        let (answer, answered) = oneshot::channel();
        // If nobody listens, the question is dropped, which fails it.
        self.questions.send(Question { request, answer }).ok();
        answered.await.map_err(|_| "nobody answered".into())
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
        let value = text::abridge(value.trim_end(), MAX_VALUE_CHARS).replace('\n', "\n    ");
        format!("\n  {key}: {value}")
    });
    let mut details = format!("{tool} needs your approval{}", lines.collect::<String>());
    if let Some(FileChange { path, .. }) = change
        && args.get("path").and_then(Value::as_str) != Some(path)
    {
        details += &format!("\n  which is: {}", text::one_line(path));
    }
    details
}
