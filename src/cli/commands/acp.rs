//! `gitagent acp`.

use super::{serving, sign_in};
use crate::acp;
use crate::cli::context::Context;
use crate::cli::{Stop, stdio, unless_signalled};

#[derive(clap::Args)]
#[command(mut_arg("cwd", |flag| flag.hide(true)))]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    flags: serving::Flags,
    /// Ask for a model provider's key and save it, as an editor's sign-in does
    #[arg(long)]
    login: bool,
}

pub(super) async fn run(args: Args, mut context: Context<'_>) -> Result<(), Stop> {
    if args.flags.place.cwd.is_some() {
        return Err(Stop::Usage(
            "acp takes no --cwd, since the editor names each session's folder.".into(),
        ));
    }
    if args.login {
        let signing_in = sign_in::run(context.screen, &context.services.env);
        return unless_signalled(&mut context.signals, signing_in).await?;
    }
    if context.screen.ttys.stdin {
        context
            .screen
            .hint("This command is for an editor to start. See docs/editors.md. Ctrl+D leaves.");
    }
    let (options, lines) = (args.flags.options(), stdio::open(context.screen.terminal.clone()));
    let serve = |services, stop| acp::serve(lines, options.clone(), services, stop);
    serving::run(&options, context, serve).await
}
