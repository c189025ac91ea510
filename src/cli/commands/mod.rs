//! The commands that are not a conversation, one file each.

mod acp;
mod audit;
mod common;
mod completions;
mod eval;
mod info;
mod init;
mod mcp;
mod mcp_serve;
mod memory;
mod models;
mod plugin;
mod rewind;
mod schedule;
mod serving;
mod sessions;
mod sign_in;
mod update;
mod validate;
mod workflow;

use clap::Subcommand;
use futures_util::future::BoxFuture;

use super::Stop;
use crate::cli::context::Context;
use common::Inspect;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make a new agent, or fork one
    Init(init::Args),
    /// Show what the agent loads, and from where
    Info(Inspect),
    /// Report each problem of the agent, with its file, line and fix
    Validate(Inspect),
    /// Run the agent's test cases, compare two versions, or find the commit that broke one
    Eval(Box<eval::Args>),
    /// Fetch a remote agent, parents, dependencies and plugins anew
    Update(Inspect),
    /// List the workflows, or run one
    #[command(subcommand)]
    Workflow(workflow::Action),
    /// List the models of the catalogue, with context sizes and prices
    Models(models::Args),
    /// Install, list, enable, disable, remove or create plugins
    Plugin(plugin::Args),
    /// List MCP servers, sign in to one, or be one for other agents
    #[command(subcommand)]
    Mcp(mcp::Action),
    /// Show how the memory changed, ask why it holds something, or make it forget
    #[command(subcommand, disable_help_subcommand = true)]
    Memory(memory::Action),
    /// List and show stored sessions, or carry one through the git remote
    Sessions(sessions::Args),
    /// Put files, memory, skills and a conversation back to before a prompt
    Rewind(rewind::Args),
    /// Check the audit log
    #[command(subcommand, disable_help_subcommand = true)]
    Audit(audit::Action),
    /// List the agent's schedules, run one now, or run them on time
    Schedule(schedule::Args),
    /// Work in an editor, through the Agent Client Protocol on stdin and stdout
    Acp(acp::Args),
    /// Print the completion script for bash, zsh or fish
    Completions(completions::Args),
}

pub(super) async fn run(
    command: Command,
    grammar: fn() -> clap::Command,
    mut context: Context<'_>,
) -> Result<(), Stop> {
    let (screen, env) = (context.screen, context.services.env.clone());
    // Those that run sessions wind them down on a signal. The others are just dropped.
    let work: BoxFuture<_> = match command {
        Command::Workflow(action) => return workflow::run(action, context).await,
        Command::Eval(args) => return Box::pin(eval::run(*args, context)).await,
        Command::Schedule(args) => return schedule::run(args, context).await,
        Command::Acp(args) => return Box::pin(acp::run(args, context)).await,
        Command::Mcp(action) => return Box::pin(mcp::run(action, context)).await,
        Command::Info(args) => return info::run(&args, screen, env),
        Command::Validate(args) => return validate::run(&args, screen, env),
        Command::Models(args) => return models::run(&args, screen, env),
        Command::Completions(args) => {
            completions::run(args, grammar(), screen);
            return Ok(());
        }
        Command::Init(args) => {
            Box::pin(screen.progress("Making the agent", init::run(args, screen, env)))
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
    super::unless_signalled(&mut context.signals, work).await?
}
