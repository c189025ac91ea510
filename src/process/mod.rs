//! The only place that spawns. A child gets its query's environment and nothing of the process's,
//! and all that it starts dies with its call or its session.

mod capture;
mod child;
mod long_running;
pub mod lookup;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdout;

pub use capture::{Captured, LiveOutput};
pub use long_running::{Exit, LongRunningChild};
pub use os::{Children, program, shield_from_signals};

use crate::env::Env;

/// How long to keep reading output after the command exits. It only elapses if a background process
/// holds the pipe open.
const OUTPUT_GRACE: Duration = Duration::from_millis(100);

/// Builds a command for a program that Gitagent chooses, such as git. Use [`program`] for others.
pub fn command(program: impl AsRef<OsStr>, cwd: &Path, env: &Env) -> Command {
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    let mut command = Command::new(program);
    command.current_dir(cwd).env_clear().envs(env.vars());
    command
}

/// Runs a short, trusted command to its end, blocking. `input` must be read before much is printed.
pub fn output(mut command: Command, input: &[u8]) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A child that does not read its input says so through its exit status.
        stdin.write_all(input).ok();
    }
    child.wait_with_output()
}

pub struct Job {
    pub command: Command,
    pub input: Vec<u8>,
    pub timeout: Duration,
    pub streams: Streams,
    /// How many of each stream's last bytes are kept.
    pub keep: usize,
}

impl Job {
    /// With no input, and stdout apart from stderr.
    pub fn new(command: Command, timeout: Duration, keep: usize) -> Self {
        Self { command, input: Vec::new(), timeout, streams: Streams::Apart, keep }
    }
}

#[derive(Clone)]
pub enum Streams {
    /// stderr joins stdout, in the order written.
    Merged,
    /// Merged, and readable while the command runs.
    Followed(Arc<LiveOutput>),
    Apart,
}

impl Streams {
    pub fn is_merged(&self) -> bool {
        !matches!(self, Self::Apart)
    }
}

pub struct Finished {
    pub ending: Ending,
    pub stdout: Captured,
    pub stderr: Captured,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(String),
    TimedOut,
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        os::signal(status).map_or(Self::Exited(status.code().unwrap_or(1)), Self::Signalled)
    }
}

/// Runs a job until the command itself ends. Dropping the future kills all that it started.
pub async fn run(job: Job, children: &Children) -> io::Result<Finished> {
    let Job { mut command, input, timeout, streams, keep } = job;
    let (out_reader, out_writer) = io::pipe()?;
    let (err_reader, err_writer) = io::pipe()?;
    command.stderr(if streams.is_merged() { out_writer.try_clone()? } else { err_writer });
    command.stdout(out_writer);
    command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let mut out = capture::Pipe::new(Some(to_async(out_reader)?), keep);
    if let Streams::Followed(live) = &streams {
        out.live = Some(live.clone());
    }
    let apart = (!streams.is_merged()).then(|| to_async(err_reader)).transpose()?;
    let mut err = capture::Pipe::new(apart, keep);

    let (mut child, tree) = children.spawn(command)?;
    let stdin = child.stdin.take();
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A script may well exit without reading its input.
            stdin.write_all(&input).await.ok();
        }
    };
    let pump = async {
        tokio::join!(feed, out.read_to_end(), err.read_to_end());
        std::future::pending().await
    };
    let ending = tokio::select! {
        status = child.wait() => status?.into(),
        () = tokio::time::sleep(timeout) => Ending::TimedOut,
        ending = pump => ending,
    };
    if ending == Ending::TimedOut {
        drop(tree);
    } else {
        tree.detach();
    }
    let rest = async { tokio::join!(out.read_to_end(), err.read_to_end()) };
    tokio::time::timeout(OUTPUT_GRACE, rest).await.ok();
    Ok(Finished { ending, stdout: out.finish(), stderr: err.finish() })
}

fn to_async(pipe: io::PipeReader) -> io::Result<ChildStdout> {
    ChildStdout::from_std(os::OwnedPipe::from(pipe).into())
}
