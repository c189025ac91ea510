//! The commands that are not a conversation, one file each.

mod audit;
mod completions;
mod info;
mod memory;
mod models;
mod plugin;
mod rewind;
mod schedule;
mod sessions;
mod update;
mod validate;
mod workflow;

use std::path::PathBuf;

use clap::Subcommand;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc::UnboundedReceiver;

use super::screen::Screen;
use super::{Signal, Stop};
use crate::agent::{Agent, Site};
use crate::env::{Env, Precedence};
use crate::policy::{FolderEnv, Trust, TrustStore};
use crate::session::Services;
use crate::source::{Problem, Source};
use crate::workspace::Version;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show what the agent loads, and from where
    Info(Inspect),
    /// Report each problem of the agent, with its file, line and fix
    Validate(Inspect),
    /// Fetch parents, dependencies and plugins anew
    Update(Inspect),
    /// List the workflows, or run one
    #[command(subcommand)]
    Workflow(workflow::Action),
    /// List the models of the catalogue, with context sizes and prices
    Models(models::Args),
    /// Install, list, enable, disable, remove or create plugins
    Plugin(plugin::Args),
    /// Show how the memory changed, ask why it holds something, or make it forget
    Memory(memory::Args),
    /// List and show stored sessions, or carry one through the git remote
    Sessions(sessions::Args),
    /// Put files, memory, skills and a conversation back to before a prompt
    Rewind(rewind::Args),
    /// Check the audit log
    Audit(audit::Args),
    /// List the agent's schedules, run one now, or run them on time
    Schedule(schedule::Args),
    /// Print the completion script for bash, zsh or fish
    Completions(completions::Args),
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
    /// Gives the agent's folder, and adds its variables to `env`. Those that need trust are added only
    /// if the folder has it, since they could steer the git that a command runs.
    fn enter(&self, env: &mut Env, screen: &Screen) -> PathBuf {
        self.enter_with(Trust::unattended(self.dir.as_deref()), env, screen)
    }

    /// For a command that starts no program and makes no request with `env`.
    fn enter_to_read(&self, env: &mut Env, screen: &Screen) -> PathBuf {
        self.enter_with(Trust::Given, env, screen)
    }

    fn enter_with(&self, trust: Trust, env: &mut Env, screen: &Screen) -> PathBuf {
        let dir = env.folder(self.dir.as_deref());
        let variables = FolderEnv::read(env.clone(), Some(&dir), Precedence::Files, trust);
        variables.problems.iter().for_each(|problem| screen.warn(&problem.to_string()));
        let is_trusted = TrustStore::of(env).knows_folder(trust, &dir);
        *env = if is_trusted { variables.trusted } else { variables.untrusted };
        dir
    }
}

/// The flags of a command that reads the agent and does not run it.
#[derive(clap::Args)]
pub(super) struct Inspect {
    /// Lay config/<NAME>.yaml over config/default.yaml
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Take the agent as this commit, branch or tag has it
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    #[command(flatten)]
    common: Common,
}

/// An agent that a command has read.
struct Inspected {
    /// The error is an `agent.yaml` that cannot be read.
    agent: Result<Agent, Problem>,
    source: Source,
    version: Option<Version>,
    home: PathBuf,
}

impl Inspected {
    /// The folder of its files.
    fn dir(&self) -> PathBuf {
        self.version.as_ref().map_or(&self.home, |version| &version.dir).clone()
    }
}

impl Inspect {
    fn load(&self, env: &mut Env, screen: &Screen) -> Result<Inspected, Stop> {
        let dir = self.common.enter(env, screen);
        self.load_from(dir, env, env)
    }

    /// `for_git` is for the git that fetches a commit's files in a partial clone.
    fn load_from(&self, dir: PathBuf, env: &Env, for_git: &Env) -> Result<Inspected, Stop> {
        let (source, version) =
            Source::open(&dir, self.reference.as_deref(), for_git).map_err(Stop::Failed)?;
        let site = Site {
            dir: version.as_ref().map_or(&dir, |version| &version.dir),
            home: &dir,
            env,
            environment: self.env.as_deref().or(env.get("GITAGENT_ENV")),
        };
        match Agent::load(source.clone(), site) {
            Ok(agent) if !agent.has_manifest => {
                Err(Stop::Failed(format!("There is no agent.yaml in {}", dir.display())))
            }
            agent => Ok(Inspected { agent, source, version, home: dir }),
        }
    }
}

pub(super) async fn run(
    command: Command,
    screen: &Screen,
    services: Services,
    mut signals: UnboundedReceiver<Signal>,
) -> Result<(), Stop> {
    let env = services.env.clone();
    // Those that run sessions wind them down on a signal. The others are just dropped.
    let work: BoxFuture<_> = match command {
        Command::Workflow(action) => return workflow::run(action, screen, services, signals).await,
        Command::Schedule(args) => return schedule::run(args, screen, services, signals).await,
        Command::Info(args) => return info::run(&args, screen, env),
        Command::Validate(args) => return validate::run(&args, screen, env),
        Command::Models(args) => return models::run(&args, screen, env),
        Command::Completions(args) => {
            completions::run(args, screen);
            return Ok(());
        }
        Command::Update(args) => {
            Box::pin(screen.progress("Fetching", update::run(args, screen, env)))
        }
        Command::Plugin(args) => {
            Box::pin(screen.progress("Working on the plugin", plugin::run(args, screen, env)))
        }
        Command::Memory(args) => Box::pin(memory::run(args, screen, env)),
        Command::Sessions(args) => Box::pin(sessions::run(args, screen, env)),
        Command::Rewind(args) => Box::pin(rewind::run(args, screen, env)),
        Command::Audit(args) => Box::pin(audit::run(args, screen, env)),
    };
    super::client::unless_signalled(&mut signals, work).await?
}
