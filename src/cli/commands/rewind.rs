//! `gitagent rewind`: puts files, memory, skills and a conversation back to before a prompt.

use std::path::PathBuf;

use crate::cli::Stop;
use crate::cli::screen::{Screen, Tone};
use crate::env::Env;
use crate::files::off_thread;
use crate::journal::{Journal, Log, Shelf};
use crate::session::{Rewinder, Target};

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
    /// The agent's folder [default: the current one]
    #[arg(short, long, value_name = "PATH")]
    dir: Option<PathBuf>,
}

pub(super) async fn run(args: Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    rewind(args, screen, env).await.map_err(Stop::Failed)
}

async fn rewind(args: Args, screen: &Screen, env: Env) -> Result<(), String> {
    let dir = env.folder(args.dir.as_deref());
    let path = Shelf::of(&dir).find(&args.session)?.path;
    let Some(target) = args.prompt.map(Target::Prompt).or(args.undo.then_some(Target::Undo)) else {
        screen.out(&Rewinder { dir: &dir, env: &env, log: &Log::read(&path)? }.prompts());
        screen.note(Tone::Dim, "Add a prompt's number to go back to before it.");
        return Ok(());
    };
    // The journal stays locked while the question is open.
    let (mut journal, log, shown, dir, env) = off_thread(move || {
        let (journal, log) = Journal::reopen(&path, env.secrets())?;
        let rewinder = Rewinder { dir: &dir, env: &env, log: &log };
        let shown = (!args.yes).then(|| rewinder.plan(target)).transpose()?;
        Ok::<_, String>((journal, log, shown, dir, env))
    })
    .await?;
    if let Some(plan) = &shown {
        screen.out(plan);
        if !screen.can_ask() {
            return Err("Nothing was rewound, since nobody can be asked. Pass --yes.".into());
        }
        if !screen.confirm("Rewind?").await {
            screen.note(Tone::Dim, "Nothing was rewound.");
            return Ok(());
        }
    }
    let report = off_thread(move || {
        let rewinder = Rewinder { dir: &dir, env: &env, log: &log };
        let report = rewinder.apply(&mut journal, target, shown.as_deref())?;
        let told = shown.map_or(0, |plan| plan.lines().count() - 1);
        let mut lines = report.split_inclusive('\n');
        Ok::<String, String>(lines.next().into_iter().chain(lines.skip(told)).collect())
    });
    screen.out(&report.await?);
    screen.note(Tone::Dim, &format!("To take it back: gitagent rewind {} --undo", args.session));
    Ok(())
}
