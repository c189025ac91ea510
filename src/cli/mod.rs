//! The `gitagent` command: a function of its arguments, an `Env` and a [`Terminal`].
//! Stdout carries the answer alone.

mod args;
mod client;
mod commands;
mod console;
mod controls;
mod diff;
mod flags;
mod hints;
mod history;
mod input;
mod markdown;
mod once;
mod printer;
mod questions;
mod repl;
mod result_preview;
mod rewind_text;
mod screen;
mod set_up;
mod slash;
mod spending;
mod telemetry;
mod variables;
mod web;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::protocol::{Error, ErrorKind};
use crate::session::Services;
use args::Parsed;
pub use console::{Console, View};
use hints::wording;
pub use markdown::Markdown;
use screen::Screen;
pub use web::WebUi;

/// The standard streams and the voice package, which belong to Node.
#[async_trait]
pub trait Terminal: Console {
    fn write(&self, stream: Stream, text: &str);

    /// `None` at the end of input. The prompt is only shown on a terminal.
    async fn read_line(&self, prompt: &str) -> Result<Option<String>, String>;

    /// All of stdin, or `None` if nothing comes within `patience`.
    async fn read_all(&self, patience: Option<Duration>) -> Result<Option<String>, String>;

    async fn start_web_ui(&self, web_ui: &WebUi) -> Result<(), String>;

    async fn stop_web_ui(&self) -> Result<(), String>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Which streams are a terminal.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub struct Ttys {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    /// Keys can be read: from stdin, or from the terminal itself when stdin is a pipe or a file.
    pub keyboard: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Signal {
    #[serde(rename = "SIGINT")]
    Interrupt,
    #[serde(rename = "SIGTERM")]
    Terminate,
    #[serde(rename = "SIGHUP")]
    Hangup,
}

pub struct Invocation {
    /// Without the program's name.
    pub args: Vec<String>,
    pub ttys: Ttys,
    pub terminal: Arc<dyn Terminal>,
    pub signals: UnboundedReceiver<Signal>,
    pub services: Services,
}

/// How the command ends, other than well.
#[derive(Debug)]
enum Stop {
    /// Exit 2. Nothing on disk has changed.
    Usage(String),
    Failed(String),
    /// A failure that is already on the screen.
    Reported,
    Signalled(Signal),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let stop = if error.kind == ErrorKind::Usage { Self::Usage } else { Self::Failed };
        stop(error.text(wording))
    }
}

/// Gives the exit code.
pub async fn run(invocation: Invocation) -> u8 {
    let Invocation { args, ttys, terminal, signals, services } = invocation;
    let services = Services { wording, ..services };
    let screen = Screen::new(terminal, ttys, &services.env);
    let ended = match args::parse(args) {
        Err(message) => Err(Stop::Usage(message)),
        Ok(Parsed::Print(text)) => {
            screen.out(&text);
            Ok(())
        }
        Ok(Parsed::Command(command)) => commands::run(*command, &screen, services, signals).await,
        Ok(Parsed::Run(args)) => match args.voice {
            Some(backend) => web::run(&args, backend, &screen, services, signals).await,
            None => converse(&args, &screen, services, signals).await,
        },
    };
    if let Err(Stop::Usage(message) | Stop::Failed(message)) = &ended {
        screen.error(message);
    }
    match ended {
        Ok(()) => 0,
        Err(Stop::Failed(_) | Stop::Reported) => 1,
        Err(Stop::Usage(_)) => 2,
        Err(Stop::Signalled(Signal::Hangup)) => 129,
        Err(Stop::Signalled(Signal::Interrupt)) => 130,
        Err(Stop::Signalled(Signal::Terminate)) => 143,
    }
}

async fn converse(
    args: &args::Args,
    screen: &Screen,
    services: Services,
    signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    let work = |services| async move {
        if args.has_prompt() {
            once::run(args, screen, services, signals).await
        } else {
            repl::run(args, screen, services, signals).await
        }
    };
    telemetry::around(&args.options(screen.has_terminal()), args.json, screen, services, work).await
}
