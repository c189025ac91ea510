//! `gitagent mcp`: shows the agent's MCP servers, and signs in to those that need it.

use clap::Subcommand;

use super::common::{self, Common, print_json};
use super::mcp_serve;
use crate::cli::browser::Desktop;
use crate::cli::context::Context;
use crate::cli::flags::{Place, TrustFlags};
use crate::cli::screen::Screen;
use crate::cli::{Stop, questions, unless_signalled};
use crate::files::text;
use crate::mcp::{State, Status};
use crate::protocol::Result;
use crate::service::{Service, Subject};

#[derive(Subcommand)]
pub(in crate::cli) enum Action {
    /// Connect to each server, and show how it is and what it offers
    List {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        trust: TrustFlags,
    },
    /// Sign in to a remote server in the browser
    Login {
        /// The server's name in agent.yaml or .mcp.json
        server: String,
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        trust: TrustFlags,
    },
    /// Delete the tokens of a server
    Logout {
        /// The server's name
        server: String,
        #[command(flatten)]
        place: Place,
    },
    /// Let other agents ask this one and search its memory
    Serve(mcp_serve::Args),
}

pub(super) async fn run(action: Action, mut context: Context<'_>) -> Result<(), Stop> {
    let (screen, env) = (context.screen, context.services.env.clone());
    let open = |place: &Place, trust: &TrustFlags| -> Result<Service, Stop> {
        let trust = trust.resolve(screen.has_terminal());
        common::open(Subject { trust, ..place.subject() }, screen, env.clone())
    };
    match action {
        Action::Serve(args) => return mcp_serve::run(args, context).await,
        Action::List { common, trust } => {
            let service = open(&common.place, &trust)?;
            let list = |services, cancel| service.mcp_servers(services, cancel);
            let servers = questions::attended(&mut context, false, list).await?;
            if common.json { print_json(screen, &servers) } else { print(&servers, screen) }
        }
        Action::Login { server, place, trust } => {
            let (service, desktop) = (open(&place, &trust)?, Desktop { screen, env: &env });
            let login = |services, cancel| service.mcp_login(&server, &desktop, services, cancel);
            questions::attended(&mut context, false, login).await?;
            screen.out(&format!("Signed in to {server}.\n"));
        }
        Action::Logout { server, place } => {
            let service = common::open(place.subject(), screen, env.clone())?;
            if !unless_signalled(&mut context.signals, service.mcp_logout(&server)).await?? {
                return Err(Stop::Failed(format!("This agent has no sign-in to {server:?}.")));
            }
            screen.out(&format!("Signed out of {server}.\n"));
        }
    }
    Ok(())
}

fn print(servers: &[Status], screen: &Screen) {
    if servers.is_empty() {
        return screen.out("There are no MCP servers to connect to.\n");
    }
    let row = |server: &Status| {
        let state = match server.state {
            State::Connected if server.is_signed_in => "signed in",
            State::Connected => "connected",
            State::NeedsSignIn => "needs sign-in",
            State::Failed => "failed",
        };
        let details = server.problem.clone().unwrap_or_else(|| {
            let tools = text::count(server.tools.len(), "tool");
            let prompts = text::count(server.prompts.len(), "prompt");
            format!("{tools}, {prompts}, MCP {}", server.protocol.as_deref().unwrap_or_default())
        });
        [server.name.clone(), server.target.clone(), state.into(), details]
    };
    screen.table(servers.iter().map(row).collect());
}
