//! The folders in which a session's changes are recorded, each with its snapshot store.

use crate::env::Env;
use crate::files::text;
use crate::folders::{AgentHome, Folders, Project};
use crate::journal::Root;
use crate::memory::ProjectMemory;
use crate::snapshot::Store;

pub struct RootStore {
    pub root: Root,
    pub store: Store,
    /// Set if memory or skills are saved in this folder.
    pub home: Option<AgentHome>,
}

/// `name` is the workspace as the journal names it, so a moved project keeps its store.
pub fn of_workspace(folders: &Folders, name: Option<&str>, env: &Env) -> Store {
    let name = name.map(text::digest);
    Store::open(&folders.workspace, &folders.home.state, name.as_deref(), env)
}

/// The workspace comes first. `project` is the key under which the session saved a project's memory.
pub fn all(
    folders: &Folders,
    name: Option<&str>,
    project: Option<&str>,
    env: &Env,
) -> Vec<RootStore> {
    let Folders { home, workspace, .. } = folders;
    let learns_here = home.learning == *workspace;
    let store = of_workspace(folders, name, env);
    let mut all =
        vec![RootStore { root: Root::Workspace, store, home: learns_here.then(|| home.clone()) }];
    let mut add = |root, own: AgentHome, name: Option<&str>| {
        let store = Store::open(&own.learning, &home.state, name, env);
        all.push(RootStore { root, store, home: Some(own) });
    };
    if !learns_here {
        add(Root::Agent, home.clone(), home.learns_elsewhere().then_some("learned"));
    }
    let current = ProjectMemory::of(home, &Project::of(workspace)).private;
    // A project with no remote gets another key when it is moved.
    let earlier = project.filter(|_| !current.dir.exists());
    let earlier = earlier.and_then(|key| ProjectMemory::stored_under(home, key));
    add(Root::Project, earlier.unwrap_or(current), Some("projects"));
    all
}
