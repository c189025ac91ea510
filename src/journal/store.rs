//! The journals of an agent. A journal is read only as far as its first prompt here.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::parse::failed;
use super::writer::{Journal, Locked, file_stem};
use super::{Header, JournalSink, JournalStore, Log, Match, Summary, order};
use crate::env::Secrets;
use crate::files::{self, StateDir};
use crate::folders::Folders;
use crate::protocol::{ErrorKind, Result, bail};

const FOLDER: &str = "sessions";
const MAX_NAMED: usize = 5;

pub struct SessionStore {
    state: StateDir,
    folder: PathBuf,
}

impl SessionStore {
    pub fn of(state: &StateDir) -> Self {
        Self { state: state.clone(), folder: state.join(FOLDER) }
    }

    pub fn path(&self, stem: &str) -> PathBuf {
        self.folder.join(format!("{stem}.jsonl"))
    }

    /// Newest first. An inner error is a journal that cannot be read.
    pub fn list(&self) -> Result<impl Iterator<Item = Result<Summary>> + use<>> {
        Ok(self.files("")?.into_iter().filter_map(|file| summarise(file).transpose()))
    }

    /// The journals whose file names start with `start`, newest first.
    fn files(&self, start: &str) -> Result<Vec<(SystemTime, PathBuf)>> {
        let entries =
            files::if_present(fs::read_dir(&self.folder)).map_err(failed(&self.folder))?;
        let named = entries.into_iter().flatten().flatten().filter(|entry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            name.starts_with(start) && name.ends_with(".jsonl")
        });
        let mut found: Vec<_> = named
            .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())))
            .collect();
        let ranks = if found.len() > 1 { order::ranks(&self.folder) } else { Default::default() };
        found.sort_by_cached_key(|(updated, path)| {
            let rank = path.file_name().and_then(|name| ranks.get(name));
            (rank.copied().unwrap_or(usize::MAX), Reverse(*updated))
        });
        Ok(found)
    }
}

impl JournalStore for SessionStore {
    /// By its id, by the start of it, or by its file's name. An id used twice means the newer.
    fn find(&self, how: Match, wanted: &str) -> Result<Summary> {
        let wanted = if how == Match::Prefix { wanted.trim() } else { wanted };
        if wanted.trim().is_empty() {
            bail!(Usage, "The session id is empty. `gitagent sessions` lists them.");
        }
        let first_part = wanted.split('.').next().unwrap_or_default();
        let (mut near, mut unreadable) = (Vec::new(), None);
        let could_be_it = |(_, path): &(_, PathBuf)| {
            let name = files::name_of(path);
            how == Match::Prefix
                || name == wanted
                || name.split('.').next() == Some(&file_stem(wanted))
        };
        for file in
            self.files(&file_stem(first_part).to_lowercase())?.into_iter().filter(could_be_it)
        {
            match summarise(file) {
                Ok(Some(it)) if it.header.session == wanted.into() => {
                    return unreadable.map_or(Ok(it), Err);
                }
                Ok(Some(it)) if it.path.file_name().is_some_and(|name| name == wanted) => {
                    return Ok(it);
                }
                Ok(found) => near.extend(found.filter(|it| {
                    how == Match::Prefix
                        && it.header.session.to_lowercase().starts_with(&wanted.to_lowercase())
                })),
                Err(cause) => unreadable = unreadable.or(Some(cause)),
            }
        }
        let mut ids: Vec<_> = near.iter().map(|it| &*it.header.session).collect();
        ids.sort_unstable();
        ids.dedup();
        match (ids.len(), unreadable) {
            (0 | 1, Some(cause)) => Err(cause),
            (0, None) => Err(ErrorKind::NotFound.error(format!(
                "There is no session \"{wanted}\" in {}. `gitagent sessions` lists them.",
                self.folder.display()
            ))),
            (1, None) => Ok(near.swap_remove(0)),
            (count, _) => Err(ErrorKind::Failed.error(format!(
                "\"{wanted}\" is the start of {count} sessions' ids, such as {}. Give more of it.",
                ids[..count.min(MAX_NAMED)].join(", ")
            ))),
        }
    }

    fn latest(&self, folders: &Folders) -> Result<Option<Summary>> {
        let is_wanted = |it: &Summary| it.is_conversation() && it.header.belongs_to(folders);
        self.list()?.find(|found| found.as_ref().map_or(true, is_wanted)).transpose()
    }

    fn is_taken(&self, id: &str) -> bool {
        self.path(&file_stem(id)).exists()
            && self.find(Match::Whole, id).is_ok_and(|earlier| earlier.title.is_some())
    }

    fn summaries(&self) -> Result<Vec<Result<Summary>>> {
        Ok(self.list()?.collect())
    }

    /// Fails for a session that is running.
    fn delete(&self, path: &Path) -> Result<()> {
        let _lock = Locked::open(path)?;
        fs::remove_file(path).map_err(failed(path))
    }

    fn read(&self, found: &Summary) -> Result<Log> {
        Log::read(&found.path)
    }

    fn reopen(&self, found: &Summary, secrets: Secrets) -> Result<(Box<dyn JournalSink>, Log)> {
        Journal::reopen(&found.path, secrets).map(|(journal, log)| (Box::new(journal) as _, log))
    }

    fn create(
        &self,
        header: Header,
        source: Option<&Log>,
        secrets: Secrets,
    ) -> io::Result<Box<dyn JournalSink>> {
        let folder = self.state.ensure_folder(FOLDER)?;
        Ok(Box::new(Journal::create(&folder, header, source, secrets)?))
    }
}

/// `None` if a crash left the file without a first line.
fn summarise((updated, path): (SystemTime, PathBuf)) -> Result<Option<Summary>> {
    let file = files::open(&path).map_err(failed(&path))?;
    let bytes = file.metadata().map_err(failed(&path))?.len();
    Summary::read(BufReader::new(file), path, updated, bytes)
}
