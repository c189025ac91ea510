//! Files as the user's editor has them. `read`, `write` and `edit` act on a buffer with unsaved
//! changes in place of its file. These functions block.

use std::io::Cursor;
use std::path::PathBuf;

use tokio::runtime::Handle;

use super::{Context, hash};
use crate::files::text::{BOM, Style};
use crate::host::Editor;
use crate::protocol::{Error, Result};
use crate::workspace::{Intent, Opened, Parents, Written};

/// The editor is not asked about a larger file.
const MAX_BYTES: u64 = 4 << 20;

struct Buffer<'a> {
    editor: &'a dyn Editor,
    file: PathBuf,
    /// With the saved file's BOM and line endings.
    bytes: Vec<u8>,
}

pub(super) fn open(path: &str, context: &Context) -> Result<Opened> {
    let Some(Buffer { bytes, .. }) = find(path, context) else {
        return context.workspace.open(path);
    };
    Ok(Opened { size: bytes.len() as u64, reader: Box::new(Cursor::new(bytes)) })
}

/// `None` if there is no such file.
pub(super) fn read(path: &str, context: &Context) -> Result<Option<Vec<u8>>> {
    find(path, context).map_or_else(|| context.workspace.read(path), |it| Ok(Some(it.bytes)))
}

/// Writes `new` only if the file, as the editor has it, still holds `old`.
pub(super) fn replace(
    path: &str,
    old: Option<&[u8]>,
    new: &[u8],
    parents: Parents,
    context: &Context,
) -> Result<Written> {
    let (workspace, buffer) = (&context.workspace, find(path, context));
    context.check_cancelled()?;
    let Some(Buffer { editor, file, bytes }) = buffer else {
        return workspace.replace(path, old, new, parents);
    };
    if old != Some(&bytes) {
        return Ok(Written::Nothing);
    }
    workspace.check_write(path)?;
    let write = |bytes: &[u8]| {
        let written = wait(editor.write(&file, &plain(&String::from_utf8_lossy(bytes))), context)?;
        written.map_err(|cause| {
            Error::from(format!(
                "{path} has unsaved changes in the editor, and was not written: {cause}. Ask the user to save it."
            ))
        })
    };
    // Another program may have written the file since the editor loaded it.
    let on_disk = workspace.read(path)?.unwrap_or_default();
    let copy = workspace.keep_copy(path, &hash::of(&on_disk), &on_disk, None)?;
    // The user's changes are saved first, so that a rewind takes back only ours.
    write(&bytes)?;
    let saved = workspace.read(path)?;
    workspace.changing(&file, Some(new), || write(new))?;
    if workspace.read(path)? == saved {
        return Ok(Written::InEditor);
    }
    let copy = copy.display();
    (context.warn)(&format!(
        "The unsaved changes in {path} were saved with the agent's. What was on disk is kept at {copy}"
    ));
    Ok(Written::File)
}

/// The saved file is read first, so the editor is asked about nothing that tools may not read.
fn find<'a>(path: &str, context: &'a Context) -> Option<Buffer<'a>> {
    let workspace = &context.workspace;
    let editor = context.editor.as_deref().filter(|_| !workspace.is_remote())?;
    let file = workspace.reach(path, Intent::Read).ok()?;
    file.metadata().ok().filter(|about| about.len() <= MAX_BYTES)?;
    let saved =
        String::from_utf8(workspace.read(path).ok()??).ok().filter(|it| !it.contains('\0'))?;
    let text = wait(editor.unsaved(&file, &plain(&saved)), context).ok()??;
    let bytes = Style::of(saved.as_bytes()).apply(&text).into_owned().into_bytes();
    Some(Buffer { editor, file, bytes })
}

/// As editors hold text.
fn plain(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

fn wait<T>(answer: impl Future<Output = T>, context: &Context) -> Result<T> {
    Handle::current()
        .block_on(context.cancel.run_until_cancelled(answer))
        .ok_or_else(Error::aborted)
}
