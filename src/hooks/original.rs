//! Runs a guard's script as it was at the start of the session, even if the file has changed since.

use std::io::{self, Write};
use std::path::Path;

use tempfile::TempPath;

use crate::agent::{CodeFile, Launch};
use crate::files::{self, name_of};
use crate::protocol::{Result, bail};

pub(super) struct Original {
    pub argv: Vec<String>,
    /// Temporary copies of the scripts that have changed. They are deleted on drop.
    pub copies: Vec<TempPath>,
}

/// The command that runs the old text of `code`. It blocks.
pub(super) fn restore(launch: Launch, code: &[CodeFile]) -> Result<Original> {
    let (mut argv, mut copies) = (launch.argv, Vec::new());
    for CodeFile { path, bytes, is_helper } in code {
        if files::holds(path, bytes) {
            continue;
        }
        // A script loads its helper by name, so a renamed copy cannot replace the helper.
        let copy = if *is_helper { None } else { copy_beside(path, bytes).ok() };
        let (Some(copy), Some(last)) = (copy, argv.last_mut()) else {
            bail!(
                "{} has changed since the session began. Start a new session to use it.",
                path.display()
            );
        };
        *last = match launch.script {
            Some(_) => copy.to_string_lossy().into_owned(),
            None => last.replace(&name_of(path), &name_of(&copy)),
        };
        copies.push(copy);
    }
    Ok(Original { argv, copies })
}

/// Writes the copy in the script's folder, so that relative imports and reads still work.
fn copy_beside(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let mut copy = tempfile::Builder::new()
        .prefix("gitagent-")
        .suffix(&format!("-{}", name_of(path)))
        .tempfile_in(path.parent().unwrap_or(path))?;
    copy.write_all(bytes)?;
    files::os::set_mode(copy.as_file(), 0o700)?;
    Ok(copy.into_temp_path())
}
