//! An agent that comes from a commit, while its tools act in the working folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Workspace;
use crate::files::text;

#[derive(Debug, Clone)]
pub struct Version {
    pub commit: String,
    /// A copy of the agent's folder as that commit has it.
    pub dir: PathBuf,
    /// The copy stays for as long as this is open.
    pub lease: Arc<File>,
}

impl Version {
    pub fn short(&self) -> &str {
        text::head(&self.commit, 7)
    }
}

impl Workspace {
    /// Where the running agent's own files are, on this machine.
    pub fn agent_dir(&self) -> &Path {
        self.version.as_ref().map_or(&self.dir, |version| &version.dir)
    }

    /// For a tool that changes the agent itself. `what` starts the refusal.
    pub fn check_learning(&self, what: &str) -> Result<(), String> {
        let Some(version) = &self.version else { return Ok(()) };
        Err(format!(
            "{what} cannot be saved: this session runs the agent as of commit {} (--ref), and a \
             commit cannot change.",
            version.short()
        ))
    }
}
