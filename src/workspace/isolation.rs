//! The interface that a sandbox implements. It only runs programs. Reading and writing are built on
//! that, so the same restrictions apply to every tool.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;

use crate::process::{Children, Finished, Streams};
use crate::protocol::Result;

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

    /// Checks access to an absolute host path, after resolving symlinks. The error names the rule
    /// that forbids it.
    fn check(&self, path: &Path, intent: Intent) -> Result<()>;

    /// Dropping the future stops the program.
    async fn run(
        &self,
        script: Script<'_>,
        streams: Streams,
        children: &Children,
    ) -> io::Result<Finished>;

    /// Builds a command that runs inside, for a long-running program such as an MCP server.
    async fn command(&self, _argv: &[String], _cwd: &Path) -> io::Result<Command> {
        Err(io::Error::other("this sandbox cannot keep a program running"))
    }

    /// Returns warnings. Nothing runs afterwards.
    async fn close(&self) -> Result<Vec<String>>;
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
