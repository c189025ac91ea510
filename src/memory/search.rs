//! Finds entries in the layers and the archive.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entry, entries, fold};
use super::forgotten::{self, Forgotten};
use super::{ARCHIVE, Layers, Pattern, archive_path};
use crate::files::{self, text};
use crate::source::Source;
use crate::workspace::{MAX_FILE_BYTES, Workspace};

/// All that an agent remembers, as its workspace shows it.
pub struct Recall<'a> {
    pub workspace: &'a Workspace,
    pub layers: &'a Layers,
}

pub struct Found {
    pub best: Vec<Entry>,
    pub total: usize,
}

pub fn read(workspace: &Workspace, path: &str) -> Result<String, String> {
    Ok(text::decode(&workspace.read(path)?.unwrap_or_default()).text)
}

pub fn read_forgotten(workspace: &Workspace) -> Result<Forgotten, String> {
    Ok(Forgotten::parse(&read(workspace, forgotten::PATH)?))
}

impl Recall<'_> {
    /// A fixed version of the agent remembers what it did then.
    fn read(&self, path: &str) -> Result<String, String> {
        let Some(version) = &self.workspace.version else { return read(self.workspace, path) };
        let bytes = Source::Folder(version.dir.clone()).bytes(path, MAX_FILE_BYTES);
        Ok(text::decode(&bytes.map_err(|problem| problem.to_string())?.unwrap_or_default()).text)
    }

    /// A file's text, without what was forgotten.
    pub fn text(&self, path: &str) -> Result<String, String> {
        Ok(read_forgotten(self.workspace)?.strip(&self.read(path)?).into_owned())
    }

    /// The layers, then the archive from its newest month.
    pub(super) fn paths(&self) -> Result<Vec<String>, String> {
        let source = Source::Folder(self.workspace.agent_dir().into());
        let names = source.list(ARCHIVE).map_err(|problem| problem.to_string())?;
        let listed = names.iter().filter(|it| !it.starts_with('.'));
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
    pub fn remove_leftovers(&self) -> Result<(), String> {
        let dir = &self.workspace.dir;
        let _lock = super::lock(dir)?;
        let paths = self.paths()?.into_iter().chain([forgotten::PATH.to_owned()]);
        let folders: BTreeSet<_> = paths
            .filter_map(|it| Some(files::real_path(&dir.join(it)).parent()?.to_owned()))
            .collect();
        for folder in folders {
            files::remove_staged(&folder);
        }
        Ok(())
    }

    /// The entries that match, also forgotten ones that a merge put back.
    pub(super) fn matching(&self, pattern: &Pattern) -> Result<Vec<Entry>, String> {
        let mut found = Vec::new();
        for path in self.paths()? {
            let text = read(self.workspace, &path)?;
            found.extend(entries(&path, &text).filter(|it| pattern.matches(&it.text)));
        }
        Ok(found)
    }

    /// The `count` entries with the most of the query's words, masked. Newer ones win a tie.
    pub fn search(&self, query: &str, count: usize) -> Result<Found, String> {
        let query = fold(query);
        let words =
            query.split(' ').map(|word| word.trim_matches(|c: char| ",.;:?!\"'".contains(c)));
        let words: BTreeSet<_> = words.filter(|word| !word.is_empty()).collect();
        let forgotten = read_forgotten(self.workspace)?;
        let (mut best, mut total) = (BTreeMap::new(), 0);
        for (place, path) in self.paths()?.iter().enumerate() {
            let text = self.read(path)?;
            for entry in entries(path, &self.workspace.secrets.mask(&text)) {
                let line = fold(&entry.text);
                let score = words.iter().filter(|word| line.contains(**word)).count();
                if score > 0 && !forgotten.holds(&entry.text) {
                    total += 1;
                    best.insert((Reverse(score), place, Reverse(entry.line)), entry);
                    if best.len() > count {
                        best.pop_last();
                    }
                }
            }
        }
        Ok(Found { best: best.into_values().collect(), total })
    }
}
