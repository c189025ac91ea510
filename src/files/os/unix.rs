use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions, TryLockError};
pub use std::fs::{canonicalize, rename};
use std::io;
use std::os::unix::ffi::OsStrExt;
pub use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, symlink};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use memmap2::MmapMut;
pub use nix::errno::Errno;
use rustix::fs::{CWD, RenameFlags, XattrFlags, fgetxattr, flistxattr, fsetxattr, renameat_with};
use tempfile::Builder;

pub fn errno(error: &io::Error) -> Option<Errno> {
    error.raw_os_error().map(Errno::from_raw)
}

/// Converts a file name or a symlink's target from the bytes that git stores.
pub fn from_git(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub fn to_git(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().into()
}

/// The real path of an open file.
#[cfg(target_os = "macos")]
pub fn opened_path(file: &File) -> Option<PathBuf> {
    Some(OsStr::from_bytes(rustix::fs::getpath(file).ok()?.as_bytes()).into())
}

/// The real path of an open file, where there is a `/proc` like Linux's.
#[cfg(not(target_os = "macos"))]
pub fn opened_path(file: &File) -> Option<PathBuf> {
    use std::os::fd::AsRawFd;
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}

pub fn mode(about: &Metadata) -> u32 {
    about.mode()
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

pub fn for_owner_only<'b, 'p, 's>(folder: &'b mut Builder<'p, 's>) -> &'b mut Builder<'p, 's> {
    folder.permissions(Permissions::from_mode(0o700))
}

/// Best effort: only root may change a file's owner, and the write is valid without it.
pub fn keep_owner(file: &File, old: &Metadata) {
    fchown(file, Some(old.uid()), Some(old.gid())).ok();
}

/// Copies extended attributes, which on Linux include ACLs. Those that need privileges are skipped.
pub fn keep_attributes(file: &File, old: &File) {
    // Linux's limit, both for the list of names and for a value.
    const MAX_BYTES: usize = 64 << 10;
    let mut names = vec![0_u8; MAX_BYTES];
    let length = flistxattr(old, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0_u8; MAX_BYTES];
        if let Ok(length) = fgetxattr(old, name, &mut value[..]) {
            fsetxattr(file, name, &value[..length], XattrFlags::empty()).ok();
        }
    }
}

/// Whether the file has more names than one.
pub fn has_hard_links(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.nlink() > 1)
}

/// When the file's content, name or permissions last changed.
pub fn changed_at(about: &Metadata) -> SystemTime {
    let seconds = about.ctime().try_into().unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, about.ctime_nsec().try_into().unwrap_or(0))
}

pub const STAMP_SHOWS_EVERY_CHANGE: bool = true;

/// A value that changes whenever the file is written or replaced.
pub fn stamp(about: &Metadata) -> (u64, u64, i64, i64) {
    (about.ino(), about.len(), about.ctime(), about.ctime_nsec())
}

/// Whether a folder's stamp is known to change with its entries. On some file systems, such as those
/// that show a storage bucket, it does not.
pub fn stamp_shows_new_entries(folder: &Path) -> bool {
    let Ok(about) = nix::sys::statfs::statfs(folder) else { return false };
    #[cfg(not(target_os = "linux"))]
    return matches!(about.filesystem_type_name(), "apfs" | "zfs");
    // The numbers of ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and overlayfs.
    #[cfg(target_os = "linux")]
    [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0x0102_1994, 0x794c_7630]
        .contains(&about.filesystem_type().0)
}

/// Opens a file for reading, and returns at once even if it is a pipe.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    let flags = nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY;
    File::options().read(true).custom_flags(flags).open(path)
}

/// Has the system provide a range of `buffer` at once, which costs less than a fault for each page.
#[cfg(target_os = "linux")]
pub fn populate(buffer: &MmapMut, start: usize, bytes: usize) {
    // Before Linux 5.14 this fails, and the pages come as they are written.
    buffer.advise_range(memmap2::Advice::PopulateWrite, start, bytes).ok();
}

#[cfg(not(target_os = "linux"))]
pub fn populate(_: &MmapMut, _start: usize, _bytes: usize) {}

/// Swaps two paths atomically. Returns false if the file system cannot.
pub fn exchange(first: &Path, second: &Path) -> bool {
    renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok()
}

/// Opens the file that stands for a folder's lock. It is not locked yet.
pub fn folder_lock(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Advisory locks: they block other lockers, but not plain readers.
pub mod advisory {
    use super::{File, TryLockError, io};

    pub fn lock(file: &File) -> io::Result<()> {
        file.lock()
    }

    pub fn try_lock(file: &File) -> Result<(), TryLockError> {
        file.try_lock()
    }

    pub fn try_lock_shared(file: &File) -> Result<(), TryLockError> {
        file.try_lock_shared()
    }

    pub fn unlock(file: &File) -> io::Result<()> {
        file.unlock()
    }
}

pub fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

pub fn allow_writing(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(path.metadata()?.mode() | 0o200))
}

/// Creates a folder for this user alone, in a place where others could have made it first.
pub fn ensure_private_folder(dir: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let about = dir.symlink_metadata()?;
    if about.is_dir() && about.uid() == nix::unistd::geteuid().as_raw() {
        return Ok(());
    }
    Err(io::Error::other(format!("{} belongs to another user", dir.display())))
}
