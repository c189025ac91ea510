//! The commands that are not a conversation, one file each.

mod audit;
mod models;
mod plugin;
mod schedule;

use std::path::PathBuf;

use clap::Subcommand;
use tokio::sync::mpsc::UnboundedReceiver;

use super::screen::Screen;
use super::{Signal, Stop};
use crate::env::{Env, Precedence};
use crate::session::Services;
use crate::source;

/// Names that are kept for commands, so that they are never sent to a model as a prompt.
pub(super) const PLANNED: [&str; 7] =
    ["validate", "info", "update", "sessions", "rewind", "memory", "workflow"];

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the models of the catalogue, with context sizes and prices
    Models(models::Args),
    /// Install, list, enable, disable, remove or create plugins
    Plugin(plugin::Args),
    /// Check the audit log
    Audit(audit::Args),
    /// List the agent's schedules, run one now, or run them on time
    Schedule(schedule::Args),
}

/// The flags that every command takes.
#[derive(clap::Args)]
struct Common {
    /// The agent's folder [default: the current one]
    #[arg(short, long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Common {
    /// Gives the agent's folder, and adds its variables to `env`.
    fn enter(&self, env: &mut Env, screen: &Screen) -> PathBuf {
        let dir = env.folder(self.dir.as_deref());
        for problem in source::add_dotenv(env, &dir, Precedence::Files) {
            screen.warn(&problem.to_string());
        }
        dir
    }
}

pub(super) async fn run(
    command: Command,
    screen: &Screen,
    services: Services,
    mut signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    // It winds its runs down on a signal, where the others are just dropped.
    if let Command::Schedule(args) = command {
        return schedule::run(args, screen, services, signals).await;
    }
    let work = async {
        match command {
            Command::Models(args) => models::run(&args, screen, services.env),
            Command::Plugin(args) => plugin::run(args, screen, services.env).await,
            Command::Audit(args) => audit::run(args, screen, services.env).await,
            Command::Schedule(_) => unreachable!("handled above"),
        }
    };
    super::client::unless_signalled(&mut signals, work).await?
}
