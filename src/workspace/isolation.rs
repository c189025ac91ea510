//! What a sandbox gives a workspace. Running a program is its one power, and reading and writing
//! are built on that, so every tool meets the same bounds.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;

use crate::process::{Children, Finished, Streams};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
}

#[async_trait]
pub trait Isolation: Send + Sync {
    /// The working folder, as programs inside see it.
    fn working_dir(&self) -> &Path;

    /// What `~` means inside.
    fn home(&self) -> &Path;

    fn is_remote(&self) -> bool;

    fn allows_network(&self) -> bool;

    /// Judges an absolute path of the host, behind any links. The error is the rule that it breaks.
    fn check(&self, path: &Path, intent: Intent) -> Result<(), String>;

    /// Dropping the future stops the program.
    async fn run(
        &self,
        script: Script<'_>,
        streams: Streams,
        children: &Children,
    ) -> io::Result<Finished>;

    /// A command that runs inside, for a program that stays and is talked to.
    async fn command(&self, _argv: &[String], _cwd: &Path) -> io::Result<Command> {
        Err(io::Error::other("this sandbox cannot keep a program running"))
    }

    /// Gives warnings. Nothing runs afterwards.
    async fn close(&self) -> Result<Vec<String>, String>;
}

pub struct Script<'a> {
    /// The program and its arguments. No shell reads them.
    pub argv: &'a [String],
    pub cwd: &'a Path,
    pub input: Vec<u8>,
    pub timeout: Duration,
    /// How many bytes are kept from each end of each stream.
    pub keep: usize,
}
