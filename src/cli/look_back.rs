//! `/diff` and `/rewind`.

use super::args::Args;
use super::client::{Client, unless_signalled};
use super::screen::Tone;
use super::{Signal, Stop, Stream};
use crate::policy::PermissionMode;
use crate::session::{Command, Target};

/// What is left to show.
type Report = Result<String, String>;

pub(super) async fn diff(client: &mut Client) -> Result<Report, Stop> {
    let report = client.control(Command::Diff).await?;
    let screen = &client.screen;
    let Some(diff) = report.as_ref().ok().filter(|_| screen.is_live) else { return Ok(report) };
    let lines = diff.lines().map(|line| match line.chars().next() {
        Some('+') => screen.paint(Tone::Green, line),
        Some('-') => screen.paint(Tone::Red, line),
        Some('@') => screen.paint(Tone::Cyan, line),
        _ => screen.paint(Tone::Dim, line),
    });
    screen.terminal.write(Stream::Stdout, &lines.map(|line| line + "\n").collect::<String>());
    Ok(Ok(String::new()))
}

pub(super) async fn rewind(client: &mut Client, to: &str, args: &Args) -> Result<Report, Stop> {
    let target = match (to, to.parse()) {
        ("", _) => return client.control(Command::ListPrompts).await,
        ("undo", _) => Target::Undo,
        (_, Ok(number)) => Target::Prompt(number),
        _ => {
            return Ok(Err(
                "/rewind takes a prompt's number, or undo. Alone it lists the prompts.".into(),
            ));
        }
    };
    let plan = match client.control(Command::PlanRewind(target)).await? {
        Ok(plan) => plan,
        failed => return Ok(failed),
    };
    client.screen.note(Tone::Yellow, plan.trim_end());
    if client.screen.can_ask() {
        match unless_signalled(&mut client.signals, client.screen.confirm("Rewind?")).await {
            Ok(true) => {}
            Ok(false) | Err(Stop::Signalled(Signal::Interrupt)) => {
                return Ok(Ok("Nothing was rewound.".into()));
            }
            Err(stop) => return Err(stop),
        }
        // The question may have been open for long.
        if client.control(Command::PlanRewind(target)).await? != Ok(plan) {
            return Ok(Err(
                "Files have changed meanwhile, so nothing was rewound. Try again.".into()
            ));
        }
    } else if args.options(false).permission_mode != PermissionMode::BypassPermissions {
        return Ok(Err("Nothing was rewound, since nobody can be asked. Pass --yes.".into()));
    }
    client.control(Command::Rewind(target)).await
}
