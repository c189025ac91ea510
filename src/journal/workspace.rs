//! Which workspace a stored session belongs to.

use std::path::{Path, PathBuf};

use super::Header;
use crate::folders::{Folders, Project};

impl Header {
    /// Whether the session worked in this workspace, or in the same project before that was moved.
    pub fn belongs_to(&self, folders: &Folders) -> bool {
        self.workspace == folders.workspace_name()
            || (self.workspace_is_gone()
                && self.project.as_ref() == Some(&Project::of(&folders.workspace).key))
    }

    /// Where the session worked.
    pub fn workspace_dir(&self, folders: &Folders) -> PathBuf {
        self.workspace.as_ref().map_or_else(|| folders.own_workspace(), PathBuf::from)
    }

    pub fn workspace_is_gone(&self) -> bool {
        self.workspace.as_ref().is_some_and(|dir| !Path::new(dir).is_dir())
    }
}
