//! The temporary folder that stands for a user's while a store holds their data. Its path is in the
//! prompt, so it is the same each time unless it is in use. Everything here blocks.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::env::Env;
use crate::files::os::{self, advisory};
use crate::files::{self, text};

/// Deleted when it is dropped.
pub(super) struct Scratch {
    pub dir: PathBuf,
    _lock: File,
}

/// Also deletes the folders that killed processes left.
fn parent(env: &Env) -> io::Result<(PathBuf, File)> {
    let name = format!("gitagent-store-{}", text::digest(&env.home().to_string_lossy()));
    let parent = files::real_path(&env.temp()).join(name);
    os::ensure_private_folder(&parent)?;
    let lock = files::lock_folder(&parent)?;
    for abandoned in files::entries(&parent).filter(|dir| try_lock(dir).is_ok()) {
        // One that stays is tried again next time.
        fs::remove_dir_all(abandoned).ok();
    }
    Ok((parent, lock))
}

fn try_lock(dir: &Path) -> io::Result<File> {
    let lock = os::folder_lock(dir)?;
    advisory::try_lock(&lock)?;
    Ok(lock)
}

impl Scratch {
    pub fn new(key: &str, env: &Env) -> io::Result<Self> {
        let (parent, _only_one) = parent(env)?;
        let mut names = (1..).map(|count| parent.join(format!("{}-{count}", text::head(key, 8))));
        let dir = names.find(|dir| !dir.exists()).unwrap_or_default();
        fs::create_dir(&dir)?;
        Ok(Self { _lock: try_lock(&dir)?, dir })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // If this fails, the next session on this machine deletes it.
        fs::remove_dir_all(&self.dir).ok();
    }
}
