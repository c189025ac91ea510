//! Runs a guard as it was when the session began, whatever has been written to its script since.

use std::io::{self, Write};
use std::path::Path;

use tempfile::TempPath;

use crate::agent::{CodeFile, Launch};
use crate::files;

pub(super) struct Original {
    pub argv: Vec<String>,
    /// Of the scripts that have changed. They are deleted when this is dropped.
    pub copies: Vec<TempPath>,
}

/// The command that runs the old text of `code`. It blocks.
pub(super) fn restore(launch: Launch, code: &[CodeFile]) -> Result<Original, String> {
    let (mut argv, mut copies) = (launch.argv, Vec::new());
    for CodeFile { path, bytes, is_helper } in code {
        if matches!(files::read(path, bytes.len() as u64), Ok(Some(now)) if now == **bytes) {
            continue;
        }
        // The script loads a helper by its own name, so no copy can stand in for one.
        let copy = if *is_helper { None } else { copy_beside(path, bytes).ok() };
        let (Some(copy), Some(last)) = (copy, argv.last_mut()) else {
            return Err(format!(
                "{} has changed since the session began. Start a new session to use it.",
                path.display()
            ));
        };
        *last = match launch.script {
            Some(_) => copy.to_string_lossy().into_owned(),
            None => last.replace(&name_of(path), &name_of(&copy)),
        };
        copies.push(copy);
    }
    Ok(Original { argv, copies })
}

/// In the script's own folder, where it expects the files that it reads and imports.
fn copy_beside(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let mut copy = tempfile::Builder::new()
        .prefix("gitagent-")
        .suffix(&format!("-{}", name_of(path)))
        .tempfile_in(path.parent().unwrap_or(path))?;
    copy.write_all(bytes)?;
    files::os::set_mode(copy.as_file(), 0o700)?;
    Ok(copy.into_temp_path())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
