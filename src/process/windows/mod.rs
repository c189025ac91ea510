//! Processes on Windows. `unix/` has the same names.

mod tree;

use std::io;
pub(super) use std::os::windows::io::OwnedHandle as OwnedPipe;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

pub use tree::Children;
pub(super) use tree::Tree;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::lookup::{Arguments, look_up};
use crate::env::Env;

pub fn program(argv: &[impl AsRef<str>], cwd: &Path, env: &Env) -> io::Result<Command> {
    let argv: Vec<_> = argv.iter().map(AsRef::as_ref).collect();
    let (file, arguments) = look_up(&argv, cwd, env)?;
    let mut command = super::command(file, cwd, env);
    match arguments {
        // The standard library quotes these, for a `.cmd` file too.
        Arguments::Plain(words) => command.args(words),
        Arguments::Quoted(line) => command.raw_arg(line),
    };
    Ok(command)
}

/// Ctrl+C reaches every process on a console, so the command gets its own hidden one.
pub fn shield_from_signals(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

pub(super) fn signal(_: ExitStatus) -> Option<String> {
    None
}
