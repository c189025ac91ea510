//! The commands between prompts: changing the model, shortening the conversation, and looking back.

use tokio_util::sync::CancellationToken;

use super::adjust::chain_for;
use super::handle::{Answer, Command, Event, Outcome};
use super::models::ModelChain;
use super::rewind::Rewinder;
use super::running::Session;
use crate::files::off_thread;
use crate::journal::{Compaction, Entry};
use crate::protocol::{Error, ErrorKind, Result, bail};

impl Session {
    /// A refusal changes nothing.
    pub(super) async fn control(
        &mut self,
        command: Command,
        cancel: &CancellationToken,
    ) -> Outcome {
        let policy = self.context.policy.clone();
        let answered = match command {
            Command::SwitchModel(spec) => {
                chain_for(spec.trim(), &self.context).map(|chain| self.switch_model(chain))
            }
            Command::SetEffort(effort) => {
                self.models.change_setup(|it| it.constraints.effort = effort);
                Ok(Answer::Effort { effort })
            }
            Command::Compact => self.compact(cancel).await,
            Command::Clear => {
                self.recorder.record(Entry::Compaction(Compaction::clearing()));
                self.models.gauge.reset();
                Ok(Answer::Cleared)
            }
            Command::SetPermissionMode(mode) => {
                policy.set_mode(mode);
                self.models.change_setup(|it| it.web_search = self.context.check_web_search());
                Ok(Answer::Permissions(policy.summary()))
            }
            Command::ListPermissions => Ok(Answer::Permissions(policy.summary())),
            Command::ForgetGrants => {
                policy.grants.clear().map(|()| Answer::Permissions(policy.summary()))
            }
            command => self.look_back(command).await,
        };
        let events = &self.context.events;
        match answered {
            Ok(answer) => events.event(Event::Answer(answer)),
            Err(error) if error.kind == ErrorKind::Aborted => return Outcome::Interrupted,
            Err(error) => events.event(Event::Refused(error.kind.error(events.describe(&error)))),
        }
        Outcome::Ready
    }

    pub(super) fn switch_model(&mut self, chain: ModelChain) -> Answer {
        let answer = Answer::Switched { model: chain.first().label() };
        self.tools.sub_agents.iter().for_each(|it| it.models.lock().clone_from(&chain.specs));
        self.models.replace(chain);
        self.note_turn();
        answer
    }

    async fn compact(&mut self, cancel: &CancellationToken) -> Result<Answer> {
        if let Some(budget) = self.context.budget_usd.filter(|it| self.recorder.spent_usd() >= *it)
        {
            bail!(Budget, "The budget of ${budget} is spent, and a summary takes a request.");
        }
        if !self.recorder.conversation().pending().is_empty() {
            bail!(Conflict, "A call waits for approval. Answer it, or send a prompt, first.");
        }
        self.recorder.close_open_calls();
        let done = cancel.run_until_cancelled(Box::pin(self.compact_now())).await;
        Ok(Answer::Compacted { done: done.ok_or_else(Error::aborted)? })
    }

    async fn look_back(&mut self, command: Command) -> Result<Answer> {
        let journal = self.recorder.journal.clone();
        let journal =
            journal.ok_or("This session has no journal, so there is nothing to look back on.")?;
        let (context, system_prompt) = (self.context.clone(), self.system_prompt.clone());
        let work = move || {
            journal.with_log(|sink, log| {
                let site = &context.site;
                let rewinder =
                    Rewinder { folders: &site.folders, env: &site.workspace.env, log: &log };
                let answer = match command {
                    Command::ListPrompts => Answer::Prompts {
                        titles: rewinder.prompts(),
                        ids: log.prompts().map(|(_, prompt)| prompt.id.clone()).collect(),
                    },
                    Command::DropPrompts(number) => {
                        rewinder.drop_prompts(sink, number)?;
                        Answer::Dropped
                    }
                    _ if site.workspace.is_remote() => {
                        bail!("No snapshots are taken in an e2b sandbox.");
                    }
                    Command::PlanRewind(target) => Answer::Plan(rewinder.plan(target)?),
                    Command::Rewind { target, agreed } => {
                        Answer::Rewound(rewinder.apply(sink, target, agreed.as_deref())?)
                    }
                    _ => Answer::Diff { text: rewinder.diff()? },
                };
                if !matches!(answer, Answer::Dropped | Answer::Rewound(_)) {
                    return Ok((answer, None));
                }
                let system = system_prompt.rebuild(&context.agent, site);
                Ok((answer, Some((sink.read()?.into_conversation(), system))))
            })
        };
        let (answer, restored) = off_thread(work).await?;
        if let Some((conversation, system)) = restored {
            self.models.change_setup(|it| it.system = system.into());
            self.recorder.go_back(conversation);
            self.models.gauge.reset();
        }
        Ok(answer)
    }
}
