//! Records in the journal what a session's calls do to files, so that a rewind takes back that and
//! nothing else. Sub-agents use their parent's recorder, since their work is part of its prompt.

mod steps;
pub mod stores;

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

pub use steps::{Steps, end_cut_off, files_before};

use super::context::WorkSite;
use super::events::EventSink;
use super::handle::Event;
use super::journal_writer::JournalWriter;
use crate::env::Env;
use crate::files::{self, off_thread};
use crate::folders::Folders;
use crate::git;
use crate::journal::{Entry, Log};
use crate::process::Children;
use crate::snapshot::{EndedCommand, RunningCommand, Store};
use crate::workspace::FileObserver;
use stores::RootStore;

/// How long a call may wait for a snapshot before the user is told why.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct ChangeRecorder {
    pub journal: Arc<JournalWriter>,
    folders: Folders,
    /// The workspace as the journal names it.
    workspace_name: Option<String>,
    env: Env,
    children: Children,
    events: EventSink,
    /// How many commands are running. Those that overlap share one pair of snapshots.
    running: AtomicUsize,
    /// Held while a snapshot is taken, so that commands side by side all wait for it.
    commands: Mutex<Commands>,
    /// False until the first command, so that prompts before it end without any work here.
    has_run_command: AtomicBool,
    has_ended: AtomicBool,
    has_warned_of_edit: AtomicBool,
}

/// Starts afresh with each prompt.
#[derive(Default)]
struct Commands {
    store: Option<Store>,
    open: Option<RunningCommand>,
    /// A snapshot failed. The next would most likely fail too, and can take long to do so.
    has_failed: bool,
}

/// A command that is being recorded. Dropping it ends the record too, without waiting.
pub(super) struct Recording(Option<Arc<ChangeRecorder>>);

impl ChangeRecorder {
    /// `past` is the journal so far. Blocks.
    pub fn start(
        journal: Arc<JournalWriter>,
        past: Option<&Log>,
        workspace_name: Option<String>,
        WorkSite { folders, workspace, .. }: &WorkSite,
        events: &EventSink,
    ) -> Arc<Self> {
        let env = workspace.env.clone();
        let store = || stores::of_workspace(folders, workspace_name.as_deref(), &env);
        match past.map(|log| end_cut_off(log, &store())) {
            Some(Ok(Some(ending))) => journal.append(&ending),
            Some(Err(cause)) => events.warn(&cause.message),
            _ => {}
        }
        let recorder = Arc::new(Self {
            journal,
            folders: folders.clone(),
            workspace_name,
            env,
            children: workspace.children.clone(),
            events: events.clone(),
            running: 0.into(),
            commands: Mutex::default(),
            has_run_command: false.into(),
            has_ended: false.into(),
            has_warned_of_edit: false.into(),
        });
        workspace.observe_files(Arc::<Self>::downgrade(&recorder));
        recorder
    }

    /// Returns once the files are recorded as they are before something that may change any.
    pub async fn begin_command(self: &Arc<Self>) -> Recording {
        self.has_run_command.store(true, SeqCst);
        self.running.fetch_add(1, SeqCst);
        let recording = Recording(Some(self.clone()));
        self.catch_up_off_thread().await;
        recording
    }

    /// Waits for the record of a command that was interrupted.
    pub async fn end_prompt(self: &Arc<Self>) {
        self.has_warned_of_edit.store(false, SeqCst);
        if !self.has_run_command.load(SeqCst) {
            return;
        }
        let this = self.clone();
        off_thread(move || {
            this.catch_up();
            let mut commands = this.commands.lock();
            (commands.store, commands.has_failed) = (None, false);
        })
        .await;
    }

    /// As [`Self::end_prompt`], once nothing of the session runs any more.
    pub async fn end_session(self: &Arc<Self>) {
        self.has_ended.store(true, SeqCst);
        self.end_prompt().await;
    }

    async fn catch_up_off_thread(self: &Arc<Self>) {
        let this = self.clone();
        let mut work = pin!(off_thread(move || this.catch_up()));
        if tokio::time::timeout(PATIENCE, &mut work).await.is_err() {
            let note = "Taking a snapshot of the folder, so that changes can be rewound";
            self.events.event(Event::Progress(note.into()));
            work.await;
        }
    }

