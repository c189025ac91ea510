//! What one session, with its sub-agents, or one request has of the store, and has yet to add to it.
//! All of that is saved in one step, so a call's result is never stored without its changes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use super::client::{Append, Client, log_name};
use super::folder::StoredFolder;
use super::scratch::Scratch;
use crate::env::Env;
use crate::files::off_thread;
use crate::folders::{User, user_key};
use crate::host::Host;
use crate::protocol::{CallId, Error, ErrorContext, ErrorKind, Result, bail};

pub(super) const SESSIONS: &str = "session";
/// Each lost race means that another session of the user has saved.
const MAX_RACES: usize = 100;

pub struct Wanted {
    pub user: Option<String>,
    /// A session that will be read.
    pub session: Option<String>,
    /// The calls of it that the client has answers for.
    pub answered: Vec<CallId>,
    pub part: Part,
}

/// What is needed of a user's folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Nothing,
    Memory,
    MemoryAndFiles,
    MemoryWithHistory,
}

#[derive(Clone)]
pub struct Replica(Arc<Shared>);

struct Shared {
    client: Client,
    answered: Vec<CallId>,
    scratch: Mutex<Option<Scratch>>,
    /// Held for the whole of a save, so that saves take turns.
    folders: Mutex<Vec<StoredFolder>>,
    /// The logs that only this replica may add to.
    owned: Mutex<BTreeMap<String, Owned>>,
    /// The log that was read together with the user's folder.
    prefetched: Mutex<Option<(String, Vec<String>)>>,
    has_changed_files: AtomicBool,
    failure: Mutex<Option<Error>>,
}

#[derive(Default)]
struct Owned {
    length: usize,
    unsaved: Vec<String>,
}

impl Replica {
    pub async fn open(wanted: Wanted, host: Arc<dyn Host>, env: &Env) -> Result<Self> {
        let env = env.clone();
        off_thread(move || Self::read(wanted, host, &env)).await
    }

    fn read(
        Wanted { user, session, answered, part }: Wanted,
        host: Arc<dyn Host>,
        env: &Env,
    ) -> Result<Self> {
        let client = Client::new(host, user.as_deref());
        let scratch = user.map(|id| Scratch::new(&user_key(&id), env)).transpose();
        let scratch = scratch
            .context("A store needs a temporary folder; set TMPDIR")
            .kind(ErrorKind::Storage)?;
        let names = match part {
            _ if scratch.is_none() => &[][..],
            Part::Nothing => &[],
            Part::MemoryWithHistory => &[StoredFolder::MEMORY],
            Part::Memory => &[StoredFolder::MEMORY, StoredFolder::TASKS],
            Part::MemoryAndFiles => {
                &[StoredFolder::MEMORY, StoredFolder::TASKS, StoredFolder::FILES]
            }
        };
        let session = session.map(|id| log_name(SESSIONS, &id));
        let wanted: Vec<_> =
            names.iter().copied().chain(session.as_deref()).map(|it| (it, 0)).collect();
        let mut logs = if wanted.is_empty() { Vec::new() } else { client.read(&wanted)? };
        let prefetched = session.and_then(|name| Some((name, logs.pop()?)));
        let mut folders = Vec::new();
        if let Some(Scratch { dir, .. }) = &scratch {
            if let Some(records) = logs.first() {
                let with_history = part == Part::MemoryWithHistory;
                folders.push(StoredFolder::of_memory(
                    User::learning_in(dir),
                    records,
                    with_history,
                )?);
            }
            let dirs = [User::state_in(dir).join("learning"), User::files_in(dir)];
            for ((log, records), dir) in names.iter().zip(&logs).skip(1).zip(dirs) {
                folders.push(StoredFolder::of_files(log, dir, records)?);
            }
        }
        Ok(Self(Arc::new(Shared {
            client,
            answered,
            scratch: scratch.into(),
            folders: folders.into(),
            owned: Mutex::default(),
            prefetched: prefetched.into(),
            has_changed_files: false.into(),
            failure: Mutex::default(),
        })))
    }

    pub fn client(&self) -> &Client {
        &self.0.client
    }

    pub(super) fn answered(&self) -> &[CallId] {
        &self.0.answered
    }

    pub fn user_folder(&self) -> Option<PathBuf> {
        self.0.scratch.lock().as_ref().map(|scratch| scratch.dir.clone())
    }

