//! Waits for and reaps a child without relying on SIGCHLD. Node takes over that signal when the
//! host first spawns a process, and tokio never receives it again.

use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout};
use tokio::runtime::Handle;

const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(500);

/// Dropping it does not kill the process.
pub(super) struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    /// Taken only on drop.
    process: Option<tokio::process::Child>,
}

impl Child {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut process = tokio::process::Command::from(command).spawn()?;
        Ok(Self {
            stdin: process.stdin.take(),
            stdout: process.stdout.take(),
            process: Some(process),
        })
    }

    pub fn id(&self) -> Option<u32> {
        self.process.as_ref()?.id()
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut()?.try_wait().ok()?
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        wait(self.process.as_mut().ok_or(io::ErrorKind::NotFound)?).await
    }

    /// It fails only for a process that has ended.
    pub fn kill(&mut self) {
        self.process.as_mut().and_then(|process| process.start_kill().ok());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.status().is_none()
            && let Some(mut process) = self.process.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move { wait(&mut process).await });
        }
    }
}

/// On Linux a pidfd wakes the task. Elsewhere the exit may only be noticed by polling.
async fn wait(process: &mut tokio::process::Child) -> io::Result<ExitStatus> {
    let mut interval = FIRST_POLL;
    loop {
        match tokio::time::timeout(interval, process.wait()).await {
            Ok(status) => return status,
            Err(_) => interval = (interval * 2).min(SLOWEST_POLL),
        }
    }
}
