//! The `gitagent` command: a function of its arguments, an `Env` and a [`Terminal`].
//! Stdout carries the answer alone.

mod args;
mod browser;
mod client;
mod commands;
mod context;
mod controls;
mod diff;
mod flags;
mod highlight;
mod hints;
mod history;
mod images;
mod input;
mod markdown;
mod once;
mod printer;
mod questions;
mod repl;
mod result_preview;
mod resume;
mod rewind_text;
mod screen;
mod set_up;
mod slash;
mod spending;
mod stdio;
mod stop;
mod telemetry;
mod terminal;
mod variables;
mod web;

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use crate::session::Services;
use args::Parsed;
use context::Context;
use hints::wording;
pub use markdown::Markdown;
use screen::Screen;
pub use stdio::request_id;
use stop::{Stop, unless_signalled};
pub use terminal::{Signal, Stream, Terminal, TerminalRequest, Ttys, View};

pub struct Invocation {
    /// Without the program's name.
    pub args: Vec<String>,
    pub ttys: Ttys,
    pub terminal: Arc<dyn Terminal>,
    pub signals: UnboundedReceiver<Signal>,
    pub services: Services,
}

/// Gives the exit code.
pub async fn run(invocation: Invocation) -> u8 {
    let Invocation { args, ttys, terminal, signals, services } = invocation;
    let services = Services { wording, ..services };
    let screen = Screen::new(terminal, ttys, &services.env);
    let context = Context { screen: &screen, services, signals };
    let ended = match args::parse(args) {
        Err(message) => Err(Stop::Usage(message.message)),
        Ok(Parsed::Print(text)) => {
            screen.out(&text);
            Ok(())
        }
        Ok(Parsed::Command(command)) => commands::run(*command, args::grammar, context).await,
        Ok(Parsed::Run(args)) => match args.voice {
            Some(backend) => web::run(&args, backend, context).await,
            None => converse(&args, context).await,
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

async fn converse(args: &args::Args, context: Context<'_>) -> Result<(), Stop> {
    let work = async |context| match args.has_prompt() {
        true => once::run(args, context).await,
        false => repl::run(args, context).await,
    };
    telemetry::around(&args.options(context.screen.has_terminal()), args.json, context, work).await
}
