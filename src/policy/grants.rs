//! `~/.gitagent/permissions.json`: the calls to which the user has said "always", by workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::answers;
use crate::env::Env;
use crate::files;
use crate::protocol::{ErrorContext, Result};

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// By the workspace's real path.
    always: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug, Clone)]
pub struct Grants {
    file: PathBuf,
    workspace: PathBuf,
}

impl Grants {
    pub fn of(workspace: &Path, env: &Env) -> Self {
        Self { file: env.home().join(".gitagent/permissions.json"), workspace: workspace.into() }
    }

    /// Keeps them in `folder`, so that they are deleted with it.
    pub fn move_to(&mut self, folder: &Path) {
        self.file = folder.join("permissions.json");
    }

    /// A file that cannot be read grants nothing, so the user is asked again.
    pub fn list(&self) -> BTreeSet<String> {
        let mut stored: Stored = answers::read(&self.file).unwrap_or_default();
        stored.always.remove(&self.key()).unwrap_or_default()
    }

    pub fn add(&self, grant: String) -> Result<()> {
        self.change(|grants| grants.extend([grant]))
    }

    pub fn clear(&self) -> Result<()> {
        self.change(BTreeSet::clear)
    }

    fn change(&self, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<()> {
        let change = |stored: &mut Stored| change(stored.always.entry(self.key()).or_default());
        answers::change(&self.file, change)
            .context(format!("{} cannot be written", self.file.display()))
    }

    fn key(&self) -> String {
        files::real_path(&self.workspace).to_string_lossy().into_owned()
    }
}
