//! The loop that answers one prompt: a reply, its calls, and round again until there are none.
//! It ends as `Answered` only on a whole answer. A reply that is empty, cut or an unparsed call is
//! asked for again, a model that repeats a failure is told, and if either lasts the run fails.

mod defect;
mod repeats;
mod written_call;

use std::pin::pin;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::handle::Inbox;
use super::models::{Partial, Purpose};
use super::{Outcome, Session};
use crate::hooks::HookEvent;
use crate::journal::Entry;
use crate::model::{Failure, FailureKind};
use crate::protocol::{
    AssistantMessage, Call, DeltaKind, Item, Message, Part, Prompt, Reply, StopReason, Subtype,
    Usage,
};
use repeats::{Repeats, Verdict};

/// Each compaction after an overflow leaves about half, so this many cover any real misjudgement.
const MAX_OVERFLOWS: u32 = 8;

impl Session {
    pub(super) async fn answer(&mut self, inbox: &Inbox, cancel: &CancellationToken) -> Outcome {
        let (mut repeats, mut attempts, mut has_called) = (Repeats::default(), 0, false);
        for turn in 1..=self.max_turns {
            if self.join_steering(inbox, cancel).await {
                repeats = Repeats::default();
            }
            let feedback = cancel.run_until_cancelled(self.hooks.feedback.take()).await;
            match self.passed(feedback, "Run") {
                Ok(Some(notes)) => self.recorder.record(Entry::Reminder(Prompt::text(notes))),
                Ok(None) => {}
                Err(outcome) => return outcome,
            }
            if let Some(budget) =
                self.budget_usd.filter(|budget| self.recorder.spent_usd() >= *budget)
            {
                let spent = self.recorder.spent_usd();
                self.fail(&format!("Reached the budget of ${budget} (maxBudgetUsd, --max-budget-usd): ${spent:.4} is spent"));
                return Outcome::Failed;
            }

            let mut partial = Partial::default();
            // Pinned first, or `run_until_cancelled` would keep room for it twice.
            let obtained = cancel.run_until_cancelled(pin!(self.obtain_reply(&mut partial))).await;
            let mut reply = match obtained {
                Some(Ok(reply)) => reply,
                Some(Err(failure)) => return self.give_up(&failure),
                None => {
                    self.finish_reply(self.unfinished(partial, StopReason::Aborted), None, None);
                    return Outcome::Interrupted;
                }
            };
            if let Err(outcome) = self.gate_response(&mut reply, cancel).await {
                return outcome;
            }
            let calls: Vec<_> = reply.calls().cloned().collect();
            if !calls.is_empty() {
                (attempts, has_called) = (0, true);
                self.finish_reply(reply, None, None);
                self.run_calls(&calls, cancel).await;
                if !cancel.is_cancelled()
                    && let Err(cause) = self.check_for_loop(&mut repeats, &calls)
                {
                    self.fail(&cause);
                    return Outcome::Failed;
                }
                continue;
            }
            let checked = defect::check(&reply, self.output.as_ref(), &self.toolbox.names());
            match checked {
                Ok(structured) => {
                    attempts = 0;
                    self.finish_reply(reply, structured, None);
                    if !self.join_steering(inbox, cancel).await {
                        return Outcome::Answered;
                    }
                }
                Err(defect) => {
                    attempts += 1;
                    let problem = self.outlet.masked(&defect.describe());
                    self.finish_reply(reply, None, Some(problem.clone()));
                    if attempts >= defect.max_attempts() || turn == self.max_turns {
                        self.fail(&defect.error(attempts, has_called));
                        return Outcome::Failed;
                    }
                    self.outlet.warn(&format!("{problem}. The model is asked again."));
                    self.recorder.record(Entry::Reminder(Prompt::text(defect.reminder())));
                }
            }
        }
        if cancel.is_cancelled() {
            return Outcome::Interrupted;
        }
        let limit = self.max_turns;
        self.fail(&format!("Reached the limit of {limit} turns (maxTurns, --max-turns, or runtime.max_turns in agent.yaml)"));
        Outcome::TurnLimit
    }

