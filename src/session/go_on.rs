//! Goes on with work that an earlier run began: a prompt that was cut off or that is sent again, and
//! the calls that wait for approval.

use tokio_util::sync::CancellationToken;

use super::handle::{Inbox, Outcome};
use super::running::Session;
use crate::files::off_thread;
use crate::journal::{CUT_OFF, Entry, Log, Step};
use crate::protocol::{
    ABORTED, AssistantMessage, Call, CallResult, ErrorKind, Item, Message, Usage,
};

const WAS_ABORTED: &str = "[The run was stopped, and now goes on. A call that was aborted may have run in part or in full. Check that before you repeat it.]";

impl Session {
    /// Finishes the last prompt. If that has its answer already, the answer is sent again.
    pub(super) async fn go_on(&mut self, inbox: &Inbox, cancel: &CancellationToken) -> Outcome {
        if let Err(outcome) = self.check_answers() {
            return outcome;
        }
        self.lifecycle.note_prompt();
        let conversation = self.recorder.conversation();
        if conversation.next_step() == Step::Done {
            let Some(Item::Reply(reply)) = conversation.history().items().last().cloned() else {
                return self
                    .fail(ErrorKind::Usage.error("The session has no prompt to go on with"));
            };
            if let Some(cause) = conversation.failure().map(str::to_owned) {
                return self.fail(ErrorKind::NoAnswer.error(cause));
            }
            let structured_output = self.read_output(&reply).await.and_then(Result::ok);
            let message =
                AssistantMessage { usage: Usage::default(), structured_output, ..(&reply).into() };
            self.lifecycle.start(&self.context);
            self.lifecycle.note_answer(&message);
            self.context.events.say(Message::Assistant(message));
        }
        self.lifecycle.start(&self.context);
        if let Some(Item::Results(results)) = self.recorder.conversation().history().items().last()
            && results.iter().any(|it| it.is_error && it.content == ABORTED)
        {
            self.recorder.remind(WAS_ABORTED);
        }
        self.answer(inbox, cancel).await
    }

    /// Before a new prompt, settles the calls that have been answered. The others never run.
    pub(super) async fn run_answered(&mut self, cancel: &CancellationToken) {
        if let Step::Run(mut calls) = self.recorder.conversation().next_step() {
            calls.retain(|call| self.answers.contains_key(&call.id));
            self.run_calls(&calls, cancel).await;
        }
    }

    /// An answer may come twice, as by a double click. One for a call that never waited is a mistake.
    pub(super) fn check_answers(&mut self) -> Result<(), Outcome> {
        let conversation = self.recorder.conversation();
        if let Some(id) = self.answers.keys().find(|id| !conversation.was_asked(id)) {
            let cause = format!("No call \"{id}\" of this session has waited for approval");
            self.answers.clear();
            return Err(self.fail(ErrorKind::NotFound.error(cause)));
        }
        let pending = conversation.pending();
        self.answers.retain(|id, _| {
            let waits = pending.iter().any(|call| call.tool_call_id == *id);
            if !waits {
                let warning =
                    format!("The call {id} is settled already, so its answer has no effect");
                self.context.events.warn(&warning);
            }
            waits
        });
        Ok(())
    }

    /// Sends the result of a call that the client has made before. Says whether there was one.
    pub(super) async fn repeat_result(&self, call: &Call) -> bool {
        let Some(journal) = self.recorder.journal.clone() else { return false };
        let wanted = call.clone();
        let find = move |log: Log| {
            log.lines().iter().rev().find_map(|line| match &line.entry {
                Entry::Result(result) if result.call_id == wanted.id => Some(result.clone()),
                Entry::Started { call_id, .. } if *call_id == wanted.id => {
                    Some(CallResult::error(&wanted, CUT_OFF))
                }
                _ => None,
            })
        };
        let found = off_thread(move || journal.with_log(|_, log| Ok(find(log)))).await;
        let Ok(Some(result)) = found else { return false };
        self.context.events.say(result.into());
        true
    }
}
