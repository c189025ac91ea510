//! The loop that answers one prompt. The conversation says which step is next: ask, run or done.
//! It ends as `Answered` only on a whole answer. A reply that is empty, cut or an unparsed call is
//! asked for again, a model that repeats a failure is told, and if either lasts the run fails.

mod defect;
mod repeats;
pub mod written_call;

use std::pin::pin;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::handle::{Inbox, Outcome};
use super::models::{Partial, Request};
use super::running::Session;
use crate::files::text;
use crate::journal::{Entry, Step};
use crate::model::{Failure, FailureKind};
use crate::protocol::{
    AssistantMessage, Call, DeltaKind, Details, ErrorKind, Hint, HookEvent, Item, Message, Origin,
    Part, Prompt, Reply, Result, StopReason, Usage,
};
use repeats::{Repeats, Verdict};

/// Each compaction after an overflow leaves about half, so this many cover any real misjudgement.
const MAX_OVERFLOWS: u32 = 8;

/// What the loop counts while it answers one prompt.
#[derive(Default)]
struct Progress {
    turns: u32,
    /// Replies in a row that were no answer.
    defects: u32,
    /// Since its last real call, the model has written one as text.
    owes_call: bool,
    has_called: bool,
    repeats: Repeats,
}

impl Session {
    pub(super) async fn answer(&mut self, inbox: &Inbox, cancel: &CancellationToken) -> Outcome {
        let mut progress = Progress::default();
        loop {
            let stepped = match self.recorder.conversation().next_step() {
                Step::Ask => self.ask(&mut progress, inbox, cancel).await,
                Step::Run(calls) => self.run_step(&calls, &mut progress, cancel).await,
                Step::Done if self.join_steering(inbox, cancel).await => Ok(()),
                Step::Done => Err(Outcome::Answered),
            };
            if let Err(outcome) = stepped {
                return outcome;
            }
        }
    }

    /// Gets and records one reply. The error ends the prompt.
    async fn ask(
        &mut self,
        progress: &mut Progress,
        inbox: &Inbox,
        cancel: &CancellationToken,
    ) -> Result<(), Outcome> {
        if cancel.is_cancelled() {
            return Err(Outcome::Interrupted);
        }
        self.check_limits(progress.turns)?;
        progress.turns += 1;
        if self.join_steering(inbox, cancel).await {
            progress.repeats = Repeats::default();
        }
        let feedback = cancel.run_until_cancelled(self.context.hooks.feedback.take()).await;
        if let Some(notes) = self.passed(feedback, "Run")? {
            self.recorder.remind(notes);
        }
        self.take_adjustments();
        self.context.save().await.map_err(|error| self.fail(error))?;
        let mut partial = Partial::default();
        // Pinned first, or `run_until_cancelled` would keep room for it twice.
        let obtained = cancel.run_until_cancelled(pin!(self.obtain_reply(&mut partial))).await;
        let Some(obtained) = obtained else {
            self.finish_reply(self.unfinished(partial, StopReason::Aborted), None, None);
            return Err(Outcome::Interrupted);
        };
        let mut reply = obtained.map_err(|failure| self.give_up(&failure))?;
        self.gate_response(&mut reply, cancel).await?;
        // An approval names its call by the id, and some servers use the same ids in every reply.
        for part in &mut reply.parts {
            if let Part::Call(call) = part
                && self.recorder.conversation().was_asked(&call.id)
            {
                call.id = std::iter::repeat_with(fastrand::alphanumeric)
                    .take(9)
                    .collect::<String>()
                    .into();
            }
        }
        let output = cancel.run_until_cancelled(self.read_output(&reply)).await;
        self.judge(reply, output.ok_or(Outcome::Interrupted)?, progress)
    }

    /// The value of a final answer, if `outputFormat` asks for one.
    pub(super) async fn read_output(&self, reply: &Reply) -> Option<Result<Value>> {
        let output = self.output.as_ref().filter(|_| reply.calls().next().is_none())?;
        Some(output.read(&reply.text(), &*self.context.services.host).await)
    }

