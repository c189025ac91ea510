//! Writes a file for a tool, on the host or in the sandbox, and has the change recorded.

use std::path::Path;
use std::{fs, io};

use super::{Intent, MAX_FILE_BYTES, Workspace};
use crate::files::{self, os};
use crate::protocol::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parents {
    Create,
    MustExist,
}

#[derive(PartialEq, Eq)]
pub enum Written {
    /// The file no longer held the expected bytes.
    Nothing,
    File,
    /// The file had other hard links, which keep the old bytes.
    OneLink,
    /// Only an editor's buffer holds the new text.
    InEditor,
}

impl Workspace {
    /// Writes `new` only if the file still holds `old`. `None` stands for no file.
    pub fn replace(
        &self,
        path: &str,
        old: Option<&[u8]>,
        new: &[u8],
        parents: Parents,
    ) -> Result<Written> {
        let file = self.reach(path, Intent::Write)?;
        let is_linked = || !self.is_remote() && os::has_hard_links(&file);
        let was_linked = is_linked();
        // The error is `None` if the file has changed.
        let write =
            || self.write_if(&file, old, new, parents).map_err(Some)?.then_some(()).ok_or(None);
        match self.changing(&file, Some(new), write) {
            Ok(()) if was_linked && !is_linked() => Ok(Written::OneLink),
            Ok(()) => Ok(Written::File),
            Err(None) => Ok(Written::Nothing),
            Err(Some(error)) => Err(self.explain(&error, path, Intent::Write).into()),
        }
    }

    fn write_if(
        &self,
        file: &Path,
        old: Option<&[u8]>,
        new: &[u8],
        parents: Parents,
    ) -> io::Result<bool> {
        files::check_size(new.len() as u64, MAX_FILE_BYTES)?;
        if self.sandbox.is_some() {
            if self.read_in_sandbox(file)?.as_deref() != old {
                return Ok(false);
            }
            return self.write_in_sandbox(file, new, parents).map(|()| true);
        }
        if parents == Parents::Create {
            fs::create_dir_all(file.parent().unwrap_or(Path::new("/")))?;
        }
        files::replace_unchanged(file, old, new)
    }
}
