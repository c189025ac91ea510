//! Starts a process inside another's namespaces, with no privilege there. `nsenter` cannot: it does
//! not pass through the outer of bubblewrap's two user namespaces, which owns the rest.

use std::ffi::{CString, c_ulong};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc;

use super::mounts::Mount;

/// `_IO(0xb7, 1)`, from ioctl_nsfs(2).
const NS_GET_USERNS: u16 = 0xb701;

/// A jail's namespaces, in the order in which they are joined.
pub(super) struct Namespaces(Arc<[OwnedFd]>);

impl Namespaces {
    pub fn of(pid: u32, shares_network: bool) -> io::Result<Self> {
        let open = |name: &str| File::open(format!("/proc/{pid}/ns/{name}")).map(OwnedFd::from);
        let mounts = open("mnt")?;
        // SAFETY: the request takes no argument, and gives a new descriptor that nothing else owns.
        let owner = unsafe {
            OwnedFd::from_raw_fd(Errno::result(libc::ioctl(
                mounts.as_raw_fd(),
                NS_GET_USERNS.into(),
            ))?)
        };
        let mut all = vec![owner, mounts, open("pid")?, open("ipc")?];
        if !shares_network {
            all.push(open("net")?);
        }
        all.push(open("user")?);
        Ok(Self(all.into()))
    }

    /// Has the command's process add these mounts. It joins only the outer user namespace and the
    /// mounts, so the jail's processes can neither see it nor use its privilege.
    pub fn mount_on_spawn(&self, command: &mut Command, mounts: Vec<Mount>) {
        let namespaces = self.0.clone();
        // SAFETY: the closure makes system calls only, on values that it owns, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                for namespace in &namespaces[..2] {
                    Errno::result(libc::setns(namespace.as_raw_fd(), 0))?;
                }
                mounts.iter().try_for_each(Mount::apply)
            });
        }
    }

    pub fn join_on_spawn(&self, command: &mut Command, cwd: &Path) -> io::Result<()> {
        let (namespaces, cwd) = (self.0.clone(), CString::new(cwd.as_os_str().as_bytes())?);
        let (off, on): (c_ulong, c_ulong) = (0, 1);
        // SAFETY: the closure makes system calls only, on values that it owns, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                for namespace in namespaces.iter() {
                    Errno::result(libc::setns(namespace.as_raw_fd(), 0))?;
                }
                // Joining grants every capability, and root would keep them across exec.
                let mut capability = off;
                while libc::prctl(libc::PR_CAPBSET_DROP, capability, off, off, off) == 0 {
                    capability += 1;
                }
                if Errno::last() != Errno::EINVAL {
                    return Err(io::Error::last_os_error());
                }
                Errno::result(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, off, off, off))?;
                Ok(Errno::result(libc::chdir(cwd.as_ptr())).map(drop)?)
            });
        }
        Ok(())
    }
}