    /// Opens or closes the record, by whether a command is running now. An interrupt can come
    /// before this thread gets to run, so the caller cannot say which it is.
    fn catch_up(&self) {
        let Commands { store, open, has_failed } = &mut *self.commands.lock();
        let store = store.get_or_insert_with(|| {
            stores::of_workspace(&self.folders, self.workspace_name.as_deref(), &self.env)
        });
        let session = &self.journal.session;
        let is_running = self.running.load(SeqCst) > 0 && !self.has_ended.load(SeqCst);
        let taken = if let Some(watch) = open.take_if(|_| !is_running) {
            // The command may have made the folder a repository. A lasting fault was reported
            // when the session began.
            git::protect_state(self.folders.home.shared_state()).ok();
            store.end_command(session, &watch).map(|EndedCommand { taken, edits, own }| {
                let snapshot = taken.id.clone();
                self.journal.append(&Entry::After { snapshot, late: false, edits, own });
                taken
            })
        } else if is_running && open.is_none() && !*has_failed {
            let begun = store.begin_command(session);
            self.journal.append(&Entry::Before {
                snapshot: begun.as_ref().ok().map(|(taken, _)| taken.id.clone()),
                watch: begun.as_ref().ok().map(|(_, watch)| watch.id.clone()),
            });
            *has_failed = begun.is_err();
            begun.map(|(taken, watch)| {
                self.children.mark_host_crash_in(&watch.crash_marker());
                *open = Some(watch);
                taken
            })
        } else {
            return;
        };
        match taken {
            Ok(taken) => taken.warnings.iter().for_each(|warning| self.events.warn(warning)),
            Err(cause) => self.events.warn(&format!(
                "{}. A rewind cannot undo what this prompt's commands change.",
                cause.message.trim_end_matches('.')
            )),
        }
    }
}

impl Recording {
    /// Returns once the files are recorded as the command left them.
    pub async fn end(mut self) {
        if let Some(recorder) = self.0.take() {
            recorder.running.fetch_sub(1, SeqCst);
            recorder.catch_up_off_thread().await;
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(recorder) = self.0.take() {
            recorder.running.fetch_sub(1, SeqCst);
            if let Ok(runtime) = tokio::runtime::Handle::try_current() {
                runtime.spawn_blocking(move || recorder.catch_up());
            }
        }
    }
}

impl FileObserver for ChangeRecorder {
    /// The record comes before the change, so that a crash between the two loses nothing.
    fn observe(&self, place: &Path, bytes: Option<&[u8]>, change: &mut dyn FnMut() -> bool) {
        let mut all = stores::all(&self.folders, self.workspace_name.as_deref(), None, &self.env);
        // One folder may lie in another, and the inner one records the file.
        let real = files::real_path(place);
        let depth = |it: &RootStore| {
            real.starts_with(it.store.dir()).then(|| it.store.dir().iter().count())
        };
        let inner = (0..all.len()).rev().max_by_key(|index| depth(&all[*index])).unwrap_or(0);
        let RootStore { root, store, .. } = all.swap_remove(inner);
        let edit = store.begin_edit(place, bytes);
        let note = |paths, record, cause| {
            self.journal.append(&Entry::Changed { root, paths, record, cause, rewind: false });
        };
        if edit.record.is_some() {
            note(edit.paths.clone(), edit.record.clone(), None);
        }
        if !change() {
            if let Some(record) = edit.record.clone() {
                self.journal.append(&Entry::Unchanged { record });
            }
            return;
        }
        for (path, cause) in edit.left_out.iter().cloned() {
            note(vec![path], None, Some(cause));
        }
        let failure = edit.failure.as_ref().map(|cause| {
            format!("No snapshot was taken: {cause}. A rewind cannot undo this prompt's changes.")
        });
        if let Some(warning) = edit.finish().err().map(String::from).or(failure)
            && !self.has_warned_of_edit.swap(true, SeqCst)
        {
            self.events.warn(&warning);
        }
    }
}
