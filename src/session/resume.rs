//! Which journal a session writes, and what it starts with: new, resumed or forked. It blocks.

use std::io;
use std::sync::Arc;

use super::changes::ChangeRecorder;
use super::context::WorkSite;
use super::events::EventSink;
use super::journal_writer::JournalWriter;
use super::opener::Opener;
use super::settings::Settings;
use crate::env::Secrets;
use crate::folders::{Caller, Folders};
use crate::journal::{self, Header, JournalStore, Log, Match, SessionStore};
use crate::protocol::{ErrorKind, Hint, Result, SessionId, bail};

#[derive(Default)]
pub(super) struct Records {
    pub id: SessionId,
    pub journal: Option<Arc<JournalWriter>>,
    pub past: Option<Log>,
    /// For a sub-agent, its parent's.
    pub changes: Option<Arc<ChangeRecorder>>,
    /// The workspace that the journal names, which may have moved since.
    pub workspace: Option<String>,
}

impl Opener {
    fn journals(&self) -> Arc<dyn JournalStore> {
        let in_state = || Arc::new(SessionStore::of(&self.settings.folders.home.state)) as _;
        self.services.journals.clone().unwrap_or_else(in_state)
    }

    /// Reads the session that the settings name, and takes its journal over.
    pub(super) fn open_records(&self, secrets: Secrets) -> Result<Records> {
        let (Self { settings, events, .. }, store) = (self, self.journals());
        let Settings { options, folders, .. } = &**settings;
        let how = if options.caller == Caller::Command { Match::Prefix } else { Match::Whole };
        let found = match &options.resume {
            Some(id) => match store.find(how, id) {
                Err(it)
                    if it.kind == ErrorKind::NotFound && options.session_id == options.resume =>
                {
                    None
                }
                found => Some(found?),
            },
            None if options.r#continue => store.latest(folders)?.or_else(|| {
                events.warn("There is no earlier session to continue, so this is a new one.");
                None
            }),
            None => None,
        };
        let given = options.session_id.as_deref().map(SessionId::from);
        let resumed = found.as_ref().filter(|_| !options.fork_session).map(|it| &it.header.session);
        match (resumed, &given) {
            (Some(id), Some(given)) if id != given => {
                bail!(Usage, "The session {id} cannot go on as {given}. Leave sessionId out, or set forkSession.");
            }
            // A store refuses it, as the session is first saved.
            (None, Some(_)) if self.services.store.is_some() || options.resume == options.session_id => {}
            // Whoever gives an id twice most likely wanted the first session to go on.
            (None, Some(id)) if settings.keeps_journal() && store.is_taken(id) => events.warn(&format!(
                "There is a session \"{id}\" already, and sessionId starts another of that name. To go on with it, pass resume instead."
            )),
            _ => {}
        }
        let id = resumed.or(given.as_ref()).cloned();
        let id = id.unwrap_or_else(SessionId::random);
        let Some(found) = &found else {
            return Ok(Records { id, workspace: folders.workspace_name(), ..Records::default() });
        };
        // A stored session goes from one machine to another.
        if self.services.store.is_none() {
            check_workspace(&found.header, folders, events)?;
        }
        let (journal, log) = match resumed {
            Some(id) if settings.keeps_journal() => {
                let (sink, log) = store.reopen(found, secrets)?;
                (Some(JournalWriter::new(id.clone(), sink, false, events.clone())), log)
            }
            _ => (None, store.read(found)?),
        };
        log.damage().iter().for_each(|damage| events.warn(damage));
        let workspace = found.header.workspace.clone();
        Ok(Records { id, journal, past: Some(log), changes: None, workspace })
    }

    /// Creates the journal, unless there is one or none is wanted.
    pub(super) fn begin_journal(
        &self,
        records: &mut Records,
        agent: &str,
        site: &WorkSite,
    ) -> io::Result<()> {
        let Self { settings, events, .. } = self;
        if records.journal.is_some() || !settings.keeps_journal() {
            return Ok(());
        }
        let source =
            records.past.as_ref().map(Log::header).transpose().map_err(io::Error::other)?;
        let ancestors = source.iter().flat_map(|it| it.forked_from.iter().chain([&it.session]));
        let header = Header {
            version: journal::VERSION,
            session: records.id.clone(),
            agent: agent.to_owned(),
            kind: settings.options.kind,
            root: records.changes.as_ref().map(|root| root.journal.session.clone()),
            forked_from: ancestors.cloned().collect(),
            workspace: records.workspace.clone(),
            project: records.workspace.as_ref().map(|_| site.project.key.clone()),
        };
        let secrets = site.workspace.secrets.clone();
        let sink = self.journals().create(header, records.past.as_ref(), secrets)?;
        records.journal = Some(JournalWriter::new(records.id.clone(), sink, true, events.clone()));
        Ok(())
    }
}

/// A session's paths and snapshots are those of one workspace.
fn check_workspace(header: &Header, folders: &Folders, events: &EventSink) -> Result<()> {
    if header.belongs_to(folders) {
        return Ok(());
    }
    let (id, there) = (&header.session, header.workspace_dir(folders));
    let (there, here) = (there.display(), folders.workspace.display());
    if header.workspace_is_gone() {
        events
            .warn(&format!("The session worked in {there}, which is gone. It goes on in {here}."));
        return Ok(());
    }
    let cause = format!("The session {id} belongs to {there}, not to {here}");
    Err(ErrorKind::Usage.error(cause).with_hint(Hint::NameWorkspace))
}
