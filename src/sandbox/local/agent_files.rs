//! What the local sandbox does with the agent's own files, wherever the agent is.

use std::path::{Path, PathBuf};

use super::reserve::Reservations;
use crate::env::may_hold_secrets;
use crate::files::{self, StateDir, entries};
use crate::folders::Folders;
use crate::protocol::{Result, bail};
use crate::source::CONTROLS;
use crate::workspace::is_package_folder;

pub(super) struct AgentFiles {
    /// Paths to keep read-only if they are inside the workspace.
    pub guarded: Vec<PathBuf>,
    /// Paths to make readable if they are outside it.
    pub readable: Vec<PathBuf>,
}

impl AgentFiles {
    /// `dir` is the workspace's real path.
    pub fn of(folders: &Folders, dir: &Path, reservations: &mut Reservations) -> Result<Self> {
        let home = &folders.home;
        let learned = home.learns_elsewhere().then(|| home.learning.join("skills"));
        if !folders.is_separate() {
            let controls = CONTROLS.iter().flat_map(|name| reservations.spellings_of(name));
            let guarded = controls.chain([dir.join(".env")]).collect();
            return Ok(Self { guarded, readable: learned.into_iter().collect() });
        }
        // The host reads and commits these folders without going through the sandbox.
        let mut own = CONTROLS.iter().chain(&["memory", "skills", "knowledge"]);
        if let Some(name) = own.find(|name| files::is_within(dir, &home.dir.join(name)))
            && folders.workspace_name().is_some()
        {
            bail!("the workspace is in the agent's {name}/, which it must protect");
        }
        // Placeholders are not created in a user's project, so only existing files are protected.
        let in_project = [".env", ".mcp.json", "agent.yaml", "agent.yml"].map(|it| dir.join(it));
        let mut guarded: Vec<_> = in_project.into_iter().filter(|it| it.is_file()).collect();
        guarded.push(home.dir.clone());

        if home.user.is_some() {
            // The workspace's fence names all that a user may read of the agent.
            return Ok(Self { guarded, readable: Vec::new() });
        }

        // Its keys, its history and its state, which holds other projects' sessions, stay hidden.
        let top = home.files_dir();
        let is_private = |path: &Path| {
            path.ends_with(".git")
                || path.ends_with(StateDir::NAME)
                || may_hold_secrets(path)
                || files::is_within(home.state.path(), path)
        };
        let is_public = |path: &PathBuf| {
            // A copy links to the real agent's packages.
            let is_linked =
                home.copy.is_some() && is_package_folder(path.file_name().unwrap_or_default());
            path.parent() == Some(top)
                && (is_linked || files::is_within(path, top))
                && !is_private(path)
        };
        let readable = entries(top).filter(is_public).chain(learned).collect();
        Ok(Self { guarded, readable })
    }
}
