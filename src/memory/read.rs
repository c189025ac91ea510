//! Reads the layers and the archive of one repository.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::entry::{Entry, entries};
use super::forgotten::{self, Forgotten};
use super::{ARCHIVE, Layers, Pattern, archive_path};
use crate::files::{self, text};
use crate::folders::AgentHome;
use crate::protocol::Result;
use crate::source::Source;
use crate::workspace::{MAX_FILE_BYTES, Workspace};

/// The layers and the archive of one repository.
pub struct Memory {
    pub home: AgentHome,
    /// Accesses the files of `home.learning`, through the sandbox if that folder is the workspace.
    pub workspace: Arc<Workspace>,
    pub layers: Layers,
    /// Whether Gitagent creates the repository itself, on the first change.
    pub(super) is_private: bool,
}

pub fn read(workspace: &Workspace, path: &str) -> Result<String> {
    Ok(text::decode(&workspace.read(path)?.unwrap_or_default()).text)
}

pub fn read_forgotten(workspace: &Workspace) -> Result<Forgotten> {
    Ok(Forgotten::parse(&read(workspace, forgotten::PATH)?))
}

impl Memory {
    /// False for a private memory to which nothing has been saved yet.
    pub fn exists(&self) -> bool {
        !self.is_private || self.home.learning.join(".git").exists()
    }

    /// Reads a file. An agent that was loaded from a commit reads that commit's memory.
    pub(super) fn read(&self, path: &str) -> Result<String> {
        let Some(version) = self.home.memory_version() else { return read(&self.workspace, path) };
        let bytes = Source::Folder(version.dir.clone()).bytes(path, MAX_FILE_BYTES);
        Ok(text::decode(&bytes?.unwrap_or_default()).text)
    }

    /// A file's text, without what was forgotten.
    pub fn text(&self, path: &str) -> Result<String> {
        Ok(read_forgotten(&self.workspace)?.strip(&self.read(path)?).into_owned())
    }

    /// The layers, then the archive from its newest month.
    pub(super) fn paths(&self) -> Result<Vec<String>> {
        let source = Source::Folder(self.home.memory_dir().into());
        let listed = source.list(ARCHIVE)?.into_iter().filter(|it| !it.starts_with('.'));
        let listed = listed.map(|name| format!("{ARCHIVE}/{name}"));
        // In a VM, this month's file may be newer than the folder on this machine.
        let archive: BTreeSet<_> =
            listed.filter(|path| !source.is_folder(path)).chain([archive_path()]).collect();
        let mut met = BTreeSet::new();
        let all = self.layers.paths().chain(archive.into_iter().rev());
        Ok(all.filter(|path| met.insert(path.clone())).collect())
    }

    /// Deletes the temporary files that killed writers left beside the memory's files. They may
    /// hold entries that no search finds.
    pub fn remove_leftovers(&self) -> Result<()> {
        let dir = &self.home.learning;
        let _lock = super::lock(&self.home)?;
        let paths = self.paths()?.into_iter().chain([forgotten::PATH.to_owned()]);
        let folders: BTreeSet<_> = paths
            .filter_map(|it| Some(files::real_path(&dir.join(it)).parent()?.to_owned()))
            .collect();
        for folder in folders {
            files::remove_staged(&folder);
        }
        Ok(())
    }

    /// The matching entries, including forgotten ones that a merge brought back.
    pub(super) fn matching(&self, pattern: &Pattern) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        for path in self.paths()? {
            let text = read(&self.workspace, &path)?;
            found.extend(entries(&path, &text).filter(|it| pattern.matches(&it.text)));
        }
        Ok(found)
    }
}
