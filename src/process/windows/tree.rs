//! Kills everything that a session's commands started.
//!
//! Each command runs in a job object, which its children cannot leave. Windows kills a job's
//! processes when its handle closes, so they also die with the host, however that dies.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenProcess, OpenThread, PROCESS_SET_QUOTA,
    PROCESS_TERMINATE, ResumeThread, THREAD_SUSPEND_RESUME,
};

use crate::process::child::Child;

/// One session's processes. Clones share them.
#[derive(Clone, Default)]
pub struct Children(Arc<Mutex<Vec<Arc<Job>>>>);

/// One command's processes, killed on drop.
pub(in crate::process) struct Tree(Option<Arc<Job>>);

struct Job(OwnedHandle);

impl Children {
    pub(in crate::process) fn spawn(&self, mut command: Command) -> io::Result<(Child, Tree)> {
        let job = Arc::new(Job::new()?);
        // It must start nothing before it is in the job. With a console of its own, a password
        // prompt cannot take over the user's.
        command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW);
        let mut child = Child::spawn(command)?;
        let id = child.id().ok_or(io::ErrorKind::NotFound)?;
        job.add(id).and_then(|()| resume(id)).inspect_err(|_| child.kill())?;
        let mut jobs = self.0.lock();
        jobs.retain(|job| job.has_processes());
        jobs.push(job.clone());
        Ok((child, Tree(Some(job))))
    }

    /// A no-op: Windows itself kills the children with the host, so there is no watchdog.
    pub fn mark_host_crash_in(&self, _file: &std::path::Path) {}

    pub fn has_spawned(&self) -> bool {
        !self.0.lock().is_empty()
    }

    pub fn kill_all(&self) {
        self.0.lock().drain(..).for_each(|job| job.kill());
    }
}

impl Tree {
    /// Windows has no way to ask a process to end.
    pub fn terminate(&self) {
        self.0.iter().for_each(|job| job.kill());
    }

    /// Lets background processes live until the session ends.
    pub fn detach(mut self) {
        self.0 = None;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.terminate();
    }
}

impl Job {
    fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the handle that it gives is new.
        let job = Self(unsafe { own(CreateJobObjectW(std::ptr::null(), std::ptr::null())) }?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the pointer and the size are those of the structure that the class names.
        checked(unsafe {
            SetInformationJobObject(
                job.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })?;
        Ok(job)
    }

    fn add(&self, process: u32) -> io::Result<()> {
        // SAFETY: it takes no pointer, and the handle that it gives is new.
        let process =
            unsafe { own(OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, 0, process)) }?;
        // SAFETY: both handles are open.
        checked(unsafe {
            AssignProcessToJobObject(self.0.as_raw_handle(), process.as_raw_handle())
        })
    }

    fn has_processes(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the pointer and the size are those of the structure that the class names.
        let is_known = checked(unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut counts).cast(),
                size_of_val(&counts) as u32,
                std::ptr::null_mut(),
            )
        });
        is_known.is_err() || counts.ActiveProcesses > 0
    }

    /// If this fails, closing the handle still kills them.
    fn kill(&self) {
        // SAFETY: the handle is open for as long as `self` lives.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

/// The standard library keeps the handle of a child's thread to itself, so it is looked up.
fn resume(process: u32) -> io::Result<()> {
    // SAFETY: it takes no pointer, and the handle that it gives is new.
    let threads = unsafe { own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) }?;
    let mut entry =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: the snapshot is open, and `entry` states its own size.
    checked(unsafe { Thread32First(threads.as_raw_handle(), &mut entry) })?;
    while entry.th32OwnerProcessID != process {
        // SAFETY: as above.
        checked(unsafe { Thread32Next(threads.as_raw_handle(), &mut entry) })?;
    }
    // SAFETY: it takes no pointer, and the handle that it gives is new.
    let thread = unsafe { own(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID)) }?;
    // SAFETY: the handle is open, and has the right to resume.
    checked((unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX).into())
}

/// # Safety
/// `handle` is what a call has just returned: a failure, or a handle that nothing else owns.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    checked((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is no failure, so the caller has promised the rest.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
