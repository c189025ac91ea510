//! The journals of an agent. A journal is read only as far as its first prompt here.

use std::cmp::Reverse;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::SystemTime;

use super::parse::failed;
use super::{Entry, Header, Kind, Log, order};
use crate::files::{self, StateDir, text};
use crate::protocol::{ErrorKind, Prompt, Result, bail};

const TITLE_CHARS: usize = 60;
const MAX_NAMED: usize = 5;

pub struct SessionStore {
    pub(super) state: StateDir,
    folder: PathBuf,
}

pub struct Summary {
    pub path: PathBuf,
    pub header: Header,
    pub started: String,
    pub updated: SystemTime,
    pub bytes: u64,
    /// The start of the first prompt, if there was one.
    pub title: Option<String>,
}

impl Summary {
    pub fn is_conversation(&self) -> bool {
        self.header.kind == Kind::User && self.title.is_some()
    }
}

/// How an id is looked up.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    /// For programs, whose ids may stand for users: `user-1` must never open `user-12`.
    #[default]
    Whole,
    /// For a person at the command line: the start of an id will do, in any letter case.
    Prefix,
}

/// The name of a session's file. The host may choose the id, so it can be any text.
pub fn file_stem(id: &str) -> String {
    text::head(id, 100).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// A short title for a prompt.
pub fn title(prompt: &Prompt) -> String {
    let line = text::one_line(text::head(&prompt.as_typed(), TITLE_CHARS * 10));
    match text::head(&line, TITLE_CHARS) {
        "" => "(an image)".into(),
        head if head.len() < line.len() => format!("{head}…"),
        _ => line,
    }
}

impl SessionStore {
    pub fn of(state: &StateDir) -> Self {
        Self { state: state.clone(), folder: state.join("sessions") }
    }

    pub fn path(&self, stem: &str) -> PathBuf {
        self.folder.join(format!("{stem}.jsonl"))
    }

    /// Newest first. An inner error is a journal that cannot be read.
    pub fn list(&self) -> Result<impl Iterator<Item = Result<Summary>> + use<>> {
        Ok(self.files("")?.into_iter().filter_map(|file| summarise(file).transpose()))
    }

    /// By its id, by the start of it, or by its file's name. An id used twice means the newer.
    pub fn find(&self, wanted: &str) -> Result<Summary> {
        self.find_by(Match::Prefix, wanted)
    }

    pub fn find_by(&self, how: Match, wanted: &str) -> Result<Summary> {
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

/// `None` if a crash left the file without a first line.
fn summarise((updated, path): (SystemTime, PathBuf)) -> Result<Option<Summary>> {
    let file = files::open(&path).map_err(failed(&path))?;
    let bytes = file.metadata().map_err(failed(&path))?.len();
    Summary::read(BufReader::new(file), path, updated, bytes)
}

impl Summary {
    /// From the start of a journal. `None` if that has no first line.
    pub fn read(
        start: impl BufRead,
        path: PathBuf,
        updated: SystemTime,
        bytes: u64,
    ) -> Result<Option<Self>> {
        let is_prompt = |entry: &Entry| matches!(entry, Entry::Prompt(_));
        let start = Log::parse_until(start, &path.to_string_lossy(), is_prompt)?;
        let Some(first) = start.lines().first() else { return Ok(None) };
        let title = start.prompts().next().map(|(_, prompt)| title(prompt));
        let (header, started) = (start.header()?.clone(), first.time.clone());
        Ok(Some(Summary { path, header, started, updated, bytes, title }))
    }
}
