//! A session's first and last messages: their order, and the result that the last one carries.

use super::context::SessionContext;
use crate::protocol::{
    AssistantMessage, Costs, Details, ErrorKind, Message, PendingCall, RunResult, StopReason,
    Subtype,
};

pub(super) struct Lifecycle {
    stage: Stage,
    /// Held back until `session_start`, which is always first.
    notices: Vec<Message>,
    result: RunResult,
}

#[derive(PartialEq)]
enum Stage {
    Opened,
    /// Failed before `session_start`: the client gets the error, and no start or end message.
    Refused,
    Started,
}

impl Lifecycle {
    pub fn new(notices: Vec<Message>) -> Self {
        Self { stage: Stage::Opened, notices, result: RunResult::default() }
    }

    /// Sends `session_start`, unless it has been sent.
    pub fn start(&mut self, context: &SessionContext) {
        if std::mem::replace(&mut self.stage, Stage::Started) != Stage::Started {
            say(context, Subtype::SessionStart, "started", None);
            self.notices.drain(..).for_each(|notice| context.events.say(notice));
            context.events.release_warnings();
        }
    }

    /// A prompt counts as failed until it has its answer.
    pub fn note_prompt(&mut self) {
        self.result =
            RunResult { is_error: true, turns: self.result.turns, ..RunResult::default() };
    }

    pub fn note_pending(&mut self, pending: Vec<PendingCall>) {
        (self.result.pending, self.result.is_error) = (pending, false);
    }

    pub fn note_answer(&mut self, reply: &AssistantMessage) {
        (self.result.result, self.result.is_error) = (reply.content.clone(), false);
    }

    pub fn note_reply(&mut self, reply: &AssistantMessage, has_calls: bool) {
        self.note_prompt();
        self.result.turns += 1;
        if !has_calls
            && reply.error_message.is_none()
            && !matches!(reply.stop_reason, StopReason::Aborted | StopReason::Error)
        {
            self.note_answer(reply);
        }
    }

    pub fn note_failure(&mut self, kind: ErrorKind) {
        (self.result.is_error, self.result.error_kind) = (true, Some(kind));
        if self.stage == Stage::Opened {
            self.stage = Stage::Refused;
        }
    }

    pub fn has_reply(&self) -> bool {
        self.result.turns > 0
    }

    pub fn is_refused(&self) -> bool {
        self.stage == Stage::Refused
    }

    pub fn end(&self, context: &SessionContext, costs: &Costs) {
        if self.stage == Stage::Started {
            let (cost_usd, cost_unknown) = (costs.total_cost_usd, costs.cost_unknown);
            let result = RunResult { cost_usd, cost_unknown, ..self.result.clone() };
            say(context, Subtype::SessionEnd, "finished", Some(result));
        }
    }
}

fn say(context: &SessionContext, subtype: Subtype, verb: &str, result: Option<RunResult>) {
    let SessionContext { id, settings, site, agent, events, .. } = context;
    let details = Details::Session {
        session_id: id.clone(),
        result,
        sandbox: site.sandbox.as_ref().map(|place| place.info.clone()),
        commit: site.home.version.as_ref().map(|version| version.commit.clone()),
        repo: settings.clone.as_ref().filter(|_| !context.is_sub_agent()).map(|it| it.info()),
    };
    events.system(subtype, &format!("Agent {} {verb}", agent.manifest.name), Some(details));
}
