//! The folder of an agent's journals, snapshots, logs and caches: its `.gitagent/`, unless the user
//! names another.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{entries, name_of};

/// The UTC time at the start of a trash folder's name.
const TRASH_TIME: &str = "%Y%m%d-%H%M%S";
/// The same as the retention of snapshots.
const TRASH_RETENTION: Duration = Duration::from_hours(30 * 24);
const DAY: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub const NAME: &str = ".gitagent";

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn inside(agent_dir: &Path) -> Self {
        Self(agent_dir.join(Self::NAME))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates the folder if needed. It has its own `.gitignore`, so the user's is left alone.
    pub fn ensure(&self) -> io::Result<&Self> {
        fs::create_dir_all(&self.0)?;
        super::create(&self.0.join(".gitignore"), b"*\n")?;
        Ok(self)
    }

    /// Creates the folder `name` inside it if needed, and returns its path.
    pub fn ensure_folder(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.ensure()?.join(name);
        fs::create_dir_all(&folder).map(|()| folder)
    }

    /// Whether the folder is in use for something else. Hidden files do not count, since another
    /// session may be creating ours.
    pub fn has_files_of_others(&self) -> bool {
        !self.0.ends_with(Self::NAME)
            && entries(&self.0).any(|path| !name_of(&path).starts_with('.'))
            && !fs::read(self.0.join(".gitignore")).is_ok_and(|rules| rules == b"*\n")
    }

    /// Formats a path inside the folder for a message.
    pub fn show(&self, name: &str) -> String {
        let folder = if self.0.ends_with(Self::NAME) { Self::NAME.as_ref() } else { self.path() };
        format!("{}/{name}", folder.display())
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// A new folder under `trash/`. It is created on first use.
    pub fn trash(&self) -> Trash {
        self.empty_old_trash(None);
        let time = Timestamp::now().strftime(TRASH_TIME);
        Trash(self.0.join(format!("trash/{time}-{:04x}", fastrand::u16(..))))
    }

    /// Deletes expired folders from the trash. Folders that Gitagent did not name are left alone.
    /// `other_use` is another time at which the state is known to have been used.
    pub fn empty_old_trash(&self, other_use: Option<SystemTime>) {
        let trash = self.0.join("trash");
        let dated = entries(&trash).filter_map(|folder| {
            let time = DateTime::strptime(TRASH_TIME, name_of(&folder).rsplit_once('-')?.0).ok()?;
            Some((SystemTime::try_from(TimeZone::UTC.to_timestamp(time).ok()?).ok()?, folder))
        });
        let dated: Vec<_> = dated.filter(|_| !trash.is_symlink()).collect();
        let uses = dated.iter().map(|(time, _)| *time).chain(other_use);
        let Some(used) = Self::age_reference_time(uses) else { return };
        for (time, folder) in dated {
            if used.duration_since(time).is_ok_and(|age| age > TRASH_RETENTION) {
                // A failure only wastes space, and is retried next time.
                fs::remove_dir_all(folder).ok();
            }
        }
    }

    /// The time to measure ages from: the latest of `uses` that is at least a day old. Using this
    /// instead of the current time means that a clock which jumps ahead expires nothing for a day.
    pub fn age_reference_time(uses: impl Iterator<Item = SystemTime>) -> Option<SystemTime> {
        uses.filter(|time| time.elapsed().is_ok_and(|age| age >= DAY)).max()
    }
}

pub struct Trash(PathBuf);

impl Trash {
    /// Moves a file or folder into the trash as `name`. Only the owner can read the trash.
    pub fn take(&self, path: &Path, name: &Path) -> io::Result<()> {
        let place = self.0.join(name);
        super::create_private_folder(place.parent().unwrap_or(&self.0))?;
        match fs::rename(path, &place) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                move_across(path, &place)
            }
            renamed => renamed,
        }
    }
}

/// Moves by copying, for when the state is on a different disk from the workspace.
fn move_across(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() {
        super::os::symlink(fs::read_link(from)?, to)?;
    } else if from.is_dir() {
        return super::copy_tree(from, to).and_then(|()| fs::remove_dir_all(from));
    } else {
        fs::copy(from, to)?;
    }
    fs::remove_file(from)
}