    fn check_limits(&mut self, turns: u32) -> Result<(), Outcome> {
        let (limit, spent) = (self.context.max_turns(), self.recorder.spent_usd());
        let error = match self.context.budget_usd {
            _ if turns >= limit => {
                let cause = format!("Reached the limit of {}", text::count(limit as usize, "turn"));
                ErrorKind::TurnLimit.error(cause).with_hint(Hint::RaiseTurnLimit)
            }
            _ if self.context.settings.test_run().is_some_and(|test| test.budget.is_spent()) => {
                ErrorKind::Budget.error("The budget of all the runs is spent")
            }
            Some(budget) if spent >= budget => {
                let cause = format!("Reached the budget of ${budget}: ${spent:.4} is spent");
                ErrorKind::Budget.error(cause).with_hint(Hint::RaiseBudget)
            }
            _ => return Ok(()),
        };
        Err(self.fail(error))
    }

    /// Records the reply. If it has no calls and is no answer, the model is told so.
    fn judge(
        &mut self,
        reply: Reply,
        output: Option<Result<Value>>,
        progress: &mut Progress,
    ) -> Result<(), Outcome> {
        let tools = self.tools.toolbox.names();
        let checked = match reply.calls().next() {
            Some(_) => Ok(None),
            None => defect::check(&reply, output, &tools, progress.owes_call),
        };
        let defect = match checked {
            Ok(structured) => {
                (progress.defects, progress.owes_call) = (0, false);
                self.finish_reply(reply, structured, None);
                return Ok(());
            }
            Err(defect) => defect,
        };
        progress.defects += 1;
        progress.owes_call |= matches!(defect, defect::Defect::WrittenCall(_));
        let problem = self.context.events.masked(&defect.describe());
        self.finish_reply(reply, None, Some(problem.clone()));
        if progress.defects >= defect.max_attempts() || progress.turns == self.context.max_turns() {
            let cause = defect.error(progress.defects, progress.has_called);
            return Err(self.fail(ErrorKind::NoAnswer.error(cause)));
        }
        self.context.events.warn(&format!("{problem}. The model is asked again."));
        self.recorder.remind(defect.reminder());
        Ok(())
    }

    async fn run_step(
        &mut self,
        calls: &[Call],
        progress: &mut Progress,
        cancel: &CancellationToken,
    ) -> Result<(), Outcome> {
        progress.has_called = true;
        self.report_context();
        let has_deferred = self.run_calls(calls, cancel).await;
        if cancel.is_cancelled() {
            return Err(Outcome::Interrupted);
        }
        if has_deferred {
            self.lifecycle.note_pending(self.recorder.conversation().pending());
            return Err(Outcome::Deferred);
        }
        if let Some(Item::Results(results)) = self.recorder.conversation().history().items().last()
        {
            match progress.repeats.observe(calls, results) {
                Verdict::Proceed => {}
                Verdict::Remind(text) => self.recorder.remind(text),
                Verdict::Stop(cause) => return Err(self.fail(ErrorKind::NoAnswer.error(cause))),
            }
        }
        self.subfolder_notes.follow(calls, &self.context, &mut self.recorder).await;
        Ok(())
    }

    /// Lets `pre_response` hooks judge a final answer, and sends the text that was held back for them.
    async fn gate_response(
        &mut self,
        reply: &mut Reply,
        cancel: &CancellationToken,
    ) -> Result<(), Outcome> {
        if !self.context.hooks.judges_responses() {
            return Ok(());
        }
        if reply.calls().next().is_none() && !reply.text().is_empty() {
            let judged =
                cancel.run_until_cancelled(self.context.hooks.gate_response(reply.text())).await;
            match self.passed(judged, "Response") {
                Ok(text) if text == reply.text() => {}
                Ok(text) => reply.parts = vec![Part::Text { text, echo: None }],
                Err(outcome) => {
                    self.recorder
                        .record(Entry::Spend { origin: reply.origin.clone(), usage: reply.usage });
                    return Err(outcome);
                }
            }
        }
        if let Some(content) = Some(reply.text()).filter(|text| !text.is_empty()) {
            self.context.events.say(Message::Delta { delta_type: DeltaKind::Text, content });
        }
        Ok(())
    }

