//! Finds and kills everything that a session's commands started.
//!
//! Each command leads its own process group. A process that leaves the group, as under `setsid`,
//! still inherits a marker variable, by which Linux lets us find it.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::env::Env;
use crate::process::child::Child;

/// A process may fork between being listed and being killed.
const MAX_SWEEPS: usize = 8;

/// One session's processes. Clones share them.
#[derive(Clone, Default)]
pub struct Children(Arc<Mutex<Option<Registry>>>);

/// Made with the first child.
struct Registry {
    marker: String,
    spawned: u64,
    groups: Vec<Pid>,
    watchdog: Child,
    /// Dropped after the watchdog is killed, since the end of its input sets it off.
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
        let registry = match &mut *slot {
            Some(registry) => registry,
            empty => empty.insert(Registry::start()?),
        };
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

    pub fn has_spawned(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn kill_all(&self) {
        self.0.lock().take();
    }
}

impl Registry {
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
        // Without the watchdog, children still die on every path but the host's sudden death.
        self.watchdog_input.write_all(format!("{line}\n").as_bytes()).ok();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        kill_tree(&self.groups, &format!("{}=", self.marker));
        self.watchdog.kill();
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
    pub fn leave_to_session(mut self) {
        self.group = None;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            kill_tree(&[group], &self.mark);
        }
        if let Some(registry) = &mut *self.children.0.lock() {
            registry.groups.retain(|group| Some(*group) != self.group);
            registry.publish();
        }
    }
}

/// A kill fails only for a process that is already gone or that we may not touch.
fn kill_tree(groups: &[Pid], mark: &str) {
    for group in groups {
        killpg(*group, Signal::SIGKILL).ok();
    }
    for _ in 0..MAX_SWEEPS {
        if marked(mark).filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
            break;
        }
    }
}

fn marked(mark: &str) -> impl Iterator<Item = Pid> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let variables = std::fs::read(entry.path().join("environ")).ok()?;
        memchr::memmem::find(&variables, mark.as_bytes()).map(|_| Pid::from_raw(pid))
    })
}
