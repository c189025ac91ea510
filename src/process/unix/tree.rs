//! Finds and kills everything that a session's commands started.
//!
//! Each command leads its own process group, and has a marker variable by which `strays` finds what
//! leaves that group.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::strays;
use crate::env::Env;
use crate::process::child::Child;

/// One session's processes. Clones share them.
#[derive(Clone, Default)]
pub struct Children(Arc<Mutex<Option<Registry>>>);

/// Made with the first child.
struct Registry {
    marker: String,
    spawned: u64,
    groups: Vec<Pid>,
    watchdog: Child,
    /// Dropped after the watchdog is killed, since EOF on its input triggers it.
    watchdog_input: PipeWriter,
}

/// One command's processes, killed on drop.
pub(in crate::process) struct Tree {
    children: Children,
    group: Option<Pid>,
    mark: String,
}

impl Children {
    pub(in crate::process) fn spawn(&self, mut command: Command) -> io::Result<(Child, Tree)> {
        let mut slot = self.0.lock();
        let registry = Registry::started(&mut slot)?;
        registry.spawned += 1;
        command.env(&registry.marker, registry.spawned.to_string());
        // A new session has no terminal, so a password prompt fails instead of hanging.
        // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        let child = Child::spawn(command)?;
        let group = child.id().map(|id| Pid::from_raw(id.cast_signed()));
        registry.groups.extend(group);
        registry.publish();
        let mark = format!("{}={}\0", registry.marker, registry.spawned);
        Ok((child, Tree { children: self.clone(), group, mark }))
    }

    /// Asks the watchdog to append a line to `file`, if it still exists, when the host is killed.
    /// This is best effort.
    pub fn mark_host_crash_in(&self, file: &Path) {
        let mut slot = self.0.lock();
        if let Some(path) = file.to_str().filter(|it| it.starts_with('/') && !it.contains('\n'))
            && let Ok(registry) = Registry::started(&mut slot)
        {
            registry.watchdog_input.write_all(format!("{path}\n").as_bytes()).ok();
        }
    }

    pub fn has_spawned(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn kill_all(&self) {
        self.0.lock().take();
    }
}

impl Registry {
    fn started(slot: &mut Option<Self>) -> io::Result<&mut Self> {
        match slot {
            Some(registry) => Ok(registry),
            empty => Ok(empty.insert(Self::start()?)),
        }
    }

    fn start() -> io::Result<Self> {
        let marker = format!("GITAGENT_CHILD_{:016X}", uuid::Uuid::new_v4().as_u64_pair().1);
        let (reader, watchdog_input) = io::pipe()?;
        let mut command = crate::process::command("/bin/sh", Path::new("/"), &Env::default());
        command.args(["-c", include_str!("watchdog.sh"), "gitagent-watchdog", &marker]);
        command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let watchdog = Child::spawn(command)?;
        Ok(Self { marker, spawned: 0, groups: Vec::new(), watchdog, watchdog_input })
    }

    /// Forgets groups that have ended, whose ids may be given out again, and tells the watchdog.
    fn publish(&mut self) {
        self.groups.retain(|group| killpg(*group, None).is_ok());
        let line: String = self.groups.iter().map(|group| format!("-{group} ")).collect();
        // If the watchdog is gone, children are still killed in every case except a crash of the
        // host.
        self.watchdog_input.write_all(format!("{line}\n").as_bytes()).ok();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.groups.iter().for_each(kill_group);
        // If this process cannot finish the search, as when it is out of descriptors, the watchdog
        // takes it over: it has descriptors of its own.
        if strays::sweep_until_clear(&format!("{}=", self.marker)) {
            self.watchdog.kill();
        }
    }
}

impl Tree {
    /// Asks the command's process group to end.
    pub fn terminate(&self) {
        if let Some(group) = self.group {
            killpg(group, Signal::SIGTERM).ok();
        }
    }

    /// Lets background processes live until the session ends.
    pub fn detach(mut self) {
        self.group = None;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if let Some(group) = &self.group {
            kill_group(group);
            // This may be the engine's thread, which must not wait between sweeps.
            if !strays::sweep(&self.mark)
                && let Ok(runtime) = Handle::try_current()
            {
                let mark = std::mem::take(&mut self.mark);
                runtime.spawn_blocking(move || strays::sweep_until_clear(&mark));
            }
        }
        if let Some(registry) = &mut *self.children.0.lock() {
            registry.groups.retain(|group| Some(*group) != self.group);
            registry.publish();
        }
    }
}

/// It fails only for a group that is already gone or that we may not touch.
fn kill_group(group: &Pid) {
    killpg(*group, Signal::SIGKILL).ok();
}
