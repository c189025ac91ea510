//! `gitagent rewind`: puts files, memory, skills and a conversation back to before a prompt.

use super::common;
use crate::cli::flags::Place;
use crate::cli::screen::Screen;
use crate::cli::{Stop, rewind_text};
use crate::env::Env;
use crate::files::off_thread;
use crate::protocol::bail;
use crate::session::Target;

#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start of it
    session: String,
    /// Go back to before this prompt, counted from 1 [default: list them]
    #[arg(value_name = "N")]
    prompt: Option<u32>,
    /// Go back to just before the last rewind
    #[arg(long, conflicts_with = "prompt")]
    undo: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    place: Place,
}

pub(super) async fn run(args: Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    let (service, id) = (common::open(args.place.subject(), screen, env)?, args.session.clone());
    let Some(target) = args.prompt.map(Target::Prompt).or(args.undo.then_some(Target::Undo)) else {
        screen.out(&rewind_text::prompts(&service.prompts(&id)?));
        screen.hint("Add a prompt's number to go back to before it.");
        return Ok(());
    };
    let (pending, shown) = off_thread(move || {
        let pending = service.begin_rewind(&id, target)?;
        let shown = (!args.yes).then(|| pending.plan()).transpose()?;
        Ok::<_, Stop>((pending, shown))
    })
    .await?;
    if let Some(plan) = &shown {
        screen.out(&rewind_text::plan(plan));
        if !screen.can_ask() {
            bail!("Nothing was rewound, since nobody can be asked. Pass --yes.");
        }
        if !screen.confirm("Rewind?").await {
            screen.hint("Nothing was rewound.");
            return Ok(());
        }
    }
    let rewound = off_thread(move || pending.apply(shown.as_ref())).await?;
    screen.out(&rewind_text::outcome(&rewound, !args.yes));
    if target != Target::Undo {
        screen.hint("To take it back, run this again with --undo in place of the number.");
    }
    Ok(())
}
