//! The slash commands that the session answers.

use super::client::Client;
use super::screen::Tone;
use super::unless_signalled;
use super::{Signal, Stop, Stream, rewind_text};
use crate::session::{Answer, Command, Target};

/// What is left to show.
type Report = Result<String, String>;

pub(super) async fn send(client: &mut Client, command: Command) -> Result<Report, Stop> {
    let answer = client.control(command).await?;
    Ok(answer.map(|answer| match answer {
        Answer::Switched { model, .. } => format!("The model is now {model}."),
        // The `compacted` message has been shown.
        Answer::Compacted { done: true } => String::new(),
        Answer::Compacted { done: false } => "There is too little to compact.".into(),
        Answer::Cleared => "The conversation starts afresh.".into(),
        Answer::Diff { text } if text.is_empty() => {
            "No changes to files are recorded in this session.".into()
        }
        Answer::Diff { text } => text,
        Answer::Prompts { titles } => rewind_text::prompts(&titles),
        Answer::Plan(plan) => rewind_text::plan(&plan),
        Answer::Rewound(rewound) => rewind_text::outcome(&rewound, false),
    }))
}

pub(super) async fn diff(client: &mut Client) -> Result<Report, Stop> {
    let report = send(client, Command::Diff).await?;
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

/// `yes` stands in for a person who cannot be asked.
pub(super) async fn rewind(client: &mut Client, to: &str, yes: bool) -> Result<Report, Stop> {
    let target = match (to, to.parse()) {
        ("", _) => return send(client, Command::ListPrompts).await,
        ("undo", _) => Target::Undo,
        (_, Ok(number)) => Target::Prompt(number),
        _ => {
            return Ok(Err(
                "/rewind takes a prompt's number, or undo. Alone it lists the prompts.".into(),
            ));
        }
    };
    let plan = match client.control(Command::PlanRewind(target)).await? {
        Ok(Answer::Plan(plan)) => plan,
        other => return Ok(other.map(|_| String::new())),
    };
    client.screen.note(Tone::Yellow, rewind_text::plan(&plan).trim_end());
    if client.screen.can_ask() {
        match unless_signalled(&mut client.signals, client.screen.confirm("Rewind?")).await {
            Ok(true) => {}
            Ok(false) | Err(Stop::Signalled(Signal::Interrupt)) => {
                return Ok(Ok("Nothing was rewound.".into()));
            }
            Err(stop) => return Err(stop),
        }
    } else if !yes {
        return Ok(Err("Nothing was rewound, since nobody can be asked. Pass --yes.".into()));
    }
    send(client, Command::Rewind { target, agreed: Some(Box::new(plan)) }).await
}
