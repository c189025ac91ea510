//! Saves the full text of outputs that are too long for a result. The files are outside the working
//! folder, readable only by their owner, and deleted when the session ends.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::{Parents, Workspace};
use crate::files;
use crate::files::os::{self, OpenOptionsExt};

const PREFIX: &str = "gitagent-output-";
/// For all the files of a session. The oldest go first.
const MAX_BYTES: usize = 64 << 20;
/// A younger folder may belong to a session that has not locked it yet.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Outputs {
    folder: Option<Folder>,
    /// With their sizes, the oldest first.
    files: VecDeque<(PathBuf, usize)>,
}

struct Folder {
    dir: TempDir,
    /// Held so that other sessions do not delete the folder as abandoned.
    _lock: File,
}

impl Outputs {
    fn folder(&mut self, temp: &Path) -> io::Result<PathBuf> {
        // A command may have cleared the temporary folder.
        if let Some(folder) = self.folder.as_ref().filter(|it| it.dir.path().is_dir()) {
            return Ok(folder.dir.path().to_owned());
        }
        files::remove_abandoned(temp, PREFIX, is_old_folder);
        let dir = os::for_owner_only(tempfile::Builder::new().prefix(PREFIX)).tempdir_in(temp)?;
        let _lock = files::lock_folder(dir.path())?;
        Ok(self.folder.insert(Folder { dir, _lock }).dir.path().to_owned())
    }
}

fn is_old_folder(path: &Path) -> bool {
    let about = path.symlink_metadata().ok().filter(|about| about.is_dir());
    about.and_then(|about| about.modified().ok()?.elapsed().ok()) > Some(MIN_ABANDONED_AGE)
}

impl Workspace {
    /// Where outputs are saved on this machine. A local sandbox must show it. It blocks.
    pub fn output_folder(&self) -> io::Result<PathBuf> {
        self.outputs.lock().folder(&self.env.temp())
    }

    pub(super) fn existing_output_folder(&self) -> Option<PathBuf> {
        Some(self.outputs.lock().folder.as_ref()?.dir.path().to_owned())
    }

    /// Saves masked text where the model's tools can read it, and returns the path. It blocks.
    pub fn save_output(&self, text: &str) -> io::Result<String> {
        let mut outputs = self.outputs.lock();
        let name = format!("gitagent-{:08x}.txt", fastrand::u32(..));
        let file = if self.is_remote() {
            let file = Path::new("/tmp").join(name);
            self.write_in_sandbox(&file, text.as_bytes(), Parents::MustExist)?;
            file
        } else {
            let file = outputs.folder(&self.env.temp())?.join(name);
            let mut new =
                OpenOptions::new().write(true).create_new(true).mode(0o600).open(&file)?;
            new.write_all(text.as_bytes())?;
            file
        };
        outputs.files.push_back((file.clone(), text.len()));
        while outputs.files.len() > 1
            && outputs.files.iter().map(|(_, size)| size).sum::<usize>() > MAX_BYTES
            && let Some((oldest, _)) = outputs.files.pop_front()
        {
            // If this fails, the file is deleted with its folder or VM.
            if self.is_remote() {
                self.remove_in_sandbox(&oldest)
            } else {
                fs::remove_file(oldest)
            }
            .ok();
        }
        Ok(os::slashed(&file))
    }

    pub(super) async fn remove_outputs(&self) {
        // The lock is busy only if an aborted call is still saving. The folder is then removed when
        // the workspace is dropped.
        let folder = self.outputs.try_lock().and_then(|mut outputs| outputs.folder.take());
        if let Some(folder) = folder {
            files::off_thread(move || drop(folder)).await;
        }
    }
}