    /// Says whether any joined. A steering message is a prompt, so the same hooks judge it.
    async fn join_steering(&mut self, inbox: &Inbox, cancel: &CancellationToken) -> bool {
        let mut joined = false;
        while let texts = inbox.take_steering()
            && !texts.is_empty()
        {
            for Prompt { content: text, id, .. } in texts {
                let conversation = self.recorder.conversation();
                if text.trim().is_empty()
                    || id.iter().any(|id| conversation.is_current_message(id).is_some())
                {
                    continue;
                }
                if let Err(cause) = crate::protocol::check_message_size(&text, &[]) {
                    self.context.events.warn(&format!("{cause}, so it does not steer the run"));
                    continue;
                }
                if self.gate(HookEvent::PreQuery { prompt: &text }, "Query", cancel).await.is_ok() {
                    self.tools.note_user_text(&text);
                    self.recorder.record(Entry::Steer(Prompt { id, ..Prompt::text(text) }));
                    joined = true;
                }
            }
        }
        joined
    }

    async fn obtain_reply(&mut self, partial: &mut Partial) -> Result<Reply, Failure> {
        self.refresh_tools().await;
        self.compact_if_near_window().await;
        self.context.events.trace().ask(self.models.current());
        self.models.forget_failures();
        let mut overflows = 0;
        loop {
            let failure = match self.models.ask(Request::Turn(partial), &mut self.recorder).await {
                Err(failure) if matches!(failure.kind, FailureKind::Overflow) => failure,
                done => return done,
            };
            overflows += 1;
            let has_shrunk = overflows <= MAX_OVERFLOWS && self.compact_after_overflow().await;
            if !has_shrunk && !self.models.fall_back(&failure) {
                return Err(failure);
            }
            // Only `retry` and `fallback` tell a client to drop the deltas that it has had.
            if has_shrunk && failure.usage.output_tokens > 0 {
                let content = format!("Retry with a shorter conversation: {failure}");
                self.models.say_retry(&content, overflows, Duration::ZERO);
            }
        }
    }

    fn give_up(&mut self, failure: &Failure) -> Outcome {
        let reply = self.unfinished(Partial::default(), StopReason::Error);
        let Origin { model, provider, api } = reply.origin.clone();
        let kind = match failure.kind {
            FailureKind::Transient { .. } | FailureKind::Unreachable => ErrorKind::Unavailable,
            FailureKind::Overflow | FailureKind::Resized => ErrorKind::ContextOverflow,
            FailureKind::Auth => ErrorKind::Auth,
            FailureKind::Permanent => ErrorKind::ModelRefused,
        };
        self.recorder.record(Entry::Error { message: failure.message.clone() });
        let details = Details::Model { model, provider, api };
        self.context.events.error(&kind.error(&failure.message), Some(details));
        self.finish_reply(reply, None, Some(self.context.events.masked(&failure.message)));
        self.lifecycle.note_failure(kind);
        Outcome::Failed
    }

    fn unfinished(&self, partial: Partial, stop: StopReason) -> Reply {
        let parts = partial.into_parts();
        // What has streamed is billed, but the counts would have come at its end.
        let usage = Usage { cost_unknown: !parts.is_empty(), ..Usage::default() };
        Reply { origin: self.models.current().origin(), parts, stop, usage }
    }

    fn finish_reply(
        &mut self,
        reply: Reply,
        structured_output: Option<Value>,
        error_message: Option<String>,
    ) {
        let message = AssistantMessage { error_message, structured_output, ..(&reply).into() };
        let is_uncounted = self.context.budget_usd.is_some()
            && reply.usage.cost_unknown
            && reply.stop != StopReason::Aborted;
        self.context.events.trace().reply(&message);
        self.lifecycle.note_reply(&message, reply.calls().next().is_some());
        self.recorder.turn += 1;
        self.recorder.record(Entry::Reply(reply));
        self.models.gauge.observe(&message.usage, self.recorder.conversation().history());
        let response = message.content.clone();
        self.context.events.say(Message::Assistant(message));
        if is_uncounted {
            let warning = "The server sent no token counts, so the budget leaves this reply out";
            self.context.events.warn(warning);
        }
        self.note_turn();
        self.context.hooks.tell(HookEvent::PostResponse { response: &response });
    }
}
