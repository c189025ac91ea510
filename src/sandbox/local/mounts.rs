//! Adds mounts to a jail that is running, so that its processes and its `/tmp` survive when a file
//! has to be hidden or protected again.

use std::collections::HashSet;
use std::ffi::{CString, OsString, c_ulong};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::null;

use nix::errno::Errno;
use nix::libc;

/// `struct mount_attr` with `MOUNT_ATTR_RDONLY` set, from mount_setattr(2).
const READ_ONLY: [u64; 4] = [1, 0, 0, 0];
const AT_RECURSIVE: c_ulong = 0x8000;

/// A bind mount, with the paths as the jail sees them.
pub(super) struct Mount {
    source: CString,
    target: CString,
    makes_read_only: bool,
}

impl Mount {
    pub fn new(source: &Path, target: &Path, makes_read_only: bool) -> io::Result<Self> {
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
        Ok(Self { source: text(source)?, target: text(target)?, makes_read_only })
    }

    /// Makes system calls only, so it may run between fork and exec. A read-only one needs Linux 5.12.
    pub fn apply(&self) -> io::Result<()> {
        let (source, target) = (self.source.as_ptr(), self.target.as_ptr());
        let (flags, attributes) = (libc::MS_BIND | libc::MS_REC, READ_ONLY);
        // SAFETY: both strings and the attributes outlive the calls, and the size is theirs.
        unsafe {
            Errno::result(libc::mount(source, target, null(), flags, null()))?;
            if self.makes_read_only {
                let (attributes, size) = (attributes.as_ptr(), size_of_val(&attributes));
                let (call, here) = (libc::SYS_mount_setattr, libc::AT_FDCWD);
                Errno::result(libc::syscall(call, here, target, AT_RECURSIVE, attributes, size))?;
            }
        }
        Ok(())
    }
}

/// The mounts of a process, as proc_pid_mountinfo(5) lists them.
pub(super) struct MountTable(Vec<u8>);

impl MountTable {
    pub fn of(pid: u32) -> io::Result<Self> {
        std::fs::read(format!("/proc/{pid}/mountinfo")).map(Self)
    }

    /// Each line, with the place that it mounts on.
    fn entries(&self) -> impl Iterator<Item = (&[u8], PathBuf)> {
        let lines = self.0.split(|byte| *byte == b'\n');
        lines.filter_map(|line| Some((line, unescape(line.split(|byte| *byte == b' ').nth(4)?))))
    }

    pub fn targets(&self) -> HashSet<PathBuf> {
        self.entries().map(|(_, target)| target).collect()
    }

    /// Whether the mounts of `earlier` are unchanged, apart from those inside `folder`.
    pub fn keeps(&self, earlier: &Self, folder: &Path) -> bool {
        let lines: HashSet<_> = self.entries().map(|(line, _)| line).collect();
        let is_inside = |target: &Path| target.parent().is_some_and(|it| it.starts_with(folder));
        earlier.entries().all(|(line, target)| is_inside(&target) || lines.contains(line))
    }
}

/// The kernel writes a space, a tab, a newline or a backslash as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |code, digit| (code << 3) | (digit & 7)));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}
