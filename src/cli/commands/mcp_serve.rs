//! `gitagent mcp serve`.

use std::net::Ipv4Addr;

use tokio::net::TcpListener;

use super::serving;
use crate::cli::context::Context;
use crate::cli::{Stop, stdio};
use crate::folders::Choice;
use crate::mcp_server;
use crate::protocol::bail;
use crate::service::Service;

const TOKEN_VARIABLE: &str = "GITAGENT_MCP_TOKEN";
const MIN_TOKEN_CHARS: usize = 16;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    flags: serving::Flags,
    /// Listen on this machine's loopback address, in place of stdin and stdout
    #[arg(long)]
    http: bool,
    /// The port for that; 0 takes a free one
    #[arg(long, value_name = "N", requires = "http", default_value_t = 3334)]
    port: u16,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Stop> {
    let (options, screen) = (args.flags.options(), context.screen);
    let service = Service::of_session(&options, &context.services.env)?;
    // The home agent, and one that is given by URL, are put in place by their first session.
    if service.folders.choice != Choice::HomeAgent && service.folders.home.origin.is_none() {
        service.check_folder()?;
    }
    let warn = {
        let screen = screen.clone();
        move |warning: &str| screen.warn(warning)
    };
    let server = |services, stop| mcp_server::Server::new(options.clone(), services, warn, stop);
    if !args.http {
        let lines = stdio::open(screen.terminal.clone());
        let serve = |services, stop| server(services, stop).serve_lines(lines);
        return serving::run(&options, context, serve).await;
    }

    let given = service.env.get(TOKEN_VARIABLE).map(str::trim).filter(|it| !it.is_empty());
    if given
        .is_some_and(|it| it.len() < MIN_TOKEN_CHARS || !it.bytes().all(|it| it.is_ascii_graphic()))
    {
        bail!(
            "{TOKEN_VARIABLE} must have {MIN_TOKEN_CHARS} ASCII characters or more, and no space."
        );
    }
    let token = given.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), str::to_owned);
    let listening = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let (address, listener) =
        listening.and_then(|it| Ok((it.local_addr()?, it))).map_err(|error| {
            Stop::Failed(format!(
                "Port {} cannot be used: {error}. Name another with --port.",
                args.port
            ))
        })?;
    let shown = if given.is_some() { &format!("<{TOKEN_VARIABLE}>") } else { &token };
    screen.out(&format!("http://{address}/mcp\nAuthorization: Bearer {shown}\n"));
    if given.is_none() {
        screen.hint(&format!(
            "This token lasts until the server stops. Set {TOKEN_VARIABLE} to keep one."
        ));
    }
    let serve = |services, stop| server(services, stop).serve_http(listener, token);
    serving::run(&options, context, serve).await
}