    /// As it was when this replica first read it. It blocks.
    pub(super) fn known_log(&self, name: &str) -> Result<Vec<String>> {
        let mut prefetched = self.0.prefetched.lock();
        if let Some((_, records)) = prefetched.as_ref().filter(|(known, _)| known == name) {
            return Ok(records.clone());
        }
        Ok(prefetched.insert((name.into(), self.0.client.read_log(name)?)).1.clone())
    }

    /// From now on nothing is saved unless that log is as this replica left it.
    pub(super) fn own(&self, name: &str, length: usize) {
        self.0.prefetched.lock().take();
        self.0.owned.lock().insert(name.into(), Owned { length, unsaved: Vec::new() });
    }

    pub(super) fn add(&self, name: &str, record: String) {
        self.0.owned.lock().entry(name.into()).or_default().unsaved.push(record);
    }

    pub fn note_changed_files(&self) {
        self.0.has_changed_files.store(true, SeqCst);
    }

    pub fn has_changed_files(&self) -> bool {
        self.0.has_changed_files.load(SeqCst) && !self.is_fenced()
    }

    /// Whether the last save failed.
    pub fn has_failed(&self) -> bool {
        self.0.failure.lock().is_some()
    }

    /// Whether another writer has the session, so that this one can never save again.
    pub fn is_fenced(&self) -> bool {
        self.0.failure.lock().as_ref().is_some_and(|error| error.kind == ErrorKind::Conflict)
    }

    /// Dropping the future does not stop it.
    pub async fn save(&self) -> Result<()> {
        let this = self.clone();
        off_thread(move || {
            let mut folders = this.0.folders.lock();
            if !this.is_fenced() {
                let failure = this.append_all(&mut folders).err();
                *this.0.failure.lock() = failure;
            }
            this.0.failure.lock().clone().map_or(Ok(()), Err)
        })
        .await
    }

    /// Saves what came last, unless saving has failed, and deletes the user's folder.
    pub async fn close(self) -> Result<()> {
        let saved = if self.has_failed() { Ok(()) } else { self.save().await };
        off_thread(move || drop(self.0.scratch.lock().take())).await;
        saved
    }

    fn append_all(&self, folders: &mut [StoredFolder]) -> Result<()> {
        let Shared { client, owned, has_changed_files, .. } = &*self.0;
        // Taken first, so that each result in them has its changes in the folders by now.
        let copy = |(log, it): (&String, &Owned)| Append {
            log: log.clone(),
            at: it.length,
            records: it.unsaved.clone(),
        };
        let mut appends: Vec<_> = owned.lock().iter().map(copy).collect();
        let (own_count, has_changed) = (appends.len(), has_changed_files.swap(false, SeqCst));
        for folder in folders.iter_mut().filter(|it| has_changed || it.log != StoredFolder::FILES) {
            folder.collect().inspect_err(|_| self.note_changed_files())?;
        }
        for _ in 0..MAX_RACES {
            appends.truncate(own_count);
            for folder in &*folders {
                let (log, records) = (folder.log.into(), folder.records()?);
                appends.extend((!records.is_empty()).then_some(Append {
                    log,
                    at: folder.length,
                    records,
                }));
            }
            if appends.iter().all(|it| it.records.is_empty()) {
                return Ok(());
            }
            if client.append(&appends)? {
                return self.note_saved(&appends, folders);
            }
            let wanted: Vec<_> = folders.iter().map(|it| (it.log, it.length)).collect();
            let news = if wanted.is_empty() { Vec::new() } else { client.read(&wanted)? };
            if news.iter().all(Vec::is_empty) {
                break;
            }
            folders.iter_mut().zip(news).try_for_each(|(folder, new)| folder.catch_up(&new))?;
        }
        if appends.iter().take(own_count).any(|it| it.at > 0) || own_count == 0 {
            bail!(
                Conflict,
                "The session goes on elsewhere, or has been deleted, so this run has stopped."
            );
        }
        bail!(
            Conflict,
            "The store has a session of that id already. To go on with it, pass resume."
        )
    }

    fn note_saved(&self, appends: &[Append], folders: &mut [StoredFolder]) -> Result<()> {
        for Append { log, records, .. } in appends {
            if let Some(folder) = folders.iter_mut().find(|folder| folder.log == log) {
                folder.note_saved(records)?;
            } else if let Some(owned) = self.0.owned.lock().get_mut(log) {
                owned.unsaved.drain(..records.len());
                owned.length += records.len();
            }
        }
        Ok(())
    }
}