    /// Judges the calls that have just run. The error ends the run.
    fn check_for_loop(&mut self, repeats: &mut Repeats, calls: &[Call]) -> Result<(), String> {
        let Some(Item::Results(results)) = self.recorder.conversation().history().items().last()
        else {
            return Ok(());
        };
        match repeats.observe(calls, results) {
            Verdict::Proceed => {}
            Verdict::Remind(text) => self.recorder.record(Entry::Reminder(Prompt::text(text))),
            Verdict::Stop(cause) => return Err(cause),
        }
        Ok(())
    }

    /// Lets `pre_response` hooks judge a final answer, and sends the text that was held back for them.
    async fn gate_response(
        &mut self,
        reply: &mut Reply,
        cancel: &CancellationToken,
    ) -> Result<(), Outcome> {
        if !self.hooks.judges_responses() {
            return Ok(());
        }
        if reply.calls().next().is_none() && !reply.text().is_empty() {
            let judged = cancel.run_until_cancelled(self.hooks.gate_response(reply.text())).await;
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
            self.outlet.say(Message::Delta { delta_type: DeltaKind::Text, content });
        }
        Ok(())
    }

    /// Says whether any joined. A steering message is a prompt, so the same hooks judge it.
    async fn join_steering(&mut self, inbox: &Inbox, cancel: &CancellationToken) -> bool {
        let mut joined = false;
        while inbox.has_steering() {
            for text in inbox.take_steering().into_iter().filter(|text| !text.trim().is_empty()) {
                if let Err(cause) = crate::protocol::check_message_size(&text, &[]) {
                    self.outlet.warn(&format!("{cause}, so it does not steer the run"));
                } else if self
                    .gate(HookEvent::PreQuery { prompt: &text }, "Query", cancel)
                    .await
                    .is_ok()
                {
                    self.heritage.iter().for_each(|heritage| heritage.hear(&text));
                    self.recorder.record(Entry::Steer(Prompt::text(text)));
                    joined = true;
                }
            }
        }
        joined
    }

    async fn obtain_reply(&mut self, partial: &mut Partial) -> Result<Reply, Failure> {
        self.refresh_tools().await;
        self.compact_if_near_window().await;
        self.outlet.trace().ask(self.models.current());
        self.models.forget_failures();
        let mut overflows = 0;
        loop {
            let failure = match self.models.ask(Purpose::Turn(partial), &mut self.recorder).await {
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
                let model = self.models.current().label();
                let metadata = json!({ "model": model, "attempt": overflows, "delayMs": 0 });
                let content = format!("Retry with a shorter conversation: {failure}");
                self.outlet.system(Subtype::Retry, &content, Some(metadata));
            }
        }
    }

    fn give_up(&mut self, failure: &Failure) -> Outcome {
        let reply = self.unfinished(Partial::default(), StopReason::Error);
        let origin = &reply.origin;
        let metadata =
            json!({ "model": origin.model, "provider": origin.provider, "api": origin.api });
        self.recorder.record(Entry::Error { message: failure.message.clone() });
        self.outlet.error(&failure.message, Some(metadata));
        self.finish_reply(reply, None, Some(self.outlet.masked(&failure.message)));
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
        let message = AssistantMessage {
            content: reply.text(),
            thinking: reply.thinking(),
            model: reply.origin.model.clone(),
            provider: reply.origin.provider.clone(),
            stop_reason: reply.stop,
            error_message,
            usage: reply.usage,
            structured_output,
        };
        let is_uncounted = self.budget_usd.is_some()
            && reply.usage.cost_unknown
            && reply.stop != StopReason::Aborted;
        self.outlet.trace().reply(&message);
        self.turn += 1;
        self.recorder.record(Entry::Reply(reply));
        self.gauge.observe(&message.usage, self.recorder.conversation().history());
        let response = message.content.clone();
        self.outlet.say(Message::Assistant(message));
        if is_uncounted {
            self.outlet
                .warn("The server sent no token counts, so the budget leaves this reply out");
        }
        self.note_turn();
        self.hooks.tell(HookEvent::PostResponse { response: &response });
    }
}
