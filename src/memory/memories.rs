//! All that an agent remembers in one workspace: its own memory, and the project's.

use std::sync::Arc;

use super::project::SHARED_FOLDER;
use super::{Excerpt, Layer, Layers, Memory, ProjectMemory};
use crate::folders::AgentHome;
use crate::protocol::{ErrorKind, Result};
use crate::source::{Problem, Source};
use crate::workspace::Workspace;

pub struct Memories {
    pub agent: Memory,
    /// `None` if the layer `project` is one of the agent's own, or the agent comes from a commit.
    pub private: Option<Memory>,
    /// For a user, whose own is `agent`: the memory that all users can read.
    pub shared: Option<Memory>,
}

impl Memories {
    /// `of_plugins` are the layers that plugins add to the agent's memory.
    pub fn open(
        home: &AgentHome,
        project: &ProjectMemory,
        of_plugins: &[Layer],
        workspace: &Arc<Workspace>,
    ) -> Result<Self, Problem> {
        let mut layers = Layers::load(&Source::Folder(home.files_dir().into()))?;
        layers.extend(of_plugins);
        let open = |home: AgentHome, layers, is_private| Memory {
            workspace: workspace.reaching(&home.learning),
            home,
            layers,
            is_private,
        };
        if home.user.is_some() {
            let shared = home.shared().map(|shared| open(shared, layers.clone(), false));
            return Ok(Self { agent: open(home.clone(), layers, true), private: None, shared });
        }
        if layers.named(ProjectMemory::LAYER).is_none() {
            layers.extend(project.shared_layer(home).as_slice());
        }
        let is_private = layers.named(ProjectMemory::LAYER).is_none() && home.version.is_none();
        let private = is_private.then(|| Self::open_private(project, workspace));
        Ok(Self { agent: open(home.clone(), layers, false), private, shared: None })
    }

    /// The project's private memory. Once that is shared, only its history is of use.
    pub fn open_private(project: &ProjectMemory, workspace: &Arc<Workspace>) -> Memory {
        Memory {
            workspace: workspace.reaching(&project.private.learning),
            home: project.private.clone(),
            layers: Layers::only(ProjectMemory::LAYER, ProjectMemory::PRIVATE_PATH),
            is_private: true,
        }
    }

    /// The memories that exist on disk.
    pub fn existing(&self) -> impl Iterator<Item = &Memory> {
        self.all().filter(|memory| memory.exists())
    }

    fn all(&self) -> impl Iterator<Item = &Memory> {
        [&self.agent].into_iter().chain(&self.private)
    }

    /// Finds a layer by name. With no name, returns the working layer.
    pub fn layer(&self, name: Option<&str>) -> Result<(&Memory, &Layer)> {
        let name = name.map(str::trim).filter(|name| !name.is_empty());
        let named = self.all().find_map(|memory| Some((memory, memory.layers.named(name?)?)));
        match (named, name) {
            (Some(found), _) => Ok(found),
            (None, None | Some("working")) => Ok((&self.agent, self.agent.layers.working())),
            (None, Some(name)) => {
                let layers = self.all().flat_map(|memory| memory.layers.all());
                let names = layers.map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
                let cause = format!("Unknown memory layer \"{name}\". The layers are: {names}");
                Err(ErrorKind::NotFound.error(cause))
            }
        }
    }

    /// The end of each layer that is in the prompt: the working one, and then the project's.
    pub fn excerpts(&self, max_bytes: usize) -> Result<Vec<(Layer, Excerpt)>, Problem> {
        let working = (&self.agent, self.agent.layers.working());
        let project = self.layer(Some(ProjectMemory::LAYER)).ok();
        // A layer that the agent's own `memory.yaml` calls `project` is like any other.
        let project = project
            .filter(|(memory, layer)| memory.is_private || layer.path.starts_with(SHARED_FOLDER));
        let read = |(memory, layer): (&Memory, &Layer)| {
            Ok((layer.clone(), Excerpt::read(&memory.home, layer, max_bytes)?))
        };
        [working].into_iter().chain(project).map(read).collect()
    }
}
