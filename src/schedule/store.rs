//! An agent's `schedules/` folder. A schedule is known by its `id`, whatever its file is called,
//! and a rewrite keeps the comments and unknown keys of that file. Everything here blocks.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::definition::{RawSchedule, Schedule, check_id};
use super::locks::{self, Lock};
use super::runs::{self, LoggedRun, ScheduleRun};
use crate::agent::is_kebab;
use crate::files::yaml::{self, YamlError, edit};
use crate::files::{self, StateDir, os};
use crate::folders::AgentHome;
use crate::protocol::{Error, ErrorContext, ErrorKind, Result, bail};
use crate::source::path::{YAML, has_extension};
use crate::source::{Problem, Source};

const FOLDER: &str = "schedules";
const MAX_REWRITES: usize = 5;
/// The keys that a saved schedule may lack.
const OPTIONAL_KEYS: [&str; 4] = ["runAt", "timezone", "lastRunAt", "lastResult"];

#[derive(Clone)]
pub struct Store {
    pub(super) agent_dir: PathBuf,
    pub(super) state: StateDir,
}

pub struct Found {
    /// Relative to the agent's folder.
    pub file: String,
    pub schedule: Schedule,
    /// The start of the last run's answer, or the cause of its failure.
    pub last_answer: Option<String>,
}

impl Found {
    /// The warning for a job whose time cannot be used.
    pub fn skipped(&self, cause: &str) -> String {
        format!("{}: \"{}\" is skipped: {cause}", self.file, self.schedule.id)
    }
}

pub struct Listing {
    /// Sorted by id.
    pub found: Vec<Found>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub last_run_at: Option<String>,
    pub last_result: Option<String>,
    pub enabled: Option<bool>,
}

/// Changes whenever a file is added, removed or changed.
pub(super) type Stamp = Vec<(String, Option<(u64, u64, i64, i64)>)>;

impl Store {
    pub fn new(home: &AgentHome) -> Self {
        Self { agent_dir: home.files_dir().into(), state: home.state.clone() }
    }

    pub fn list(&self) -> Listing {
        let (written, mut problems) = self.read_all();
        let mut by_id = BTreeMap::<String, Found>::new();
        for (file, written) in written {
            problems.extend(written.warnings().map(|warning| Problem::new(&file, warning)));
            let created_at = written.created_at.clone();
            match written.resolve() {
                Err(cause) => problems.push(Problem::new(&file, cause)),
                Ok(Schedule { id, .. }) if let Some(first) = by_id.get(&id) => {
                    let cause = format!("{} has the id \"{id}\" too; change one", first.file);
                    problems.push(Problem::new(&file, cause));
                }
                Ok(mut schedule) => {
                    let last = runs::read(&self.state, &schedule.id, created_at.as_deref()).next();
                    let last_answer = last.as_ref().map(|run| run.result.clone());
                    last.into_iter().for_each(|run| run.show_in(&mut schedule));
                    by_id.insert(schedule.id.clone(), Found { file, schedule, last_answer });
                }
            }
        }
        Listing { found: by_id.into_values().collect(), problems }
    }

    /// Returns the file's path.
    pub fn save(&self, given: &Value) -> Result<PathBuf> {
        let mut written: RawSchedule = yaml::from_tree(given)?;
        let id = written.id.clone().unwrap_or_default();
        if !is_kebab(&id) {
            bail!(Usage, "The schedule id \"{id}\" must be kebab-case, such as daily-report");
        }
        let unsaved = &format!("The schedule \"{id}\" was not saved");
        written.clone().resolve().kind(ErrorKind::Usage).context(unsaved)?;
        // A listed schedule includes its last run from the log. Do not write that back to the file.
        if runs::read(&self.state, &id, None)
            .next()
            .is_some_and(|run| Some(run.ts) == written.last_run_at)
        {
            (written.last_run_at, written.last_result) = (None, None);
        }
        fs::create_dir_all(self.agent_dir.join(FOLDER)).context(unsaved)?;
        let _lock = self.lock()?;

        let Some((file, old)) = self.locate(&id) else {
            let file = format!("{FOLDER}/{id}.yaml");
            if let Ok(RawSchedule { id: Some(other), .. }) = self.read(&file) {
                bail!(Conflict, "{unsaved}: {file} holds the schedule \"{other}\"");
            }
            let text = serde_yaml::to_string(&written.resolve()?).map_err(YamlError::from)?;
            let path = self.agent_dir.join(file);
            yaml::write(&path, &text, |bytes| files::replace(&path, bytes))?;
            return Ok(path);
        };
        written.created_at = written.created_at.or(old.created_at);
        let values = json!(written.resolve()?);
        let dropped: Vec<_> =
            OPTIONAL_KEYS.into_iter().filter(|key| values.get(key).is_none()).collect();
        self.rewrite(&file, &values, &dropped)?
            .ok_or_else(|| format!("{unsaved}: {file} has just been removed").into())
    }

    pub fn update(&self, id: &str, changes: &Changes) -> Result<()> {
        check_id(id)?;
        let _lock = self.lock()?;
        let Some((file, _)) = self.locate(id) else {
            return Err(self.broken_file_named(id).map_or_else(|| self.not_found(id), Error::from));
        };
        self.rewrite(&file, &json!(changes), &[])?.map(drop).ok_or_else(|| self.not_found(id))
    }

    pub fn set_enabled(&self, id: &str, enabled: bool) -> Result<()> {
        self.update(id, &Changes { enabled: Some(enabled), last_run_at: None, last_result: None })
    }

