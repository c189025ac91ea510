//! Gives a session some prompts, one after the other, and keeps what came of them.

use tokio_util::sync::CancellationToken;

use crate::protocol::{AssistantMessage, Costs, Error, ErrorKind, Message, Prompt, Result};
use crate::session::{self, Command, Options, Services};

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
    let commands =
        prompts.iter().map(|it| Command::Prompt { prompt: Prompt::text(it), echo: true });
    let (mut messages, mut last) = (Vec::new(), None);
    let mut keep = |message: &Message| {
        if let Message::Assistant(reply) = message {
            last = Some(reply.clone());
        }
        messages.push(message.clone());
    };
    let (ended, costs) =
        session::run_all(options, services, commands.collect(), stop, &mut keep).await;
    let first_failure = messages.iter().find_map(|message| match message {
        // A hook that has failed to run has blocked nothing.
        Message::System { error_kind: Some(ErrorKind::Blocked), content, .. } => {
            Some(content.as_str().into())
        }
        _ => message.failure(),
    });
    let answer = first_failure.map_or(ended, Err).and_then(|_| last.ok_or_else(Error::aborted));
    Conversation { messages, answer, costs }
}
