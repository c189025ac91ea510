//! An agent's `.gitagent/` folder.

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
}