    pub fn delete(&self, id: &str) -> Result<()> {
        check_id(id)?;
        let _lock = self.lock()?;
        let file = self.locate(id).map(|(file, _)| file);
        let file = file.or_else(|| Some(self.broken_file_named(id)?.file));
        let path = self.agent_dir.join(file.ok_or_else(|| self.not_found(id))?);
        fs::remove_file(&path).context(format!("{} cannot be deleted", path.display()))?;
        self.stop(id)
    }

    /// Stops the job's run, if it has one, in whichever process that is.
    pub fn stop(&self, id: &str) -> Result<()> {
        check_id(id)?;
        locks::ask_to_stop(&self.state, id).context(format!("\"{id}\" cannot be stopped"))
    }

    /// Newest first.
    pub fn runs(&self, id: &str, limit: usize) -> Result<Vec<ScheduleRun>> {
        check_id(id)?;
        let (_, written) = self.locate(id).ok_or_else(|| self.not_found(id))?;
        let runs = runs::read(&self.state, id, written.created_at.as_deref());
        Ok(runs.take(limit).map(LoggedRun::whole).collect())
    }

    pub fn not_found(&self, id: &str) -> Error {
        let folder = self.agent_dir.join(FOLDER);
        ErrorKind::NotFound
            .error(format!("The schedule \"{id}\" was not found in {}", folder.display()))
    }

    pub(super) fn read(&self, file: &str) -> Result<RawSchedule, Problem> {
        Ok(Source::Folder(self.agent_dir.clone()).yaml(file)?.known)
    }

    pub(super) fn stamp(&self) -> Stamp {
        // `list` reports a folder that cannot be read.
        let stamps = self.files().unwrap_or_default().into_iter().map(|file| {
            let about = self.agent_dir.join(&file).metadata().ok();
            (file, about.as_ref().map(os::stamp))
        });
        stamps.collect()
    }

    fn files(&self) -> Result<Vec<String>, Problem> {
        // Skip the hidden files that editors and macOS create.
        let is_schedule = |name: &String| !name.starts_with('.') && has_extension(name, YAML);
        let names = Source::Folder(self.agent_dir.clone()).list(FOLDER)?;
        Ok(names.into_iter().filter(is_schedule).map(|name| format!("{FOLDER}/{name}")).collect())
    }

    /// Files that are named for their id come first, so that a copy never displaces its original.
    fn read_all(&self) -> (Vec<(String, RawSchedule)>, Vec<Problem>) {
        let (mut all, mut problems) = (Vec::new(), Vec::new());
        for file in self.files().map_err(|problem| problems.push(problem)).unwrap_or_default() {
            match self.read(&file) {
                Ok(written) => all.push((file, written)),
                Err(problem) => problems.push(problem),
            }
        }
        all.sort_by_key(|(file, written)| !is_named(file, written.id.as_deref().unwrap_or("")));
        (all, problems)
    }

    /// The file that `list` takes the schedule from, or else one that has its id and lacks a key.
    fn locate(&self, id: &str) -> Option<(String, RawSchedule)> {
        let (all, _) = self.read_all();
        let holders = all.into_iter().filter(|(_, written)| written.id.as_deref() == Some(id));
        holders.min_by_key(|(_, written)| written.clone().resolve().is_err())
    }

    /// The problem with `<id>.yaml`, if that file exists and its id cannot be read.
    fn broken_file_named(&self, id: &str) -> Option<Problem> {
        let file = self.files().ok()?.into_iter().find(|file| is_named(file, id))?;
        match self.read(&file) {
            Ok(written) => written.id.is_none().then(|| Problem::new(&file, "has no `id`")),
            Err(problem) => Some(problem),
        }
    }

    /// Locks the folder, so that concurrent updates do not overwrite each other.
    fn lock(&self) -> Result<Option<Lock>> {
        let folder = self.agent_dir.join(FOLDER);
        let lock = files::if_present(os::folder_lock(&folder).and_then(Lock::wait));
        lock.context(format!("{} cannot be locked", folder.display()))
    }

    /// Sets the non-null keys of `values`. Returns `None` if the file no longer exists. Editors,
    /// `rm` and git take no lock, so the edit is retried if the file changes in the meantime.
    fn rewrite(&self, file: &str, values: &Value, dropped: &[&str]) -> Result<Option<PathBuf>> {
        let (source, path) = (Source::Folder(self.agent_dir.clone()), self.agent_dir.join(file));
        for _ in 0..MAX_REWRITES {
            let Some(old) = source.bytes(file, yaml::MAX_BYTES)? else { return Ok(None) };
            let text = edited(file, &old, values, dropped)?;
            if yaml::write(&path, &text, |bytes| {
                files::replace_unchanged(&path, Some(&old), bytes)
            })? {
                return Ok(Some(path));
            }
        }
        Err(format!("{file} keeps being changed by another program; try again").into())
    }
}

fn edited(file: &str, old: &[u8], values: &Value, dropped: &[&str]) -> Result<String, Problem> {
    let mut text = str::from_utf8(old).map_err(|_| Problem::not_utf8(file))?.to_owned();
    let in_file = |error| Problem::in_yaml(file, error);
    for (key, value) in values.as_object().into_iter().flatten() {
        if !value.is_null() {
            text = edit::set(&text, &[key], value).map_err(in_file)?;
        }
    }
    for key in dropped {
        text = edit::remove(&text, &[key]).map_err(in_file)?;
    }
    Ok(text)
}

fn is_named(file: &str, id: &str) -> bool {
    Path::new(file).file_stem().is_some_and(|stem| stem == id)
}
