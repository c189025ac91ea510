//! The layer `project`: one for each project that the agent works in.
//!
//! It starts as a private repository in the state folder, so that no push of the agent publishes
//! it. Sharing it makes it a file in the agent's own repository.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Layer, forgotten, read_text};
use crate::files::{self, StateDir};
use crate::folders::{AgentHome, Project};

const PRIVATE_FOLDER: &str = "projects";
pub(super) const SHARED_FOLDER: &str = "memory/projects";

#[derive(Clone)]
pub struct ProjectMemory {
    /// The private repository, whether or not it exists.
    pub private: AgentHome,
    pub key: String,
    /// The possible paths of the shared file: by the project's key, and by its folder's key.
    shared_paths: [String; 2],
}

impl ProjectMemory {
    pub const LAYER: &str = "project";
    /// The file's path in the private repository.
    pub const PRIVATE_PATH: &str = "project.md";

    pub fn of(home: &AgentHome, project: &Project) -> Self {
        let folder = |key: &str| -> PathBuf { home.state.join(PRIVATE_FOLDER).join(key) };
        let (mut dir, by_path) = (folder(&project.key), folder(&project.path_key));
        let has_gained_remote =
            dir != by_path && by_path.exists() && !is_newer(&project.top, &by_path);
        if has_gained_remote && adopt(&by_path, &dir, &home.state).is_err() && !dir.exists() {
            dir = by_path;
        }
        let shared_paths =
            [&project.key, &project.path_key].map(|it| format!("{SHARED_FOLDER}/{it}.md"));
        Self { private: AgentHome::at(&dir), key: project.key.clone(), shared_paths }
    }

    /// The private repository of that key, if there is one. The key may come from a journal.
    pub fn stored_under(home: &AgentHome, key: &str) -> Option<AgentHome> {
        let dir = home.state.join(PRIVATE_FOLDER).join(files::contained(key)?);
        dir.is_dir().then(|| AgentHome::at(&dir))
    }

    /// The layer in the agent's repository, if the memory has been shared.
    pub fn shared_layer(&self, home: &AgentHome) -> Option<Layer> {
        let path = self.shared_paths.iter().find(|path| home.memory_dir().join(path).exists())?;
        Some(Layer::plain(Self::LAYER, path.clone()))
    }

    /// The layer that sharing would create.
    pub fn layer_to_share(&self) -> Layer {
        Layer::plain(Self::LAYER, self.shared_paths[0].clone())
    }

    /// Makes what was forgotten of the project stay forgotten once it is shared. Gives the path of
    /// the agent's file if that changed.
    pub fn share_forgotten(&self, home: &AgentHome) -> io::Result<Option<&'static str>> {
        let [from, to] = [&self.private, home].map(|it| it.learning.join(forgotten::PATH));
        Ok(add_missing_lines(&from, &to)?.then_some(forgotten::PATH))
    }
}

/// A project that is newer than a memory is not the one that it was saved in, but has its path.
fn is_newer(project: &Path, memory: &Path) -> bool {
    let created = |path: &Path| fs::metadata(path).and_then(|it| it.created()).ok();
    created(project).zip(created(memory)).is_some_and(|(project, memory)| project > memory)
}

/// Moves a private memory to another key. If another clone has saved there, the entries join its
/// own, and its next save commits them.
fn adopt(from: &Path, to: &Path, state: &StateDir) -> io::Result<()> {
    if !to.exists() {
        return fs::rename(from, to);
    }
    let _lock = super::lock(&AgentHome::at(to)).map_err(io::Error::other)?;
    for name in [ProjectMemory::PRIVATE_PATH, forgotten::PATH] {
        add_missing_lines(&from.join(name), &to.join(name))?;
    }
    state.trash().take(from, from.strip_prefix(state.path()).unwrap_or(from))
}

/// Appends the lines of one file that another lacks. Says whether there were any.
fn add_missing_lines(from: &Path, to: &Path) -> io::Result<bool> {
    let (theirs, own) = (read_text(from)?, read_text(to)?);
    let known: HashSet<_> = own.lines().collect();
    let missing: Vec<_> = theirs.lines().filter(|line| !known.contains(line)).collect();
    if !missing.is_empty() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        files::append_line(to, &missing.join("\n"))?;
    }
    Ok(!missing.is_empty())
}
