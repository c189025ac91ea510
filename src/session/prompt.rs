//! Takes a user's prompt: checks it, expands a slash command, and records it together with what the
//! model must be told first.

use tokio_util::sync::CancellationToken;

use super::context::SessionContext;
use super::handle::{Inbox, Outcome};
use super::running::Session;
use crate::journal::Entry;
use crate::mcp::Servers;
use crate::policy::PermissionMode;
use crate::protocol::{
    Call, ErrorContext, ErrorKind, History, HookEvent, Item, Message, Prompt, Result,
    check_message_size,
};

/// What the model is told when plan mode ends, and when it starts.
const PLAN_NOTES: [&str; 2] = [
    "[Plan mode is over, so you may make changes.]",
    "[Plan mode is on: change nothing. Look around, and if the request needs changes, answer with a plan.]",
];

const JOBS_ENDED: &str = "[The background jobs from before have all ended.]";

impl Session {
    pub(super) async fn prompt(
        &mut self,
        prompt: Prompt,
        echo: bool,
        inbox: &Inbox,
        cancel: &CancellationToken,
    ) -> Outcome {
        let context = self.context.clone();
        let workspace = &context.site.workspace;
        match prompt.id.as_ref().and_then(|id| self.recorder.conversation().is_current_message(id))
        {
            Some(true) => return self.go_on(inbox, cancel).await,
            Some(false) => {
                let cause = "The session has had a prompt of that id, and others since";
                return self.fail(ErrorKind::Usage.error(cause));
            }
            None => self.lifecycle.note_prompt(),
        }
        if let Err(outcome) = self.check_answers() {
            return outcome;
        }
        if let Err(cause) = check_message_size(&prompt.content, &prompt.images) {
            return self.fail(ErrorKind::Usage.error(cause));
        }
        if echo {
            context.events.say(Message::User(prompt.clone()));
        }
        if prompt.content.trim().is_empty() && prompt.images.is_empty() {
            return self.fail(ErrorKind::Usage.error("The prompt is empty"));
        }
        let asked = HookEvent::PreQuery { prompt: &prompt.content };
        if let Err(outcome) = self.gate(asked, "Query", cancel).await {
            return outcome;
        }
        self.tools.note_user_text(&prompt.content);
        let prompt = match cancel.run_until_cancelled(Box::pin(self.expand(prompt))).await {
            Some(Ok(prompt)) => prompt,
            Some(Err(error)) => return self.fail(error),
            None => return Outcome::Interrupted,
        };
        if self.recorder.turn > 0 {
            cancel.run_until_cancelled(workspace.refresh_secrets()).await;
        }
        self.lifecycle.start(&context);
        self.run_answered(cancel).await;
        self.recorder.note_commit(&context.site);
        self.recorder.record(Entry::Prompt(prompt));
        if !self.lifecycle.has_reply() && tells_of_jobs(self.recorder.conversation().history()) {
            self.recorder.remind(JOBS_ENDED);
        }
        if let Some(news) =
            self.system_prompt.environment.as_mut().and_then(|it| it.news(workspace))
        {
            self.recorder.remind(news);
        }
        self.tell_of_plan_mode();
        if self.tools.toolbox.relist() {
            self.models.change_setup(|it| it.tools = self.tools.toolbox.specs());
        }
        self.models.return_to_preferred();
        self.answer(inbox, cancel).await
    }

    /// The prompt with a skill, a project's command or a server's prompt at its start replaced by
    /// its text.
    async fn expand(&mut self, mut prompt: Prompt) -> Result<Prompt> {
        let context = self.context.clone();
        let SessionContext { agent, site, .. } = &*context;
        for command in &agent.commands {
            if let Some(arguments) = command.arguments_in(&prompt.content) {
                return Ok(Prompt { content: command.expand(arguments)?, ..prompt });
            }
        }
        if prompt.content.trim_start().starts_with('/') {
            self.refresh_tools().await;
            let prompts = self.tools.servers.as_ref().map(Servers::prompts).unwrap_or_default();
            for served in &prompts {
                if let Some(arguments) = served.command.arguments_in(&prompt.content) {
                    let Prompt { content, images, .. } =
                        served.expand(arguments, &site.outside).await?;
                    prompt.images.extend(images);
                    check_message_size(&content, &prompt.images).kind(ErrorKind::Usage)?;
                    return Ok(Prompt { content, ..prompt });
                }
            }
            prompts.iter().try_for_each(|it| it.command.refuse_near_miss(&prompt.content))?;
        }
        let workspace = &site.workspace;
        let expanded = agent.library.expand(prompt.content, |file| workspace.check_host_read(file));
        // A sandbox on another machine has its own copy of a skill's folder.
        Ok(Prompt { content: workspace.as_reached(&expanded.kind(ErrorKind::NotFound)?), ..prompt })
    }

    pub(super) fn tell_of_plan_mode(&mut self) {
        let context = &self.context;
        let is_planning = context.policy.mode() == PermissionMode::Plan && !context.is_sub_agent();
        let past = self.recorder.conversation().history().items().iter().rev();
        let mut notes = past.filter_map(|item| match item {
            Item::Prompt(Prompt { content, .. }) => PLAN_NOTES.iter().position(|it| it == content),
            _ => None,
        });
        if (notes.next() == Some(1)) != is_planning {
            self.recorder.remind(PLAN_NOTES[usize::from(is_planning)]);
        }
    }
}

/// Whether a job was started, and the model has not been told since that all have ended.
fn tells_of_jobs(history: &History) -> bool {
    let is_start = |call: &Call| call.args.get("background").is_some_and(|it| *it == true);
    let last = history.items().iter().rev().find_map(|item| match item {
        Item::Prompt(prompt) if prompt.content == JOBS_ENDED => Some(false),
        Item::Reply(reply) if reply.calls().any(is_start) => Some(true),
        _ => None,
    });
    last == Some(true)
}
