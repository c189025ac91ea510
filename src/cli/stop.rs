//! The ways in which the command ends early.

use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::hints::wording;
use super::terminal::Signal;
use crate::protocol::{Error, ErrorKind};

/// How the command ends, other than well.
#[derive(Debug)]
pub(super) enum Stop {
    /// Exit 2. Nothing on disk has changed.
    Usage(String),
    Failed(String),
    /// A failure that is already on the screen.
    Reported,
    Signalled(Signal),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        let error = error.into();
        let stop = if error.kind == ErrorKind::Usage { Self::Usage } else { Self::Failed };
        stop(error.text(wording))
    }
}

/// The result of `work`, unless a signal comes first.
pub(super) async fn unless_signalled<T>(
    signals: &mut UnboundedReceiver<Signal>,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    tokio::select! {
        done = work => Ok(done),
        Some(signal) = signals.recv() => Err(Stop::Signalled(signal)),
    }
}

/// `None` after Ctrl+C, which leaves a question or a prompt and not the command.
pub(super) async fn unless_interrupted<T>(
    signals: &mut UnboundedReceiver<Signal>,
    work: impl Future<Output = T>,
) -> Result<Option<T>, Stop> {
    match unless_signalled(signals, work).await {
        Err(Stop::Signalled(Signal::Interrupt)) => Ok(None),
        other => other.map(Some),
    }
}

/// After a signal, `work` is cancelled and may wind down, unless a second signal will not wait.
pub(super) async fn cancel_on_signal<T>(
    signals: &mut UnboundedReceiver<Signal>,
    cancel: &CancellationToken,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    let mut work = std::pin::pin!(work);
    let ended = unless_signalled(signals, &mut work).await;
    if ended.is_err() {
        cancel.cancel();
        unless_signalled(signals, work).await?;
    }
    ended
}
