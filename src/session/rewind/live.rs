//! The commands that look back over a session while it runs.

use super::Rewinder;
use crate::files::off_thread;
use crate::journal::{self, Journal};
use crate::session::{Command, Event, Outcome, Session};

const UNRECORDED: &str = "This session has no journal, so there is nothing to look back on.";

impl Session {
    /// Answers `Diff`, `ListPrompts`, `PlanRewind` and `Rewind`.
    pub(in crate::session) async fn look_back(&mut self, command: Command) -> Outcome {
        let (scribe, workspace) = (self.recorder.scribe(), self.workspace.clone());
        let (briefing, agent) = (self.briefing.clone(), self.agent.clone());
        let work = move || {
            scribe.ok_or(UNRECORDED)?.with_log(|file: &mut Journal, log| {
                let rewinder = Rewinder { dir: &workspace.dir, env: &workspace.env, log: &log };
                let report = match command {
                    Command::ListPrompts => rewinder.prompts(),
                    _ if workspace.is_remote() => {
                        return Err("No snapshots are taken in an e2b sandbox.".to_owned());
                    }
                    Command::PlanRewind(target) => rewinder.plan(target)?,
                    Command::Rewind(target) => {
                        let report = rewinder.apply(file, target, None)?;
                        let system = briefing.afresh(&agent, &workspace);
                        return Ok((report, Some((journal::read(file.path())?, system))));
                    }
                    _ => rewinder.diff()?,
                };
                Ok((report, None))
            })
        };
        let report = off_thread(work).await.map(|(report, rewound)| {
            if let Some((conversation, system)) = rewound {
                self.gauge.refit(self.models.set_system(system));
                self.recorder.go_back(conversation);
                self.gauge.reset();
            }
            self.outlet.masked(&report)
        });
        let outcome = if report.is_ok() { Outcome::Ready } else { Outcome::Failed };
        self.outlet.event(Event::Report(report.map_err(|cause| self.outlet.masked(&cause))));
        outcome
    }
}
