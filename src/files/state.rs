//! The folder of an agent's journals, snapshots, logs and caches: its `.gitagent/`, unless the user
//! names another.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::os::DirBuilderExt;

/// How the name of a folder in the trash starts, in UTC.
const TRASH_TIME: &str = "%Y%m%d-%H%M%S";
/// As long as a snapshot is kept.
const TRASH_LIFE: Duration = Duration::from_hours(30 * 24);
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

    /// Makes the folder if need be. It ignores itself, so the user's `.gitignore` is left alone.
    pub fn ensure(&self) -> io::Result<&Self> {
        fs::create_dir_all(&self.0)?;
        super::create(&self.0.join(".gitignore"), b"*\n")?;
        Ok(self)
    }

    /// Whether the folder is in use for something else. Hidden files do not count, since another
    /// session may be creating ours.
    pub fn has_files_of_others(&self) -> bool {
        let is_visible =
            |entry: fs::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        !self.0.ends_with(Self::NAME)
            && fs::read_dir(&self.0).is_ok_and(|all| all.flatten().any(is_visible))
            && !fs::read(self.0.join(".gitignore")).is_ok_and(|rules| rules == b"*\n")
    }

    /// A path inside, for a message.
    pub fn show(&self, name: &str) -> String {
        let folder = if self.0.ends_with(Self::NAME) { Self::NAME.as_ref() } else { self.path() };
        format!("{}/{name}", folder.display())
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// A new folder under `trash/`, which is made when something is put in it.
    pub fn trash(&self) -> Trash {
        self.empty_old_trash(None);
        let time = Timestamp::now().strftime(TRASH_TIME);
        Trash(self.0.join(format!("trash/{time}-{:04x}", fastrand::u16(..))))
    }

    /// Deletes what has been in the trash for long. Only folders that we named there count.
    /// `other_use` is a further time at which the state is known to have been used.
    pub fn empty_old_trash(&self, other_use: Option<SystemTime>) {
        let trash = self.0.join("trash");
        let dated = fs::read_dir(&trash).into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let time = DateTime::strptime(TRASH_TIME, name.rsplit_once('-')?.0).ok()?;
            Some((SystemTime::try_from(TimeZone::UTC.to_timestamp(time).ok()?).ok()?, entry.path()))
        });
        let dated: Vec<_> = dated.filter(|_| !trash.is_symlink()).collect();
        let used = Self::last_sure_use(dated.iter().map(|(time, _)| *time).chain(other_use));
        for (time, folder) in dated {
            if used.is_some_and(|used| used.duration_since(time).is_ok_and(|age| age > TRASH_LIFE))
            {
                // What stays costs only space, and is tried again next time.
                fs::remove_dir_all(folder).ok();
            }
        }
    }

    /// The time from which ages are measured: the last of these uses that is at least a day ago.
    /// A clock that jumps ahead makes nothing older until it has been believed for a day.
    pub fn last_sure_use(uses: impl Iterator<Item = SystemTime>) -> Option<SystemTime> {
        uses.filter(|time| time.elapsed().is_ok_and(|age| age >= DAY)).max()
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
        match fs::rename(path, &place) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                move_across(path, &place)
            }
            renamed => renamed,
        }
    }
}

/// The state may be on another disk than the workspace.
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
