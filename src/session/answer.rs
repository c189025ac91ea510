//! The loop that answers one prompt: a reply, its calls, and round again until there are none.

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
    AssistantMessage, DeltaKind, Message, Part, Prompt, Reply, StopReason, Usage,
};

/// Each compaction after an overflow leaves about half, so this many cover any real misjudgement.
const MAX_OVERFLOWS: u32 = 8;
/// How often a final answer may miss `outputFormat` before the run fails.
const MAX_MISSES: u32 = 3;

impl Session {
    pub(super) async fn answer(&mut self, inbox: &Inbox, cancel: &CancellationToken) -> Outcome {
        let mut misses = 0;
        for _ in 0..self.max_turns {
            self.join_steering(inbox, cancel).await;
            if cancel.is_cancelled() {
                return Outcome::Interrupted;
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
            let checked = self
                .output
                .as_ref()
                .filter(|_| calls.is_empty())
                .map(|output| output.parse(&reply.text()));
            let (structured, miss) = match checked.transpose() {
                Ok(structured) => (structured, None),
                Err(miss) => (None, Some(miss)),
            };
            self.finish_reply(reply, structured, None);

            if let Some(miss) = miss {
                misses += 1;
                if misses == MAX_MISSES {
                    self.fail(&format!(
                        "The answer did not fit outputFormat in {MAX_MISSES} attempts: {miss}"
                    ));
                    return Outcome::Failed;
                }
                let reminder = format!(
                    "That answer does not fit the schema: {miss}\nAnswer again, with the JSON alone."
                );
                self.recorder.record(Entry::Reminder(Prompt::text(reminder)));
            } else if !calls.is_empty() {
                self.run_calls(&calls, cancel).await;
            } else if !self.join_steering(inbox, cancel).await {
                return Outcome::Answered;
            }
        }
        if cancel.is_cancelled() {
            return Outcome::Interrupted;
        }
        let limit = self.max_turns;
        self.fail(&format!("Reached the limit of {limit} turns (maxTurns, --max-turns, or runtime.max_turns in agent.yaml)"));
        Outcome::TurnLimit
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
        if reply.calls().next().is_none() {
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
        Reply {
            origin: self.models.current().origin(),
            parts: partial.into_parts(),
            stop,
            usage: Usage::default(),
        }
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
        self.outlet.trace().reply(&message);
        self.turn += 1;
        self.recorder.record(Entry::Reply(reply));
        self.gauge.observe(&message.usage, self.recorder.conversation().history());
        let response = message.content.clone();
        self.outlet.say(Message::Assistant(message));
        self.note_turn();
        self.hooks.tell(HookEvent::PostResponse { response: &response });
    }
}
