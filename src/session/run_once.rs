//! Drives a session whose commands are known beforehand.

use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::handle::{Command, Event, Handle, Outcome, Sink};
use crate::protocol::{Costs, Error, ErrorKind, Message, Result};

/// Sends each command once the one before it is answered, and then ends the session. Gives the last
/// reply's text or why a command failed, and what was spent.
pub(super) async fn drive(
    start: impl FnOnce(Sink) -> Handle,
    commands: Vec<Command>,
    stop: &CancellationToken,
    on_message: &mut (dyn FnMut(&Message) + Send),
) -> (Result<String>, Costs) {
    if stop.is_cancelled() {
        return (Err(Error::aborted()), Costs::default());
    }
    let (sender, mut events) = unbounded_channel();
    // Nobody listens once the future is dropped.
    let sink = Arc::new(move |event| match event {
        Event::Message(Message::Delta { .. }) | Event::CallProgress { .. } => {}
        event => drop(sender.send(event)),
    });
    let (session, mut commands) = (start(sink), commands.into_iter());
    let (mut answer, mut failure, mut outcome) = (String::new(), None, None);
    let mut is_stopping = false;
    loop {
        let event = tokio::select! {
            event = events.recv() => event,
            () = stop.cancelled(), if !is_stopping => {
                is_stopping = true;
                session.send(Command::Abort);
                continue;
            }
        };
        match event {
            Some(Event::Message(message)) => {
                on_message(&message);
                match message {
                    Message::Assistant(reply) => answer = reply.content,
                    other => failure = other.failure().or(failure),
                }
            }
            Some(Event::Idle(last)) => {
                let next =
                    commands.next().filter(|_| matches!(last, Outcome::Ready | Outcome::Answered));
                outcome = next.is_none().then_some(last);
                session.send(next.unwrap_or(Command::End { error: None }));
            }
            Some(Event::Closed) | None => break,
            Some(_) => {}
        }
    }
    let answer = match (failure, outcome) {
        (None, Some(Outcome::Answered)) => Ok(answer),
        (None, Some(Outcome::Deferred)) => {
            Err(ErrorKind::Deferred.error("a call waits for approval"))
        }
        (failure, _) => Err(failure.unwrap_or_else(Error::aborted)),
    };
    (answer, session.costs())
}
