//! An agent's `.gitagent/` folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::os::DirBuilderExt;

/// How the name of a folder in the trash starts, in UTC.
const TRASH_TIME: &str = "%Y%m%d-%H%M%S";
/// As long as a snapshot is kept.
const TRASH_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);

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
        self.empty_old_trash();
        let time = Timestamp::now().strftime(TRASH_TIME);
        Trash(self.0.join(format!("trash/{time}-{:04x}", fastrand::u16(..))))
    }

    /// Deletes what has been in the trash for long. Only folders that we named there count.
    pub fn empty_old_trash(&self) {
        let trash = self.0.join("trash");
        let oldest_kept = TimeZone::UTC.to_datetime(Timestamp::now() - TRASH_LIFE);
        for entry in fs::read_dir(&trash).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let time = name.rsplit_once('-').map(|(time, _)| DateTime::strptime(TRASH_TIME, time));
            if matches!(time, Some(Ok(time)) if time < oldest_kept) && !trash.is_symlink() {
                // What stays costs only space, and is tried again next time.
                fs::remove_dir_all(entry.path()).ok();
            }
        }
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
