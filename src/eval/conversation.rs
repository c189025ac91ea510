//! Gives a session some prompts, one after the other, and keeps what came of them.

use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use crate::protocol::{
    AssistantMessage, Costs, Error, ErrorKind, Message, Prompt, Result, Subtype,
};
use crate::session::{self, Command, Event, Options, Outcome, Services};

pub(super) struct Conversation {
    pub messages: Vec<Message>,
    /// The last reply, or why a prompt had no answer.
    pub answer: Result<AssistantMessage>,
    pub costs: Costs,
}

pub(super) async fn converse(
    options: Options,
    services: Services,
    prompts: &[String],
    stop: &CancellationToken,
) -> Conversation {
    let (sender, mut events) = unbounded_channel();
    let sink = Arc::new(move |event| match event {
        Event::Message(Message::Delta { .. }) | Event::Context(_) | Event::CallProgress { .. } => {}
        // Nobody listens once the future is dropped.
        event => drop(sender.send(event)),
    });
    let session = session::start(options, services, sink);
    let (mut prompts, mut messages) = (prompts.iter(), Vec::new());
    let (mut last, mut failure, mut is_answered, mut is_stopping) = (None, None, false, false);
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
                match &message {
                    Message::Assistant(reply) => last = Some(reply.clone()),
                    Message::System {
                        subtype: Subtype::Error | Subtype::HookBlocked,
                        content,
                        error_kind,
                        ..
                    } => {
                        // A hook that has failed to run has blocked nothing.
                        let kind = match error_kind {
                            Some(ErrorKind::Blocked) => ErrorKind::Failed,
                            kind => kind.unwrap_or(ErrorKind::Blocked),
                        };
                        failure.get_or_insert(kind.error(content));
                    }
                    _ => {}
                }
                messages.push(message);
            }
            Some(Event::Idle(outcome)) => {
                let goes_on = matches!(outcome, Outcome::Ready | Outcome::Answered);
                let next = prompts.next().filter(|_| goes_on);
                is_answered = goes_on && next.is_none();
                session.send(next.map_or(Command::End { error: None }, |text| Command::Prompt {
                    prompt: Prompt::text(text),
                    echo: true,
                }));
            }
            Some(Event::Closed) | None => break,
            Some(_) => {}
        }
    }
    let answer = match (failure, last) {
        (None, Some(last)) if is_answered => Ok(last),
        (failure, _) => Err(failure.unwrap_or_else(Error::aborted)),
    };
    Conversation { messages, answer, costs: session.costs() }
}
