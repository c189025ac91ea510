//! `.gitagent/learning/tasks.json`, in 2.0's format. Changes take a lock, and keep unknown keys.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::env::Secrets;
use crate::files::{self, StateDir, text};
use crate::protocol::{Object, Result};

const PATH: &str = "learning/tasks.json";
const MAX_BYTES: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tasks {
    pub tasks: Vec<Task>,
    #[serde(flatten)]
    rest: Object,
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: String,
    pub objective: String,
    pub steps: Vec<Step>,
    pub attempts: u64,
    /// `active`, `succeeded` or `failed`.
    pub status: String,
    pub started_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill_used: Option<String>,
    #[serde(flatten)]
    pub rest: Object,
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub description: String,
    pub timestamp: String,
    #[serde(flatten)]
    pub rest: Object,
}

impl Task {
    pub fn progress(&self) -> String {
        format!("{} steps, attempt #{}", self.steps.len(), self.attempts)
    }
}

impl Tasks {
    /// A damaged file reads as empty.
    pub fn read(state: &StateDir) -> Result<Self> {
        let failed = |error| files::describe(&error, &state.show(PATH));
        Ok(Self::parse(&state.join(PATH)).map_err(failed)?.unwrap_or_default())
    }

    /// `None` if the file is damaged.
    fn parse(path: &Path) -> io::Result<Option<Self>> {
        let Some(bytes) = files::read(path, MAX_BYTES)? else { return Ok(Some(Self::default())) };
        Ok(serde_json::from_str(&text::decode(&bytes).text).ok())
    }

    /// Nothing is written if `change` fails. A damaged file is set aside, not overwritten.
    pub(super) fn change<T>(
        state: &StateDir,
        secrets: &Secrets,
        change: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let failed = |error: io::Error| files::describe(&error, &state.show(PATH));
        let _lock = lock(state).map_err(failed)?;
        let path = state.join(PATH);
        let parsed = Self::parse(&path).map_err(failed)?;
        if parsed.is_none() {
            let now = jiff::Timestamp::now().as_millisecond();
            let aside = path.with_extension(format!("json.damaged-{now}"));
            fs::rename(&path, aside).map_err(failed)?;
        }
        let mut tasks = parsed.unwrap_or_default();
        let result = change(&mut tasks)?;
        let mut json = serde_json::to_string_pretty(&tasks)?;
        secrets.mask_json(&mut json);
        files::replace(&path, json.as_bytes()).map_err(failed)?;
        Ok(result)
    }

    pub fn active(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.status == "active")
    }

    pub(super) fn find(&mut self, id: &str) -> Result<&mut Task> {
        let found = self.tasks.iter_mut().find(|task| task.id == id);
        found.ok_or_else(|| format!("Task not found: {id}").into())
    }

    pub(super) fn find_active(&mut self, id: &str) -> Result<&mut Task> {
        match self.find(id)? {
            task if task.status == "active" => Ok(task),
            task => Err(format!("Task {id} is not active (status: {})", task.status).into()),
        }
    }

    pub(super) fn failures(&self, objective: &str) -> Vec<&Task> {
        let failed = self.tasks.iter().filter(|task| task.status == "failed");
        failed.filter(|task| task.objective == objective).collect()
    }
}

/// One lock covers tasks and learned skills.
pub(super) fn lock(state: &StateDir) -> io::Result<fs::File> {
    files::lock(&state.ensure_folder("learning")?.join("lock"))
}
