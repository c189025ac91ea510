//! Stops tools from creating a protected file that does not exist yet. A mount point must exist, so
//! an empty folder, which git ignores, acts as a placeholder while a sandbox runs.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::links::ResolvedPath;
use crate::files::{entries, name_of};

/// The sticky bit tells a placeholder from the user's own empty folder, also after a crash.
const PLACEHOLDER_MODE: u32 = 0o1700;

pub(super) struct Reservations {
    dir: PathBuf,
    /// A shared lock on the folder. Removing a placeholder would also unprotect its name in every
    /// other running sandbox.
    lock: Option<File>,
    held: Vec<PathBuf>,
    /// Paths whose placeholder is an empty file, since git fails if a settings file is a folder.
    files: Vec<PathBuf>,
    /// The existing spellings of names that the agent's loader matches case-insensitively.
    spellings: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl Reservations {
    pub fn new(dir: &Path, files: &[PathBuf]) -> io::Result<Self> {
        let lock = File::open(dir)?;
        lock.lock_shared()?;
        let files = files.iter().map(|path| ResolvedPath::to(path).end).collect();
        let (held, spellings, warnings) = Default::default();
        Ok(Self { dir: dir.to_owned(), lock: Some(lock), held, files, spellings, warnings })
    }

    /// Returns the existing case variants of `name`, or `name` itself if there are none. Variants
    /// that appear later are renamed.
    pub fn spellings_of(&mut self, name: &str) -> Vec<PathBuf> {
        let exact = self.dir.join(name);
        let mut found: Vec<_> =
            entries(&self.dir).filter(|path| name_of(path).eq_ignore_ascii_case(name)).collect();
        if found.is_empty() || is_placeholder(&exact) {
            found = vec![exact];
        }
        self.spellings.extend(found.clone());
        found
    }

    /// Creates a placeholder at `path` if nothing is there. Its folder must exist.
    pub fn reserve(&mut self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_err() {
            let is_file = self.files.iter().any(|file| file == path);
            match if is_file { File::create_new(path).map(drop) } else { fs::create_dir(path) } {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
                Ok(()) => fs::set_permissions(path, fs::Permissions::from_mode(PLACEHOLDER_MODE))?,
            }
        }
        self.held.push(path.to_owned());
        Ok(())
    }

    /// Renames new case variants of protected names. No mount can prevent `HOOKS/` beside `hooks/`.
    pub fn rename_case_variants(&mut self) {
        for path in entries(&self.dir).filter(|path| !self.spellings.contains(path)) {
            let name = name_of(&path);
            if !self.spellings.iter().any(|known| name_of(known).eq_ignore_ascii_case(&name)) {
                continue;
            }
            let aside = format!("{name}.refused-{:08x}", fastrand::u32(..));
            self.warnings.push(match fs::rename(&path, self.dir.join(&aside)) {
                Ok(()) => format!("The sandbox may not create {name}, so it is now named {aside}"),
                Err(error) => format!("The sandbox created {name}; remove it yourself ({error})"),
            });
        }
    }

    /// The last sandbox to leave the folder removes the placeholders. Returns warnings.
    pub fn release(&mut self) -> Vec<String> {
        let Some(lock) = self.lock.take() else { return Vec::new() };
        self.rename_case_variants();
        if lock.unlock().is_ok() && lock.try_lock().is_ok() {
            let candidates = entries(&self.dir).chain(self.held.drain(..));
            for path in candidates.filter(|path| is_placeholder(path)) {
                // A leftover is harmless, and the next sandbox retries.
                fs::remove_dir(&path).or_else(|_| fs::remove_file(&path)).ok();
            }
        }
        std::mem::take(&mut self.warnings)
    }
}

impl Drop for Reservations {
    fn drop(&mut self) {
        self.release();
    }
}

pub(super) fn is_placeholder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| {
        found.mode() & 0o1777 == PLACEHOLDER_MODE
            && if found.is_dir() { entries(path).next().is_none() } else { found.len() == 0 }
    })
}
