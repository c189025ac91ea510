//! The editor's unsaved buffers, through `fs/read_text_file` and `fs/write_text_file`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agent_client_protocol::v1::schema::{
    FileSystemCapabilities, ReadTextFileRequest, WriteTextFileRequest,
};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::updates::{self, Updates};
use crate::files::text::{self, BOM};
use crate::host::Editor;
use crate::protocol::{Result, bail};

/// An editor that takes longer is taken to have no unsaved changes.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Buffers {
    updates: Arc<Mutex<Updates>>,
    can_write: bool,
    known: Mutex<HashMap<PathBuf, Versions>>,
}

/// Digests of what one file has held on disk.
#[derive(Default)]
struct Versions {
    /// The last one that the editor was seen to hold too.
    loaded: Option<String>,
    /// Those since then.
    later: Vec<String>,
}

impl Buffers {
    pub fn new(files: &FileSystemCapabilities, updates: Arc<Mutex<Updates>>) -> Option<Self> {
        let can_write = files.write_text_file;
        files.read_text_file.then(|| Self { updates, can_write, known: Mutex::default() })
    }
}

#[async_trait]
impl Editor for Buffers {
    /// The protocol does not say whether a buffer has been changed, or has only not been reloaded.
    /// In doubt the saved file is used, since writing to that leaves the buffer as it is.
    async fn unsaved(&self, file: &Path, saved: &str) -> Option<String> {
        let asked = updates::request(&self.updates, |id| ReadTextFileRequest::new(id, file));
        let text = tokio::time::timeout(READ_TIMEOUT, asked).await.ok()?.ok()?.content;
        let text = text.strip_prefix(BOM).unwrap_or(&text).replace("\r\n", "\n");
        let (held, saved) = (digest(&text), digest(saved));
        let mut known = self.known.lock();
        let versions = known.entry(file.into()).or_default();
        if held == saved {
            *versions = Versions { loaded: Some(saved), later: Vec::new() };
            return None;
        }
        if versions.loaded.as_ref() == Some(&saved) {
            return Some(text);
        }
        let is_old = versions.loaded.iter().chain(&versions.later).any(|it| *it == held);
        if !versions.later.contains(&saved) {
            versions.later.push(saved);
        }
        let changed = file.metadata().and_then(|it| it.modified()).ok()?;
        let turn = self.updates.lock().turn_start..=SystemTime::now();
        (!is_old && !turn.contains(&changed)).then_some(text)
    }

    async fn write(&self, file: &Path, text: &str) -> Result<()> {
        if !self.can_write {
            bail!("the editor does not let an agent change them");
        }
        updates::request(&self.updates, |id| WriteTextFileRequest::new(id, file, text))
            .await
            .map(drop)
    }
}

/// Editors that hold a buffer as lines give it with or without its last line ending.
fn digest(text: &str) -> String {
    text::digest(text.strip_suffix('\n').unwrap_or(text))
}
