//! The editor's unsaved buffers, through `fs/read_text_file` and `fs/write_text_file`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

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
/// How long an editor may take to notice that a file has changed on disk.
const RELOAD_TIME: Duration = Duration::from_millis(500);

pub(super) struct Buffers {
    updates: Arc<Mutex<Updates>>,
    can_write: bool,
    /// Digests of the versions that each file has had on disk. A buffer that holds one of them has
    /// only not been reloaded.
    saved: Mutex<HashMap<PathBuf, Vec<String>>>,
}

impl Buffers {
    pub fn new(files: &FileSystemCapabilities, updates: Arc<Mutex<Updates>>) -> Option<Self> {
        let can_write = files.write_text_file;
        files.read_text_file.then(|| Self { updates, can_write, saved: Mutex::default() })
    }

    async fn read_if_new(&self, file: &Path) -> Option<String> {
        let asked = updates::request(&self.updates, |id| ReadTextFileRequest::new(id, file));
        let text = tokio::time::timeout(READ_TIMEOUT, asked).await.ok()?.ok()?.content;
        let text = text.strip_prefix(BOM).unwrap_or(&text).replace("\r\n", "\n");
        (!self.saved.lock().get(file)?.contains(&digest(&text))).then_some(text)
    }
}

#[async_trait]
impl Editor for Buffers {
    async fn unsaved(&self, file: &Path, saved: &str) -> Option<String> {
        {
            let (mut all, digest) = (self.saved.lock(), digest(saved));
            let versions = all.entry(file.into()).or_default();
            if !versions.contains(&digest) {
                versions.push(digest);
            }
        }
        let text = self.read_if_new(file).await?;
        let age =
            file.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        let Some(left) = age.and_then(|age| RELOAD_TIME.checked_sub(age)) else {
            return Some(text);
        };
        tokio::time::sleep(left).await;
        self.read_if_new(file).await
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
