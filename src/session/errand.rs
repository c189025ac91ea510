//! A session that is given one command and then ends, as for a sub-agent, a workflow's step, a
//! schedule's run or a chat's summary.

use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::{Command, Event, Options, Outcome, Services};
use crate::protocol::{ABORTED, Message, Subtype};

/// Gives the last reply's text, or why the command failed. `hear` gets every message but deltas.
/// After `stop` it returns once the session has wound down; dropping the future aborts it too.
pub async fn errand(
    options: Options,
    services: Services,
    command: Command,
    stop: &CancellationToken,
    mut hear: impl FnMut(&Message),
) -> Result<String, String> {
    if stop.is_cancelled() {
        return Err(ABORTED.into());
    }
    let (sender, mut events) = unbounded_channel();
    let sink = Arc::new(move |event| {
        if !matches!(event, Event::Message(Message::Delta { .. })) {
            // Nobody listens once the future is dropped.
            sender.send(event).ok();
        }
    });
    let session = super::start(options, services, sink);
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
                hear(&message);
                match message {
                    Message::Assistant(reply) => answer = reply.content,
                    Message::System {
                        subtype: Subtype::Error | Subtype::HookBlocked,
                        content,
                        ..
                    } => failure = Some(content),
                    _ => {}
                }
            }
            Some(Event::Idle(last)) => outcome = last,
            Some(Event::Closed) | None => break,
            Some(_) => {}
        }
    }
    match failure {
        None if outcome == Outcome::Answered => Ok(answer),
        failure => Err(failure.unwrap_or_else(|| ABORTED.into())),
    }
}
