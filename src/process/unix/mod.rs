//! Processes on Linux and macOS. `windows/` has the same names.

mod strays;
mod tree;

use std::io;
pub(super) use std::os::fd::OwnedFd as OwnedPipe;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};

pub use tree::Children;
pub(super) use tree::Tree;

use crate::env::Env;

/// A program that an agent or a user names, with its arguments.
pub fn program(argv: &[impl AsRef<str>], cwd: &Path, env: &Env) -> io::Result<Command> {
    let mut words = argv.iter().map(AsRef::as_ref);
    let mut command = super::command(words.next().ok_or(io::ErrorKind::InvalidInput)?, cwd, env);
    command.args(words);
    Ok(command)
}

/// Keeps Ctrl+C, and a kill of our process group, from reaching the command.
pub fn shield_from_signals(command: &mut Command) {
    command.process_group(0);
}

/// The name of the signal that ended a process.
pub(super) fn signal(status: ExitStatus) -> Option<String> {
    let number = status.signal()?;
    let name = nix::sys::signal::Signal::try_from(number);
    Some(name.map_or_else(|_| format!("signal {number}"), |name| name.to_string()))
}
