use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::{MetadataExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Without the `\\?\` prefix, which git and most other programs refuse.
pub use dunce::canonicalize;
use tempfile::Builder;
use windows_sys::Win32::Foundation as win;

/// A virus scanner or an indexer may briefly hold a new file open, so renames are retried.
const RENAME_ATTEMPTS: u32 = 20;
const RENAME_PAUSE: Duration = Duration::from_millis(50);

/// A no-op: on Windows a new file inherits its folder's access rules and has no mode.
pub trait OpenOptionsExt {
    fn mode(&mut self, _mode: u32) -> &mut Self {
        self
    }
}

impl OpenOptionsExt for OpenOptions {}

pub trait DirBuilderExt {
    fn mode(&mut self, _mode: u32) -> &mut Self {
        self
    }
}

impl DirBuilderExt for DirBuilder {}

/// Unlike their Unix counterparts, these move the file position.
pub trait FileExt {
    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        at(self, offset)?.read_exact(bytes)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        at(self, offset)?.write_all(bytes)
    }
}

fn at(mut file: &File, offset: u64) -> io::Result<&File> {
    file.seek(SeekFrom::Start(offset)).map(|_| file)
}

/// Defines `Errno` from each error's name, Windows code and description.
macro_rules! errnos {
    ($($name:ident $code:ident $words:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Errno { $($name = win::$code,)* }

        impl Errno {
            const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn desc(self) -> &'static str {
                match self { $(Self::$name => $words,)* }
            }
        }
    };
}

errnos! {
    ENOENT ERROR_FILE_NOT_FOUND "No such file or directory",
    EISDIR ERROR_DIRECTORY_NOT_SUPPORTED "Is a directory",
    ENOTDIR ERROR_DIRECTORY "Not a directory",
    EACCES ERROR_ACCESS_DENIED "Permission denied",
    EPERM ERROR_PRIVILEGE_NOT_HELD "Operation not permitted",
    EROFS ERROR_WRITE_PROTECT "Read-only file system",
    EEXIST ERROR_FILE_EXISTS "File exists",
    ENOSPC ERROR_DISK_FULL "No space left on device",
    ENAMETOOLONG ERROR_FILENAME_EXCED_RANGE "File name too long",
    EBUSY ERROR_SHARING_VIOLATION "Device or resource busy",
    EFBIG ERROR_FILE_TOO_LARGE "File too large",
    ETIMEDOUT ERROR_TIMEOUT "Connection timed out",
    ELOOP ERROR_CANT_RESOLVE_FILENAME "Too many symbolic links encountered",
}

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        Self::from_raw_os_error(errno as i32)
    }
}

pub fn errno(error: &io::Error) -> Option<Errno> {
    Errno::ALL.iter().copied().find(|errno| error.raw_os_error() == Some(*errno as i32))
}

/// Unlike `MoveFileEx` alone, the standard library's replaces a file that is open.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    for _ in 1..RENAME_ATTEMPTS {
        match fs::rename(&from, &to) {
            Err(error) if matches!(errno(&error), Some(Errno::EACCES | Errno::EBUSY)) => {
                std::thread::sleep(RENAME_PAUSE);
            }
            done => return done,
        }
    }
    fs::rename(from, to)
}

/// Without the privilege to create symlinks, it writes the target into a plain file, as git does.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let (target, link) = (target.as_ref(), link.as_ref());
    let is_folder = link.with_file_name(target).is_dir();
    match if is_folder { symlink_dir(target, link) } else { symlink_file(target, link) } {
        Err(error) if errno(&error) == Some(Errno::EPERM) => {
            File::create_new(link)?.write_all(&to_git(target))
        }
        made => made,
    }
}

pub fn from_git(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).replace('/', "\\").into()
}

pub fn to_git(path: &Path) -> Vec<u8> {
    super::slashed(path).into()
}

pub fn opened_path(_file: &File) -> Option<PathBuf> {
    None
}

pub fn mode(about: &Metadata) -> u32 {
    if about.permissions().readonly() { 0o444 } else { 0o644 }
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let (mut permissions, is_read_only) = (file.metadata()?.permissions(), mode & 0o200 == 0);
    // Unlike Unix, Windows refuses even this much through a handle that was opened for reading.
    if permissions.readonly() == is_read_only {
        return Ok(());
    }
    permissions.set_readonly(is_read_only);
    file.set_permissions(permissions)
}

/// A no-op, since each Windows user has a private temporary folder.
pub fn for_owner_only<'b, 'p, 's>(folder: &'b mut Builder<'p, 's>) -> &'b mut Builder<'p, 's> {
    folder
}

pub fn keep_owner(_file: &File, _old: &Metadata) {}

pub fn keep_attributes(_file: &File, _old: &File) {}

pub fn has_hard_links(path: &Path) -> bool {
    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle,
    };
    let Ok(file) = File::open(path) else { return false };
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open for as long as `file` lives, and `about` is ours to fill.
    let is_known = unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut about) } != 0;
    is_known && about.nNumberOfLinks > 1
}

/// A program can put back the only times that [`stamp`] has here.
pub const STAMP_SHOWS_EVERY_CHANGE: bool = false;

pub fn stamp_shows_new_entries(_: &Path) -> bool {
    false
}

pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn populate(_: &memmap2::MmapMut, _start: usize, _bytes: usize) {}

pub fn stamp(about: &Metadata) -> (u64, u64, i64, i64) {
    (about.creation_time(), about.len(), about.last_write_time().cast_signed(), 0)
}

/// Windows gives only the time of the last write.
pub fn changed_at(about: &Metadata) -> std::time::SystemTime {
    about.modified().unwrap_or(std::time::UNIX_EPOCH)
}

pub fn exchange(_first: &Path, _second: &Path) -> bool {
    false
}

/// Windows cannot lock a folder. The lock file is in the temporary folder, out of the user's way.
pub fn folder_lock(folder: &Path) -> io::Result<File> {
    let name = canonicalize(folder)?.to_string_lossy().into_owned();
    let locks = std::env::temp_dir().join("gitagent-locks");
    fs::create_dir_all(&locks)?;
    crate::files::open_lock(&locks.join(format!("{:08x}", crc32fast::hash(name.as_bytes()))))
}

/// A Windows lock blocks reads of the bytes that it covers, so these lock one byte far past the
/// end.
pub mod advisory {
    use std::fs::TryLockError;

    use windows_sys::Win32::Storage::FileSystem::{
        LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
    };
    use windows_sys::Win32::System::IO::OVERLAPPED;

    use super::{AsRawHandle, File, io, win};

    /// The upper 32 bits of the locked byte's offset.
    const FAR: u32 = 1 << 30;

    pub fn lock(file: &File) -> io::Result<()> {
        acquire(file, LOCKFILE_EXCLUSIVE_LOCK)
    }

    pub fn try_lock(file: &File) -> Result<(), TryLockError> {
        attempt(file, LOCKFILE_EXCLUSIVE_LOCK)
    }

    pub fn try_lock_shared(file: &File) -> Result<(), TryLockError> {
        attempt(file, 0)
    }

    pub fn unlock(file: &File) -> io::Result<()> {
        // SAFETY: the handle is open for as long as `file` is borrowed.
        checked(unsafe { UnlockFile(file.as_raw_handle(), 0, FAR, 1, 0) })
    }

    fn attempt(file: &File, flags: u32) -> Result<(), TryLockError> {
        acquire(file, flags | LOCKFILE_FAIL_IMMEDIATELY).map_err(|error| {
            let is_held = error.raw_os_error() == Some(win::ERROR_LOCK_VIOLATION.cast_signed());
            if is_held { TryLockError::WouldBlock } else { TryLockError::Error(error) }
        })
    }

    fn acquire(file: &File, flags: u32) -> io::Result<()> {
        let mut place = OVERLAPPED::default();
        place.Anonymous.Anonymous.OffsetHigh = FAR;
        // SAFETY: the handle is open and synchronous, so `place` is not used after the call.
        checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) })
    }

    fn checked(succeeded: i32) -> io::Result<()> {
        if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// Tries a write, since that is the only reliable test for access lists and read-only volumes.
pub fn is_writable(folder: &Path) -> bool {
    tempfile::tempfile_in(folder).is_ok()
}

#[allow(clippy::permissions_set_readonly_false, reason = "Windows has only this one flag")]
pub fn allow_writing(path: &Path) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(false);
    fs::set_permissions(path, permissions)
}

/// The temporary folder is each user's own here.
pub fn ensure_private_folder(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)
}
