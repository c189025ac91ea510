//! A session of the engine, as commands that can be awaited. Its events go on to the editor.

use std::pin::pin;
use std::sync::Arc;

use agent_client_protocol::v1::schema::ClientCapabilities;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::buffers::Buffers;
use super::questions::Asker;
use super::updates::Updates;
use crate::protocol::{self, Message};
use crate::session::{
    self, Adjustment, Answer, Command, Event, Handle, Loaded, Options, Outcome, Services,
};

pub(super) const ENDED: &str = "The session has ended";

/// What a session is started with.
pub(super) struct Launch {
    pub options: Options,
    pub services: Services,
    pub updates: Arc<Mutex<Updates>>,
    pub client: ClientCapabilities,
}

pub(super) struct Engine {
    pub handle: Handle,
    /// Those that are not simply shown. Whoever has sent a command holds this until it is done.
    events: tokio::sync::Mutex<UnboundedReceiver<Event>>,
    /// Why each change of a setting was refused, if it was.
    adjusted: tokio::sync::Mutex<UnboundedReceiver<Option<protocol::Error>>>,
}

/// What came of one command.
#[derive(Default)]
pub(super) struct Done {
    /// `None` if the session has closed.
    pub outcome: Option<Outcome>,
    loaded: Option<Box<Loaded>>,
    pub answer: Option<Answer>,
    pub error: Option<protocol::Error>,
    /// The last reply met the model's output limit.
    pub is_cut: bool,
}

impl Engine {
    /// Returns once the agent has loaded and its start hooks have passed.
    pub async fn open(launch: &Launch, cancelled: impl Future) -> protocol::Result<(Self, Loaded)> {
        let engine = Self::start(launch);
        let ready = engine.run(None, cancelled).await;
        let (Some(Outcome::Ready), Some(loaded)) = (ready.outcome, ready.loaded) else {
            engine.close().await;
            return Err(ready.error.unwrap_or_else(protocol::Error::aborted));
        };
        Ok((engine, *loaded))
    }

    fn start(Launch { options, services, updates, client }: &Launch) -> Self {
        let host = Arc::new(Asker { host: services.host.clone(), updates: updates.clone() });
        let editor = Buffers::new(&client.fs, updates.clone()).map(|it| Arc::new(it) as _);
        let ((sender, events), (refusals, adjusted)) = (unbounded_channel(), unbounded_channel());
        let (shown, refusals) = (updates.clone(), Mutex::new(Some(refusals)));
        // Updates are sent from the sink, so that a call is shown before a question about it.
        let sink = Arc::new(move |event| {
            shown.lock().show(&event);
            match event {
                Event::Adjusted(refusal) => {
                    drop(refusals.lock().as_ref().map(|it| it.send(refusal)))
                }
                Event::CallProgress { .. } | Event::Message(Message::Delta { .. }) => {}
                event => {
                    refusals.lock().take_if(|_| matches!(event, Event::Closed));
                    sender.send(event).ok();
                }
            }
        });
        let handle =
            session::start(options.clone(), Services { host, editor, ..services.clone() }, sink);
        Self { handle, events: events.into(), adjusted: adjusted.into() }
    }

    /// Sends the command and waits until it is done. With none, it waits for the session to open.
    pub async fn run(&self, command: Option<Command>, cancelled: impl Future) -> Done {
        let (mut cancelled, mut done) = (pin!(cancelled), Done::default());
        let mut events = tokio::select! {
            biased;
            _ = &mut cancelled => return Done { outcome: Some(Outcome::Interrupted), ..done },
            events = self.events.lock() => events,
        };
        let mut stop = Some(if command.is_some() { Command::Interrupt } else { Command::Abort });
        command.into_iter().for_each(|command| self.handle.send(command));
        loop {
            let event = tokio::select! {
                biased;
                _ = &mut cancelled, if stop.is_some() => {
                    stop.take().into_iter().for_each(|stop| self.handle.send(stop));
                    continue;
                }
                event = events.recv() => event,
            };
            match event {
                Some(Event::Idle(outcome)) => break done.outcome = Some(outcome),
                Some(Event::Closed) | None => break events.close(),
                Some(event) => done.note(event),
            }
        }
        if stop.is_none() {
            // The protocol wants this answer after a cancel, however the turn really ended.
            done.outcome = Some(Outcome::Interrupted);
        }
        done
    }

    /// Takes effect also while a command runs.
    pub async fn adjust(&self, change: Adjustment) -> protocol::Result<()> {
        let mut adjusted = self.adjusted.lock().await;
        self.handle.send(Command::Adjust(change));
        adjusted.recv().await.ok_or(ENDED)?.map_or(Ok(()), Err)
    }

    /// Returns once the session's children are gone.
    pub async fn close(&self) {
        self.handle.send(Command::Abort);
        let mut events = self.events.lock().await;
        while !matches!(events.recv().await, Some(Event::Closed) | None) {}
        events.close();
    }
}

impl Done {
    fn note(&mut self, event: Event) {
        match event {
            Event::Loaded(loaded) => self.loaded = Some(loaded),
            Event::Answer(answer) => self.answer = Some(answer),
            Event::Refused(error) => self.error = Some(error),
            Event::Message(Message::Assistant(reply)) => {
                self.is_cut = reply.stop_reason == protocol::StopReason::Length;
            }
            Event::Message(message) if let Some(error) = message.failure() => {
                self.error = Some(error)
            }
            _ => {}
        }
    }
}
