//! The layer `project`: one for each project that the agent works in.
//!
//! It starts as a private repository in the state folder, so that no push of the agent publishes
//! it. Sharing it makes it a file in the agent's own repository.

use std::fs;
use std::path::PathBuf;

use super::Layer;
use crate::folders::{AgentHome, Project};

const PRIVATE_FOLDER: &str = "projects";
const SHARED_FOLDER: &str = "memory/projects";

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
        // The project has gained a remote since its last session, which changes its key.
        if !dir.exists() && by_path.exists() && fs::rename(&by_path, &dir).is_err() {
            dir = by_path;
        }
        let shared_paths =
            [&project.key, &project.path_key].map(|it| format!("{SHARED_FOLDER}/{it}.md"));
        Self { private: AgentHome::at(&dir), key: project.key.clone(), shared_paths }
    }

    pub fn private_layer() -> Layer {
        Layer::plain(Self::LAYER, Self::PRIVATE_PATH.into())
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

    pub(super) fn shared_folder() -> &'static str {
        SHARED_FOLDER
    }
}
