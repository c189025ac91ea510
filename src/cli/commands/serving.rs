//! What `acp` and `mcp serve` share: their flags, and how they start and stop.

use tokio_util::sync::CancellationToken;

use crate::cli::context::Context;
use crate::cli::flags::{Limits, ModelFlags, Permissions, Place};
use crate::cli::{Stop, hints, telemetry};
use crate::folders::Caller;
use crate::protocol::{Hint, Result};
use crate::sandbox;
use crate::session::{Options, Services};

#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    permissions: Permissions,
    /// Confine the tools: in an e2b VM if E2B_API_KEY is set, else on this machine
    #[arg(short, long)]
    sandbox: bool,
    /// Let the local sandbox use the network
    #[arg(long, requires = "sandbox")]
    sandbox_network: bool,
}

impl Flags {
    /// Stdin is the protocol's, so trust is settled as it is with no terminal.
    pub fn options(&self) -> Options {
        let network = self.sandbox_network.then_some(true);
        let options = Options {
            sandbox: self.sandbox.then(|| sandbox::Options { network, ..Default::default() }),
            ..self.model.apply(Options::at(self.place.subject().location))
        };
        Options {
            caller: Caller::Server,
            ..self.permissions.apply(self.limits.apply(options), false)
        }
    }
}

/// The first signal cancels the token, and the server then closes its sessions. A second ends it at once.
pub(super) async fn run<Server: Future<Output = Result<()>>>(
    options: &Options,
    context: Context<'_>,
    serve: impl FnOnce(Services, CancellationToken) -> Server,
) -> Result<(), Stop> {
    let work = async |Context { services, mut signals, .. }| {
        let stop = CancellationToken::new();
        let mut server = Box::pin(serve(Services { wording, ..services }, stop.clone()));
        let signal = tokio::select! {
            served = &mut server => return Ok(served?),
            Some(signal) = signals.recv() => signal,
        };
        stop.cancel();
        crate::cli::unless_signalled(&mut signals, server).await??;
        Err(Stop::Signalled(signal))
    };
    telemetry::around(options, true, context, work).await
}

/// Whoever reads these is not at the command line.
fn wording(hint: Hint) -> &'static str {
    match hint {
        Hint::Approve => "An allow rule in agent.yaml would let it run.",
        Hint::ForkSession => "Or start a new session.",
        Hint::NameWorkspace => "Open it in that folder.",
        Hint::Trust => "To trust it, run gitagent once in a terminal in that folder.",
        hint => hints::wording(hint),
    }
}
