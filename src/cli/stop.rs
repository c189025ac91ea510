//! The ways in which the command ends early.

use tokio::sync::mpsc::UnboundedReceiver;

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
