//! Files as `grep` searches them: decoded, and with secrets masked. A session that searches again
//! keeps these texts, and reads a file anew only if it or the secrets have changed.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::files::os::STAMP_SHOWS_EVERY_CHANGE;
use crate::files::{self, Stamp, text};
use crate::workspace::{MAX_FILE_BYTES, Workspace};

const SNIFFED_BYTES: usize = 8_192;
/// A file up to this size is read in one go, before it is known to be text.
const FIRST_READ_BYTES: u64 = 64 << 10;
/// The files that come after this much has been kept are read for each search.
const MAX_KEPT_BYTES: usize = 64 << 20;
/// What an entry costs besides its path and its text.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct SearchedTexts(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Nothing is kept during the first search, which is often the only one.
    has_searched: bool,
    entries: HashMap<OsString, (Version, Arc<String>)>,
    bytes: usize,
}

#[derive(PartialEq)]
struct Version {
    file: Stamp,
    secrets: usize,
}

impl SearchedTexts {
    /// Empty for a binary file.
    pub fn read(&self, path: &Path, workspace: &Workspace) -> io::Result<Arc<String>> {
        // Both are taken before the file is read, so a change meanwhile makes the entry stale.
        let (about, secrets) = (path.metadata()?, workspace.secrets.count());
        let version = Stamp::of(&about).map(|file| Version { file, secrets });
        if let Some((known, text)) = self.0.lock().entries.get(path.as_os_str())
            && Some(known) == version.as_ref()
        {
            return Ok(text.clone());
        }
        let text = read_text(path, &about, workspace)?;
        let text = Arc::new(match workspace.secrets.mask(&text) {
            Cow::Owned(masked) => masked,
            Cow::Borrowed(_) => text,
        });
        // Files that the system makes up, as in /proc, have no size and change without a trace.
        if let Some(version) = version.filter(|_| about.len() > 0 && STAMP_SHOWS_EVERY_CHANGE) {
            self.0.lock().keep(path, version, &text);
        }
        Ok(text)
    }

    pub fn end_search(&self) {
        self.0.lock().has_searched = true;
    }
}

impl Kept {
    fn keep(&mut self, path: &Path, version: Version, text: &Arc<String>) {
        let size = |text: &String| ENTRY_BYTES + path.as_os_str().len() + text.capacity();
        if let Some((_, stale)) = self.entries.remove(path.as_os_str()) {
            self.bytes -= size(&stale);
        }
        if self.has_searched && self.bytes + size(text) <= MAX_KEPT_BYTES {
            self.bytes += size(text);
            self.entries.insert(path.into(), (version, text.clone()));
        }
    }
}

fn read_text(path: &Path, about: &Metadata, workspace: &Workspace) -> io::Result<String> {
    let mut file = if about.is_file() { File::open(path)? } else { files::open(path)? };
    // A command in the sandbox may have swapped in a link since the walk checked the path.
    if let Some(opened) = workspace.is_confined().then(|| files::os::opened_path(&file)).flatten() {
        workspace.check_read(opened).map_err(|_| io::ErrorKind::PermissionDenied)?;
    }
    let mut bytes = Vec::with_capacity(about.len().min(FIRST_READ_BYTES) as usize + 1);
    (&mut file).take(FIRST_READ_BYTES).read_to_end(&mut bytes)?;
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    if memchr::memchr(0, start).is_some() && encoding_rs::Encoding::for_bom(start).is_none() {
        return Ok(String::new());
    }
    if bytes.len() as u64 == FIRST_READ_BYTES {
        files::check_size(about.len(), MAX_FILE_BYTES)?;
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(text::decode(&bytes).text)
}
