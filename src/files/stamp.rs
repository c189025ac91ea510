//! Tells from its metadata whether a file or folder may have changed.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::os;

/// Compares equal as long as a file or folder is unchanged.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Stamp((u64, u64, i64, i64), SystemTime);

impl Stamp {
    /// Like [`Self::of`], and also `None` if there is nothing at `path`.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }

    /// `None` right after a change, since a second one in the same tick of the file system's clock
    /// would get the same time. Some file systems count in steps of two seconds.
    pub fn of(about: &Metadata) -> Option<Self> {
        let modified = about.modified().ok()?;
        let is_coarse = modified.duration_since(UNIX_EPOCH).ok()?.subsec_nanos() == 0;
        let tick = Duration::from_millis(if is_coarse { 2_000 } else { 50 });
        let distance = modified.elapsed().unwrap_or_else(|ahead| ahead.duration());
        (distance > tick).then(|| Self(os::stamp(about), modified))
    }
}
