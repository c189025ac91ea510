//! `~/.gitagent/permissions.json`: the calls to which the user has said "always", by workspace. It
//! is in no repository, so no clone can bring answers of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::env::Env;
use crate::files;
use crate::protocol::Result;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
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

    /// A file that cannot be read grants nothing, so the user is asked again.
    pub fn list(&self) -> BTreeSet<String> {
        self.read()
            .ok()
            .and_then(|mut stored| stored.always.remove(&self.key()))
            .unwrap_or_default()
    }

    pub fn add(&self, grant: String) -> Result<()> {
        self.change(|grants| grants.extend([grant]))
    }

    pub fn clear(&self) -> Result<()> {
        self.change(BTreeSet::clear)
    }

    fn change(&self, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<()> {
        let write = || {
            fs::create_dir_all(self.file.with_file_name(""))?;
            let _lock = files::lock(&self.file.with_extension("lock"))?;
            let mut stored = Stored { version: VERSION, ..self.read()? };
            change(stored.always.entry(self.key()).or_default());
            files::replace(&self.file, &serde_json::to_vec_pretty(&stored)?)
        };
        write().map_err(|error: io::Error| {
            format!("{} cannot be written: {error}", self.file.display()).into()
        })
    }

    fn key(&self) -> String {
        files::real_path(&self.workspace).to_string_lossy().into_owned()
    }

    fn read(&self) -> io::Result<Stored> {
        let Some(bytes) = files::read(&self.file, MAX_BYTES)? else { return Ok(Stored::default()) };
        match serde_json::from_str::<Stored>(&files::text::decode(&bytes).text)? {
            stored if stored.version > VERSION => {
                Err(io::Error::other("it was written by a newer Gitagent"))
            }
            stored => Ok(stored),
        }
    }
}
