//! The command line as a client of the engine: prints a session's events and passes signals on.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::args::Args;
use super::printer::{Format, Printer};
use super::questions::{self, Question};
use super::screen::Screen;
use super::{Signal, Stop};
use crate::protocol::{Message, Prompt, Subtype};
use crate::session::{self, Command, Event, Handle, Loaded, Outcome, Services};

pub(super) struct Client {
    handle: Handle,
    events: UnboundedReceiver<Event>,
    questions: UnboundedReceiver<Question>,
    pub signals: UnboundedReceiver<Signal>,
    screen: Screen,
    printer: Printer,
    pub loaded: Option<Loaded>,
    heard_error: bool,
}

impl Client {
    /// Returns once the agent has loaded and its start hooks have passed.
    pub async fn open(
        args: &Args,
        screen: &Screen,
        services: Services,
        signals: UnboundedReceiver<Signal>,
    ) -> Result<Self, Stop> {
        let (sender, events) = unbounded_channel();
        // The receiver only goes away when the command is leaving.
        let sink = Arc::new(move |event| drop(sender.send(event)));
        let format = match (args.json, args.verbose) {
            (true, _) => Format::Json,
            (false, true) => Format::Verbose,
            (false, false) => Format::Plain,
        };
        let (services, questions) = questions::intercept(services);
        let mut client = Self {
            questions,
            handle: session::start(args.options(screen.can_ask()), services, sink),
            events,
            signals,
            screen: screen.clone(),
            printer: Printer::new(screen.clone(), format),
            loaded: None,
            heard_error: false,
        };
        if client.wait(Command::Abort).await? == Outcome::Interrupted {
            return Err(Stop::Signalled(Signal::Interrupt));
        }
        client.loaded.iter().for_each(|loaded| client.printer.banner(loaded));
        Ok(client)
    }

    pub async fn send(&mut self, command: Command) -> Result<Outcome, Stop> {
        self.handle.send(command);
        self.wait(Command::Interrupt).await
    }

    /// Answers a prompt. At the turn limit, a person may let it go on.
    pub async fn ask(&mut self, prompt: Prompt, echo: bool) -> Result<Outcome, Stop> {
        let mut outcome = self.send(Command::Prompt { prompt, echo }).await?;
        while outcome == Outcome::TurnLimit && self.screen.can_ask() {
            match unless_signalled(&mut self.signals, self.screen.confirm("Go on?")).await {
                Ok(true) => outcome = self.send(Command::Continue).await?,
                Ok(false) => break,
                Err(Stop::Signalled(Signal::Interrupt)) => outcome = Outcome::Interrupted,
                Err(stop) => return Err(stop),
            }
        }
        self.loaded
            .iter()
            .for_each(|loaded| self.printer.costs(&self.handle.costs(), &loaded.unpriced));
        Ok(outcome)
    }

    /// Ends the session, and waits until its children are gone and its last message is printed.
    pub async fn close(mut self) -> Result<(), Stop> {
        self.heard_error = false;
        self.handle.send(Command::End { error: None });
        while self.wait(Command::Abort).await.is_ok() {}
        if self.heard_error { Err(Stop::Reported) } else { Ok(()) }
    }

    /// Prints events until the session is idle. Ctrl+C sends `on_interrupt`, any other signal
    /// aborts, and a second signal stops the waiting too.
    async fn wait(&mut self, on_interrupt: Command) -> Result<Outcome, Stop> {
        let mut on_interrupt = Some(on_interrupt);
        let mut signalled = None;
        let mut asking = None;
        loop {
            let event = tokio::select! {
                // What led to a question is printed before it, and nothing is printed over it.
                biased;
                () = async { OptionFuture::from(asking.as_mut()).await; }, if asking.is_some() => {
                    asking = None;
                    continue;
                }
                Some(signal) = self.signals.recv() => {
                    let Some(command) = on_interrupt.take() else {
                        self.events.close();
                        return Err(Stop::Signalled(signal));
                    };
                    self.handle.send(if signal == Signal::Interrupt { command } else { Command::Abort });
                    signalled = Some(signal);
                    continue;
                }
                event = self.events.recv(), if asking.is_none() => event,
                Some(question) = self.questions.recv(), if asking.is_none() => {
                    asking = Some(Box::pin(question.put(self.screen.clone())));
                    continue;
                }
            };
            match (event, signalled) {
                (Some(Event::Message(message)), _) => {
                    self.heard_error |=
                        matches!(message, Message::System { subtype: Subtype::Error, .. });
                    self.printer.message(&message);
                }
                (Some(Event::Loaded(loaded)), _) => self.loaded = Some(loaded),
                (Some(Event::Idle(outcome)), None) => return Ok(outcome),
                (Some(Event::Idle(_)), Some(Signal::Interrupt)) => return Ok(Outcome::Interrupted),
                (Some(Event::Idle(_) | Event::Inspected(_)), _) => {}
                (Some(Event::Closed) | None, signal) => {
                    self.events.close();
                    return Err(signal.map_or(Stop::Reported, Stop::Signalled));
                }
            }
        }
    }
}

pub(super) async fn unless_signalled<T>(
    signals: &mut UnboundedReceiver<Signal>,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    tokio::select! {
        done = work => Ok(done),
        Some(signal) = signals.recv() => Err(Stop::Signalled(signal)),
    }
}
