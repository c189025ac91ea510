//! An agent's `.gitagent/` folder.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Debug, Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// Makes the folder if need be. It ignores itself, so the user's `.gitignore` is left alone.
    pub fn ensure(agent_dir: &Path) -> io::Result<Self> {
        let path = agent_dir.join(".gitagent");
        fs::create_dir_all(&path)?;
        super::create(&path.join(".gitignore"), b"*\n")?;
        Ok(Self(path))
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// A new folder under `trash/`, which is made when something is put in it.
    pub fn trash(&self) -> Trash {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        Trash(self.0.join(format!("trash/{time}-{:04x}", fastrand::u16(..))))
    }
}

pub struct Trash(PathBuf);

impl Trash {
    /// Moves a file or folder to `name` inside. Only the owner can look there.
    pub fn take(&self, path: &Path, name: &Path) -> io::Result<()> {
        let place = self.0.join(name);
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(place.parent().unwrap_or(&self.0))?;
        fs::rename(path, place)
    }
}
