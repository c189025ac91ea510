//! One of an editor's sessions: a session of the engine, and the prompts that wait for it.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ClientCapabilities, ConfigOptionUpdate,
    CurrentModeUpdate, Error, SessionId, SessionUpdate, StopReason,
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::engine::{ENDED, Engine};
use super::settings::{self, Settings};
use super::updates::Updates;
use super::{Connection, content, error_of};
use crate::policy::PermissionMode;
use crate::protocol::{self, ErrorKind, Message, Prompt};
use crate::service::CatalogModel;
use crate::session::{Answer, Command, Loaded, Options, Outcome, Services};

pub(super) struct Session {
    pub id: SessionId,
    pub cwd: PathBuf,
    pub settings: Mutex<Settings>,
    loaded: Loaded,
    engine: Engine,
    /// Cancels all the prompts so far.
    cancel: Mutex<CancellationToken>,
    commands: Mutex<Vec<AvailableCommand>>,
}

impl Session {
    pub async fn open(
        options: Options,
        services: &Services,
        connection: Connection,
        client: ClientCapabilities,
        models: Vec<CatalogModel>,
        stop: &CancellationToken,
    ) -> protocol::Result<Self> {
        let cwd = options.cwd.clone().unwrap_or_default();
        let engine =
            Engine::start(options, services, Updates::new(connection, &client, &cwd), &client);
        let ready = engine.run(None, stop.cancelled()).await;
        let (Some(Outcome::Ready), Some(loaded)) = (ready.outcome, ready.loaded) else {
            engine.close().await;
            return Err(ready.error.unwrap_or_else(protocol::Error::aborted));
        };
        // With no mode the engine asks nothing, which is not what an editor's user expects.
        let mode = match engine.run(Some(Command::ListPermissions), stop.cancelled()).await.answer {
            Some(Answer::Permissions(summary)) => summary.mode.unwrap_or_default(),
            _ => PermissionMode::Default,
        };
        engine.run(Some(Command::SetPermissionMode(Some(mode))), stop.cancelled()).await;
        let id = SessionId::new(loaded.session_id.to_string());
        engine.updates.lock().id = Some(id.clone());
        let settings = Mutex::new(Settings::new(&loaded, mode, models));
        let (cancel, commands) = Default::default();
        Ok(Self { id, cwd, settings, loaded: *loaded, engine, cancel, commands })
    }

    /// Sends the slash commands, unless the editor has this list. The agent may have learned a skill.
    pub fn announce(&self) {
        let commands = content::commands(&self.loaded);
        if std::mem::replace(&mut *self.commands.lock(), commands.clone()) != commands {
            self.send(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(
                commands,
            )));
        }
    }

    pub fn replay(&self, messages: Vec<Message>) {
        self.engine.updates.lock().replay(messages);
    }

    /// The token that the next cancel will cancel.
    pub fn next_turn(&self) -> CancellationToken {
        self.cancel.lock().clone()
    }

    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancel.lock()).cancel();
    }

    /// Waits for the prompts before it.
    pub async fn prompt(
        &self,
        prompt: Prompt,
        cancelled: impl Future,
    ) -> Result<StopReason, Error> {
        let command = match prompt.content.trim().strip_prefix('/') {
            Some(content::COMPACT) if prompt.images.is_empty() => Command::Compact,
            _ => Command::Prompt { prompt, echo: false },
        };
        let done = self.engine.run(Some(command), cancelled).await;
        self.engine.updates.lock().report_usage(&self.engine.handle.costs());
        self.announce();
        if let Some(Answer::Compacted { done: false }) = done.answer {
            self.engine.updates.lock().say("There is too little to compact.");
        }
        match (done.outcome, done.error) {
            (Some(Outcome::Interrupted), _) => Ok(StopReason::Cancelled),
            (Some(Outcome::TurnLimit), _) => Ok(StopReason::MaxTurnRequests),
            (Some(Outcome::Blocked), Some(error)) => {
                self.engine.updates.lock().say(&error.message);
                Ok(StopReason::Refusal)
            }
            (_, Some(error)) if error.kind == ErrorKind::NoAnswer && done.is_cut => {
                Ok(StopReason::MaxTokens)
            }
            (Some(Outcome::Answered), _) | (Some(Outcome::Ready), None) => Ok(StopReason::EndTurn),
            (_, error) => Err(error_of(error.unwrap_or_else(|| ENDED.into()))),
        }
    }

    /// Changes the mode, the model or the effort, also while a prompt is being answered.
    pub async fn set(&self, option: &str, value: &str) -> Result<(), Error> {
        let change = self.settings.lock().parse(option, value).map_err(error_of)?;
        self.engine.adjust(change.clone()).await.map_err(error_of)?;
        let mut settings = self.settings.lock();
        settings.apply(change);
        if option == settings::MODE {
            // The mode is offered twice, for older and newer editors.
            let mode = CurrentModeUpdate::new(settings.modes().current_mode_id);
            self.send(SessionUpdate::CurrentModeUpdate(mode));
            self.send(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(
                settings.options(),
            )));
        }
        Ok(())
    }

    pub async fn close(&self) {
        self.cancel();
        self.engine.close().await;
    }

    fn send(&self, update: SessionUpdate) {
        self.engine.updates.lock().send(update);
    }
}
