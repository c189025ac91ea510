//! A parent, dependency or plugin from another repository, and what is known of its local copy.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::git::fetch::{has_known_scheme, plain_clone, without_credentials};

const FORMAT: u32 = 1;
const MAX_RECORD_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pinned {
    /// Absolute.
    pub folder: PathBuf,
    pub source: String,
    pub version: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cached {
    pub commit: String,
    pub fetched_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    source: String,
    version: Option<String>,
    commit: String,
    fetched_at: String,
}

impl Pinned {
    /// The record is inside the clone, so that both are replaced together, and under `.git`, so
    /// that the repository cannot supply it.
    pub(crate) const RECORD: &str = ".git/gitagent-source.json";

    /// `None` if there is no copy, or if it was made for another source or version.
    pub fn cached(&self) -> Option<Cached> {
        let Some(bytes) = files::read(&self.folder.join(Self::RECORD), MAX_RECORD_BYTES).ok()?
        else {
            return self.unrecorded();
        };
        let record: Record = serde_json::from_slice(&bytes).ok()?;
        (record.format == FORMAT
            && record.source == self.public_source()
            && record.version == self.version)
            .then(|| Cached { commit: record.commit, fetched_at: record.fetched_at.parse().ok() })
    }

    /// The source without the credentials that its URL may hold.
    pub fn public_source(&self) -> String {
        without_credentials(&self.source)
    }

    pub(crate) fn record(&self, commit: &str, now: Timestamp) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec_pretty(&Record {
            format: FORMAT,
            source: self.public_source(),
            version: self.version.clone(),
            commit: commit.to_owned(),
            fetched_at: format!("{now:.3}"),
        })
    }

    /// Gitagent 2.0 left clones with no record.
    fn unrecorded(&self) -> Option<Cached> {
        let cloned_at = self.folder.join(".git/HEAD").metadata().ok()?.modified().ok()?;
        let commit = plain_clone(&self.folder, &self.source, self.version.as_deref())?;
        Some(Cached { commit, fetched_at: cloned_at.try_into().ok() })
    }
}

pub fn is_git_url(source: &str) -> bool {
    has_known_scheme(source)
        || (source.starts_with("git@") && source.contains(':'))
        || source.trim_end_matches('/').ends_with(".git")
}

/// The last segment without `.git`, if that is safe as a folder's name.
pub fn repository_name(source: &str) -> Option<String> {
    let source = without_credentials(source);
    let path = source.trim_end_matches('/');
    let name = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
    let name = name.rsplit(['/', ':']).next()?;
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    (is_plain && !name.is_empty() && !name.starts_with(['.', '-'])).then(|| name.to_owned())
}
