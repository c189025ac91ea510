//! The id of a stored tree.

use std::fmt;

/// Names a snapshot, or the record of an edit. Equal ids mean equal files.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SnapshotId(pub(super) String);

impl From<&str> for SnapshotId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
