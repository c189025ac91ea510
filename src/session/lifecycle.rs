//! Keeps a session's first and last messages in their order.

use super::context::SessionContext;
use crate::protocol::{Details, Message, Subtype};

pub(super) struct Lifecycle {
    stage: Stage,
    /// Held back until `session_start`, which is always first.
    notices: Vec<Message>,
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
        Self { stage: Stage::Opened, notices }
    }

    /// Sends `session_start`, unless it has been sent.
    pub fn start(&mut self, context: &SessionContext) {
        if std::mem::replace(&mut self.stage, Stage::Started) != Stage::Started {
            say(context, Subtype::SessionStart, "started");
            self.notices.drain(..).for_each(|notice| context.events.say(notice));
            context.events.release_warnings();
        }
    }

    pub fn note_failure(&mut self) {
        if self.stage == Stage::Opened {
            self.stage = Stage::Refused;
        }
    }

    pub fn is_refused(&self) -> bool {
        self.stage == Stage::Refused
    }

    pub fn end(&self, context: &SessionContext) {
        if self.stage == Stage::Started {
            say(context, Subtype::SessionEnd, "finished");
        }
    }
}

fn say(context: &SessionContext, subtype: Subtype, verb: &str) {
    let SessionContext { id, settings, site, agent, events, .. } = context;
    let details = Details::Session {
        session_id: id.clone(),
        sandbox: site.sandbox.as_ref().map(|place| place.info()),
        commit: site.home.version.as_ref().map(|version| version.commit.clone()),
        repo: settings.clone.as_ref().filter(|_| !context.is_sub_agent()).map(|it| it.info()),
    };
    events.system(subtype, &format!("Agent {} {verb}", agent.manifest.name), Some(details));
}
