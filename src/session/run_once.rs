//! Drives a session that is given one command and then ends.

use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::handle::{Command, Event, Handle, Outcome, Sink};
use crate::protocol::{Error, ErrorKind, Message, Result};

/// Gives the last reply's text, or why the command failed.
pub(super) async fn drive(
    start: impl FnOnce(Sink) -> Handle,
    command: Command,
    stop: &CancellationToken,
    mut on_message: impl FnMut(&Message),
) -> Result<String> {
    if stop.is_cancelled() {
        return Err(Error::aborted());
    }
    let (sender, mut events) = unbounded_channel();
    // Nobody listens once the future is dropped.
    let sink = Arc::new(move |event| match event {
        Event::Message(Message::Delta { .. }) => {}
        event => drop(sender.send(event)),
    });
    let session = start(sink);
    session.send(command);
    session.send(Command::End { error: None });

    let (mut answer, mut failure, mut outcome) = (String::new(), None, Outcome::Interrupted);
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
            Some(Event::Idle(last)) => outcome = last,
            Some(Event::Closed) | None => break,
            Some(_) => {}
        }
    }
    match failure {
        None if outcome == Outcome::Answered => Ok(answer),
        None if outcome == Outcome::Deferred => {
            Err(ErrorKind::Deferred.error("a call waits for approval"))
        }
        failure => Err(failure.unwrap_or_else(Error::aborted)),
    }
}
