//! A child that runs for the whole session and communicates over stdin and stdout.

use std::io;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::capture::Pipe;
use super::child::Child;
use super::os::Tree;
use super::{Captured, Children, Ending, OUTPUT_GRACE};

const GRACE_AFTER_EOF: Duration = Duration::from_millis(500);
const GRACE_AFTER_SIGTERM: Duration = Duration::from_secs(1);
/// Only elapses for a process that we are not permitted to kill.
const GRACE_AFTER_SIGKILL: Duration = Duration::from_secs(1);

/// Dropping it kills the child and all that it started. So does the child's own exit.
pub struct LongRunningChild {
    supervisor: JoinHandle<()>,
    stop: CancellationToken,
    exit: watch::Receiver<Option<Arc<Exit>>>,
}

pub struct Exit {
    /// `None` if it was still running when it was killed.
    pub ending: Option<Ending>,
    pub stderr: Captured,
}

impl LongRunningChild {
    /// `keep` is how many of the last bytes of stderr are kept.
    pub fn start(
        mut command: Command,
        keep: usize,
        children: &Children,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let (reader, writer) = io::pipe()?;
        let stderr = Pipe::new(Some(super::to_async(reader)?), keep);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(writer);
        let (mut child, tree) = children.spawn(command)?;
        let (stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (report, exit) = watch::channel(None);
        let stop = CancellationToken::new();
        let life = supervise(child, tree, stderr, stop.clone());
        let supervisor = tokio::spawn(async move {
            report.send_replace(Some(Arc::new(life.await)));
        });
        Ok((Self { supervisor, stop, exit }, stdin, stdout))
    }

    /// Returns the child time to end by itself, then sends SIGTERM, then SIGKILL. The caller closes
    /// its input. For a child that has ended, it only says how.
    pub async fn stop(&self) -> Option<Arc<Exit>> {
        self.stop.cancel();
        self.exit.clone().wait_for(Option::is_some).await.ok()?.clone()
    }
}

impl Drop for LongRunningChild {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

async fn supervise(
    mut child: Child,
    tree: Tree,
    mut stderr: Pipe,
    stop: CancellationToken,
) -> Exit {
    let pump = async {
        stderr.read_to_end().await;
        std::future::pending().await
    };
    let has_exited = tokio::select! {
        _ = child.wait() => true,
        () = stop.cancelled() => false,
        never = pump => never,
    };
    let grace = if has_exited { OUTPUT_GRACE } else { GRACE_AFTER_EOF };
    let has_ended = ends_within(grace, &mut child, &mut stderr).await;
    let ending = child.status().map(Ending::from);
    if !has_ended && !has_exited {
        tree.terminate();
        ends_within(GRACE_AFTER_SIGTERM, &mut child, &mut stderr).await;
    }
    drop(tree);
    ends_within(GRACE_AFTER_SIGKILL, &mut child, &mut stderr).await;
    Exit { ending, stderr: stderr.finish() }
}

/// A wrapper such as `sh -c` may end before the program that it runs. That one holds stderr too,
/// so the end of stderr is the end of both.
async fn ends_within(limit: Duration, child: &mut Child, stderr: &mut Pipe) -> bool {
    timeout(limit, async { tokio::join!(child.wait(), stderr.read_to_end()) }).await.is_ok()
}
