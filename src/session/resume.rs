//! Which journal a session writes, and what it starts with: new, resumed or forked. Blocks.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::Options;
use super::changes::ChangeRecorder;
use super::outlet::Outlet;
use super::prepare::filled;
use super::scribe::Scribe;
use crate::env::Secrets;
use crate::files::{self, StateDir};
use crate::git;
use crate::journal::{self, Header, Journal, Kind, Log, Match, Shelf};
use crate::workspace::Workspace;

#[derive(Default)]
pub(super) struct Records {
    pub scribe: Option<Arc<Scribe>>,
    pub past: Option<Log>,
    /// The id of the session that goes on, unless it is forked.
    pub resumed: Option<String>,
    /// For a sub-agent, its parent's.
    watcher: Option<Arc<ChangeRecorder>>,
}

impl Records {
    pub fn under(watcher: Option<Arc<ChangeRecorder>>) -> Self {
        Self { watcher, ..Self::default() }
    }

    /// Reads the session that the options name, and takes its journal over.
    pub fn recall(
        options: &Options,
        dir: &Path,
        secrets: Secrets,
        outlet: &Outlet,
    ) -> Result<Self, String> {
        let shelf = Shelf::of(dir);
        let found = match (options.resume.as_deref(), options.r#continue) {
            (Some(_), true) => {
                return Err("The options resume and continue are mutually exclusive".into());
            }
            (Some(id), false) => shelf.find_by(options.resume_match, id)?,
            (None, true) => match shelf.latest()? {
                Some(found) => found,
                None => {
                    outlet.warn("There is no earlier session to continue, so this is a new one.");
                    return Ok(Self::default());
                }
            },
            (None, false) if options.fork_session => {
                return Err("The option forkSession needs resume or continue".into());
            }
            (None, false) => {
                warn_if_taken(options, &shelf, outlet);
                return Ok(Self::default());
            }
        };
        if options.fork_session {
            warn_if_taken(options, &shelf, outlet);
        }
        let resumed = (!options.fork_session).then_some(found.header.session);
        if let (Some(id), Some(given)) = (&resumed, filled(options.session_id.as_deref()))
            && id != given
        {
            return Err(format!(
                "The session {id} cannot go on as {given}. Leave sessionId out, or set forkSession."
            ));
        }
        let (scribe, log) = match &resumed {
            Some(id) if is_kept(options) => {
                let (journal, log) = Journal::reopen(&found.path, secrets)?;
                (Some(Scribe::new(id.clone(), journal, false, outlet.clone())), log)
            }
            _ => (None, Log::read(&found.path)?),
        };
        log.damage().iter().for_each(|damage| outlet.warn(damage));
        Ok(Self { scribe, past: Some(log), resumed, watcher: None })
    }

    /// Creates the journal, unless there is one or none is wanted.
    pub fn begin(
        &mut self,
        (session, agent): (&str, &str),
        options: &Options,
        state: &StateDir,
        workspace: &Workspace,
        outlet: &Outlet,
    ) -> io::Result<()> {
        if options.parent.is_none()
            && let Err(exposure) = git::protect_state(&workspace.dir)
        {
            outlet.warn(&exposure);
        }
        if self.scribe.is_none() && is_kept(options) {
            let source =
                self.past.as_ref().map(Log::header).transpose().map_err(io::Error::other)?;
            let ancestors = source.iter().flat_map(|it| it.forked_from.iter().chain([&it.session]));
            let header = Header {
                version: journal::VERSION,
                session: session.to_owned(),
                agent: agent.to_owned(),
                kind: if options.parent.is_some() { Kind::SubAgent } else { options.kind },
                root: self.watcher.as_ref().map(|root| root.scribe.session.clone()),
                forked_from: ancestors.cloned().collect(),
            };
            let journal =
                Journal::create(state, header, self.past.as_ref(), workspace.secrets.clone())?;
            self.scribe = Some(Scribe::new(session.to_owned(), journal, true, outlet.clone()));
        }
        Ok(())
    }

    /// Starts to record changes to files. A sandbox must be open by now, since it changes the
    /// variables with which git may be run.
    pub async fn watch(mut self, workspace: &Arc<Workspace>, outlet: &Outlet) -> Self {
        let (None, Some(scribe)) = (&self.watcher, self.scribe.clone()) else { return self };
        let (workspace, outlet) = (workspace.clone(), outlet.clone());
        files::off_thread(move || {
            let past = self.past.as_ref();
            self.watcher = Some(ChangeRecorder::start(scribe, past, &workspace, &outlet));
            self
        })
        .await
    }

    pub fn watcher(&self) -> Option<Arc<ChangeRecorder>> {
        self.watcher.clone()
    }

    pub fn turns(&self) -> u64 {
        self.past.as_ref().map_or(0, |log| log.replies().count() as u64)
    }
}

/// Whoever gives an id twice most likely wanted the first session to go on.
fn warn_if_taken(options: &Options, shelf: &Shelf, outlet: &Outlet) {
    if let Some(id) = filled(options.session_id.as_deref()).filter(|_| is_kept(options))
        && shelf.path(&journal::file_stem(id)).exists()
        && shelf.find_by(Match::Whole, id).is_ok_and(|earlier| earlier.title.is_some())
    {
        outlet.warn(&format!(
            "There is a session \"{id}\" already, and sessionId starts another of that name. To go on with it, pass resume instead."
        ));
    }
}

fn is_kept(options: &Options) -> bool {
    options.persist_session.unwrap_or(true) && !options.inspect
}
