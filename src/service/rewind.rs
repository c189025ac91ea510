//! Rewinds a stored session, in the workspace that it worked in.

use super::Service;
use crate::env::Env;
use crate::folders::Folders;
use crate::journal::{Header, Journal, Log};
use crate::protocol::{ErrorKind, Hint, Result};
use crate::session::{RewindPlan, Rewinder, Rewound, Target};

/// Holds the session's journal, so that nobody resumes it while a question is open.
pub struct PendingRewind {
    target: Target,
    journal: Journal,
    log: Log,
    folders: Folders,
    env: Env,
}

impl Service {
    /// The start of each prompt of a session.
    pub fn prompts(&self, id: &str) -> Result<Vec<String>> {
        let log = Log::read(&self.find_session(id)?.path)?;
        Ok(Rewinder { folders: &self.folders, env: &self.env, log: &log }.prompts())
    }

    pub fn begin_rewind(&self, id: &str, target: Target) -> Result<PendingRewind> {
        let found = self.find_session(id)?;
        let folders = self.folders_of(&found.header)?;
        let (journal, log) = Journal::reopen(&found.path, self.env.secrets())?;
        Ok(PendingRewind { target, journal, log, folders, env: self.env.clone() })
    }

    fn folders_of(&self, header: &Header) -> Result<Folders> {
        let is_gone = header.workspace_is_gone();
        if header.belongs_to(&self.folders) || (is_gone && self.subject.location.cwd.is_some()) {
            return Ok(self.folders.clone());
        }
        let (there, gone) =
            (header.workspace_dir(&self.folders), if is_gone { ", which is gone" } else { "" });
        let cause =
            format!("The session worked in {}{gone}, so nothing was rewound", there.display());
        Err(ErrorKind::NotFound.error(cause).with_hint(Hint::NameWorkspace))
    }
}

impl PendingRewind {
    pub fn plan(&self) -> Result<RewindPlan> {
        Rewinder { folders: &self.folders, env: &self.env, log: &self.log }.plan(self.target)
    }

    /// With `agreed`, nothing is done unless that is still the plan.
    pub fn apply(mut self, agreed: Option<&RewindPlan>) -> Result<Rewound> {
        let rewinder = Rewinder { folders: &self.folders, env: &self.env, log: &self.log };
        rewinder.apply(&mut self.journal, self.target, agreed)
    }
}
