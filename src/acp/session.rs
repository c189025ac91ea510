//! One of an editor's sessions: a session of the engine, and the prompts that wait for it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ClientCapabilities, ConfigOptionUpdate,
    CurrentModeUpdate, Error, SessionId, SessionUpdate, StopReason,
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::engine::{ENDED, Engine, Launch};
use super::settings::{self, Settings};
use super::updates::Updates;
use super::{Connection, content, error_of, kept_mode};
use crate::files::yaml::is_near_key;
use crate::protocol::{self, ErrorKind, Message, Prompt, bail};
use crate::service::CatalogModel;
use crate::session::{Adjustment, Answer, Command, Loaded, Options, Outcome, Services};

pub(super) struct Session {
    pub id: SessionId,
    pub cwd: PathBuf,
    pub settings: Mutex<Settings>,
    loaded: Loaded,
    launch: Launch,
    /// `None` after a key was refused. The next request starts it again, with the keys as they then are.
    engine: tokio::sync::Mutex<Option<Arc<Engine>>>,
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
        let updates = Arc::new(Mutex::new(Updates::new(connection, &client, &cwd)));
        let mut launch = Launch { options, services: services.clone(), updates, client };
        let (engine, loaded) = Engine::open(&launch, stop.cancelled()).await?;
        let listed = engine.run(Some(Command::ListPermissions), stop.cancelled()).await;
        let given = match listed.answer {
            Some(Answer::Permissions(summary)) => summary.mode,
            _ => None,
        };
        // With no mode the engine asks nothing, which is not what an editor's user expects.
        let mode = kept_mode::read(&loaded).or(given).unwrap_or_default();
        engine.adjust(Adjustment::PermissionMode(Some(mode))).await?;
        let id = SessionId::new(loaded.session_id.to_string());
        launch.updates.lock().id = Some(id.clone());
        launch.options.resume = Some(id.to_string());
        let settings = Mutex::new(Settings::new(&loaded, mode, models));
        let (engine, cancel, commands) =
            (Some(Arc::new(engine)).into(), Mutex::default(), Mutex::default());
        Ok(Self { id, cwd, settings, loaded, launch, engine, cancel, commands })
    }

    async fn engine(&self, cancelled: impl Future) -> protocol::Result<Arc<Engine>> {
        let mut current = self.engine.lock().await;
        if let Some(engine) = &*current {
            return Ok(engine.clone());
        }
        let (engine, _) = Engine::open(&self.launch, cancelled).await?;
        let changes = self.settings.lock().changes();
        for change in changes {
            engine.adjust(change).await?;
        }
        Ok(current.insert(Arc::new(engine)).clone())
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
        self.launch.updates.lock().replay(messages);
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
        self.refuse_misspelt(&prompt.content).map_err(error_of)?;
        let command = match prompt.content.trim().strip_prefix('/') {
            Some(content::COMPACT) if prompt.images.is_empty() => Command::Compact,
            _ => Command::Prompt { prompt, echo: false },
        };
        let cancelled = cancelled.map(drop).shared();
        let engine = match self.engine(cancelled.clone()).await {
            Err(_) if cancelled.peek().is_some() => return Ok(StopReason::Cancelled),
            engine => engine.map_err(error_of)?,
        };
        self.launch.updates.lock().turn_start = SystemTime::now();
        let done = engine.run(Some(command), cancelled).await;
        self.launch.updates.lock().report_usage(&engine.handle.costs());
        if done.error.as_ref().is_some_and(|it| it.kind == ErrorKind::Auth) {
            let mut current = self.engine.lock().await;
            engine.close().await;
            current.take_if(|it| Arc::ptr_eq(it, &engine));
        }
        self.announce();
        if let Some(Answer::Compacted { done: false }) = done.answer {
            self.launch.updates.lock().say("There is too little to compact.");
        }
        match (done.outcome, done.error) {
            (Some(Outcome::Interrupted), _) => Ok(StopReason::Cancelled),
            (Some(Outcome::TurnLimit), _) => Ok(StopReason::MaxTurnRequests),
            (Some(Outcome::Blocked), Some(error)) => {
                self.launch.updates.lock().say(&error.message);
                Ok(StopReason::Refusal)
            }
            (_, Some(error)) if error.kind == ErrorKind::NoAnswer && done.is_cut => {
                Ok(StopReason::MaxTokens)
            }
            (Some(Outcome::Answered), _) | (Some(Outcome::Ready), None) => Ok(StopReason::EndTurn),
            (_, error) => Err(error_of(error.unwrap_or_else(|| ENDED.into()))),
        }
    }

    /// A first word that is nearly a command's name was not meant for the model.
    fn refuse_misspelt(&self, text: &str) -> protocol::Result<()> {
        let word = text.split_whitespace().next().and_then(|it| it.strip_prefix('/'));
        let commands = self.commands.lock();
        let names = || commands.iter().map(|it| &*it.name);
        let Some(word) =
            word.filter(|word| !word.starts_with("skill:") && names().all(|it| it != *word))
        else {
            return Ok(());
        };
        match names().find(|it| is_near_key(word, it.trim_start_matches("skill:"))) {
            Some(meant) => bail!(Usage, "There is no command /{word}. Did you mean /{meant}?"),
            None => Ok(()),
        }
    }

    /// Changes the mode, the model or the effort, also while a prompt is being answered.
    pub async fn set(&self, option: &str, value: &str) -> Result<(), Error> {
        let change = self.settings.lock().parse(option, value).map_err(error_of)?;
        let engine = self.engine(self.next_turn().cancelled()).await.map_err(error_of)?;
        engine.adjust(change.clone()).await.map_err(error_of)?;
        if let Adjustment::PermissionMode(Some(mode)) = change
            && let Err(cause) = kept_mode::write(&self.loaded, mode)
        {
            self.launch.updates.lock().say(&cause.message);
        }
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
        if let Some(engine) = &*self.engine.lock().await {
            engine.close().await;
        }
    }

    fn send(&self, update: SessionUpdate) {
        self.launch.updates.lock().send(update);
    }
}
