//! Files as `grep` searches them: decoded, and with secrets masked. A session keeps these texts, and
//! reads a file anew only if it or the secrets have changed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{FileType, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapMut;
use parking_lot::RwLock;

use super::cache_budget::{CacheBudget, Reservation};
use super::folder_listings::Entry;
use crate::files::os::STAMP_SHOWS_EVERY_CHANGE;
use crate::files::{self, Stamp, text};
use crate::workspace::{MAX_FILE_BYTES, Workspace};

const SNIFFED_BYTES: usize = 8_192;
/// A file up to this size is read in one go, before it is known to be text.
const FIRST_READ_BYTES: u64 = 64 << 10;
/// The files that come after this much has been kept are read for each search.
const MAX_KEPT_BYTES: usize = 64 << 20;
/// The first search keeps less, since it is often the only one.
const MAX_KEPT_AT_FIRST: usize = 24 << 20;
/// The buffer takes memory in steps of this size.
const GROWTH_BYTES: usize = 256 << 10;
/// What an entry costs besides its path and its text.
const ENTRY_BYTES: usize = 128;

pub(super) struct SearchedTexts {
    kept: RwLock<Kept>,
    has_searched: AtomicBool,
}

struct Kept {
    /// How many secrets the texts are masked with.
    secrets: usize,
    places: HashMap<OsString, (Stamp, Range<usize>)>,
    /// The texts, end to end. Unlike many small allocations, it goes back to the system when dropped.
    buffer: Option<MmapMut>,
    length: usize,
    /// How much of the buffer holds versions that were replaced.
    replaced: usize,
    reserved: Reservation,
}

impl SearchedTexts {
    pub fn new(budget: &CacheBudget) -> Self {
        let (places, reserved) = (HashMap::new(), budget.reservation(MAX_KEPT_BYTES));
        let kept = Kept { secrets: 0, places, buffer: None, length: 0, replaced: 0, reserved };
        Self { kept: RwLock::new(kept), has_searched: AtomicBool::new(false) }
    }

    pub fn end_search(&self) {
        self.has_searched.store(true, Relaxed);
    }

    /// Gives `search` the text of a file, which is empty for a binary one.
    pub fn with_text(
        &self,
        Entry { path, kind, .. }: &Entry,
        workspace: &Workspace,
        search: impl FnOnce(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        // Even opening a pipe or a device has effects, such as waking a writer that waits.
        check_is_file(*kind)?;
        // This and the file's stamp are taken before it is read, so a change meanwhile shows later.
        let secrets = workspace.secrets.count();
        if let Some(text) = self.kept.read().current(path, secrets) {
            return search(text);
        }
        let (bytes, about) = read_unless_binary(path, workspace)?;
        let text = text::decode_borrowed(&bytes).0;
        let text = workspace.secrets.mask(&text);
        // Files that the system makes up, as in /proc, have no size and change without a trace.
        if let Some(stamp) = Stamp::of(&about).filter(|_| about.len() > 0)
            && STAMP_SHOWS_EVERY_CHANGE
            // A search beside this one may be busy with a slow pattern.
            && let Some(mut kept) = self.kept.try_write()
            && (kept.length < MAX_KEPT_AT_FIRST || self.has_searched.load(Relaxed))
        {
            kept.keep(path, stamp, secrets, text.as_bytes());
        }
        search(text.as_bytes())
    }
}

impl Kept {
    fn current(&self, path: &Path, secrets: usize) -> Option<&[u8]> {
        let (stamp, place) =
            self.places.get(path.as_os_str()).filter(|_| secrets == self.secrets)?;
        let is_unchanged = Stamp::at(path)? == *stamp;
        Some(&self.buffer.as_ref().filter(|_| is_unchanged)?[place.clone()])
    }

    fn keep(&mut self, path: &Path, stamp: Stamp, secrets: usize, text: &[u8]) {
        if let Some((_, old)) = self.places.remove(path.as_os_str()) {
            self.replaced += old.len();
        }
        if secrets != self.secrets || self.replaced > MAX_KEPT_BYTES / 4 {
            (self.secrets, self.buffer, self.length, self.replaced) = (secrets, None, 0, 0);
            self.places.clear();
            self.reserved.shrink(self.reserved.bytes());
        }
        if !self.reserved.grow(ENTRY_BYTES + path.as_os_str().len() + text.len()) {
            return;
        }
        if self.buffer.is_none() {
            self.buffer = MmapMut::map_anon(MAX_KEPT_BYTES).ok();
        }
        let Some(buffer) = &mut self.buffer else { return };
        let place = self.length..self.length + text.len();
        let [ready, needed] = [place.start, place.end].map(|at| at.next_multiple_of(GROWTH_BYTES));
        if needed > ready {
            files::os::populate(buffer, ready, needed - ready);
        }
        buffer[place.clone()].copy_from_slice(text);
        self.length = place.end;
        self.places.insert(path.into(), (stamp, place));
    }
}

fn check_is_file(kind: FileType) -> io::Result<()> {
    if kind.is_file() { Ok(()) } else { Err(io::Error::other("not a regular file")) }
}

fn read_unless_binary(path: &Path, workspace: &Workspace) -> io::Result<(Vec<u8>, Metadata)> {
    let mut file = files::os::open_without_waiting(path)?;
    let about = file.metadata()?;
    check_is_file(about.file_type())?;
    // A command in the sandbox may have swapped in a link since the walk checked the path.
    if let Some(opened) = workspace.is_confined().then(|| files::os::opened_path(&file)).flatten() {
        workspace.check_read(opened).map_err(|_| io::ErrorKind::PermissionDenied)?;
    }
    // Asking for exactly the file's size saves the read that would find its end.
    let first = Some(about.len()).filter(|size| (1..FIRST_READ_BYTES).contains(size));
    let first = first.unwrap_or(FIRST_READ_BYTES);
    let mut bytes = Vec::with_capacity(first as usize);
    (&mut file).take(first).read_to_end(&mut bytes)?;
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    if memchr::memchr(0, start).is_some() && encoding_rs::Encoding::for_bom(start).is_none() {
        bytes.clear();
    } else if bytes.len() as u64 == FIRST_READ_BYTES {
        files::check_size(about.len(), MAX_FILE_BYTES)?;
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    }
    Ok((bytes, about))
}
