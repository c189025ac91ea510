//! The slash commands that the session answers. Each gives what is left to show.

use super::client::Client;
use super::screen::Tone;
use super::stop::unless_interrupted;
use super::{Stop, Stream, rewind_text};
use crate::files::text::one_line;
use crate::policy::{PermissionMode, PermissionSummary};
use crate::protocol::{Effort, Result, bail};
use crate::session::{Answer, Command, Target};

pub(super) async fn send(client: &mut Client, command: Command) -> Result<String, Stop> {
    Ok(match client.control(command).await? {
        Answer::Switched { model } => format!("The model is now {model}."),
        Answer::Effort { effort } => describe_effort(effort),
        // The `compacted` message has been shown.
        Answer::Compacted { done: true } | Answer::Dropped => String::new(),
        Answer::Compacted { done: false } => "There is too little to compact.".into(),
        Answer::Permissions(summary) => describe_permissions(&summary),
        Answer::Cleared => "The conversation starts afresh.".into(),
        Answer::Diff { text } if text.is_empty() => {
            "No changes to files are recorded in this session.".into()
        }
        Answer::Diff { text } => text,
        Answer::Prompts { titles, .. } => rewind_text::prompts(&titles),
        Answer::Plan(plan) => rewind_text::plan(&plan),
        Answer::Rewound(rewound) => rewind_text::outcome(&rewound, false),
    })
}

pub(super) async fn permissions(client: &mut Client, word: &str) -> Result<String, Stop> {
    let command = match (word, PermissionMode::parse(word)) {
        ("", _) => Command::ListPermissions,
        ("forget", _) => Command::ForgetGrants,
        (_, Ok(mode)) => Command::SetPermissionMode(Some(mode)),
        (_, Err(cause)) => bail!("Nothing was changed: {cause}."),
    };
    send(client, command).await
}

pub(super) async fn toggle_plan(client: &mut Client) -> Result<String, Stop> {
    let listed = client.control(Command::ListPermissions).await?;
    let plan = Some(PermissionMode::Plan);
    let is_on = matches!(listed, Answer::Permissions(summary) if summary.mode == plan);
    client.control(Command::SetPermissionMode(plan.filter(|_| !is_on))).await?;
    let state = if is_on { "off" } else { "on: nothing is changed until /plan ends it" };
    Ok(format!("Plan mode is {state}."))
}

fn describe_permissions(
    PermissionSummary { mode, allow, ask, deny, always }: &PermissionSummary,
) -> String {
    let lists = [("deny", deny), ("ask", ask), ("allow", allow), ("always", always)];
    let rows = lists.iter().flat_map(|(name, rules)| {
        rules.iter().map(move |rule| format!("\n{name:8}{}", one_line(rule)))
    });
    format!("Mode: {}{}", mode.map_or("none set", PermissionMode::name), rows.collect::<String>())
}

pub(super) async fn effort(client: &mut Client, level: &str) -> Result<String, Stop> {
    match (level, level.parse()) {
        ("", _) => Ok(describe_effort(client.loaded.as_ref().and_then(|it| it.effort))),
        ("default", _) => send(client, Command::SetEffort(None)).await,
        (_, Ok(effort)) => send(client, Command::SetEffort(Some(effort))).await,
        _ => bail!("/effort takes low, medium, high, max or default."),
    }
}

fn describe_effort(effort: Option<Effort>) -> String {
    format!("The effort is {}.", effort.map_or("the model's default", Effort::name))
}

pub(super) async fn diff(client: &mut Client) -> Result<String, Stop> {
    let diff = send(client, Command::Diff).await?;
    let screen = &client.screen;
    if !screen.is_live {
        return Ok(diff);
    }
    let lines = diff.lines().map(|line| match line.chars().next() {
        Some('+') => screen.paint(Tone::Green, line),
        Some('-') => screen.paint(Tone::Red, line),
        Some('@') => screen.paint(Tone::Cyan, line),
        _ => screen.paint(Tone::Dim, line),
    });
    screen.terminal.write(Stream::Stdout, &lines.map(|line| line + "\n").collect::<String>());
    Ok(String::new())
}

/// `yes` stands in for a person who cannot be asked.
pub(super) async fn rewind(client: &mut Client, to: &str, yes: bool) -> Result<String, Stop> {
    let target = match (to, to.parse()) {
        ("", _) => return send(client, Command::ListPrompts).await,
        ("undo", _) => Target::Undo,
        (_, Ok(number)) => Target::Prompt(number),
        _ => bail!("/rewind takes a prompt's number, or undo. Alone it lists the prompts."),
    };
    let Answer::Plan(plan) = client.control(Command::PlanRewind(target)).await? else {
        return Ok(String::new());
    };
    client.screen.note(Tone::Yellow, rewind_text::plan(&plan).trim_end());
    if client.screen.can_ask() {
        let asked =
            unless_interrupted(&mut client.signals, client.screen.confirm("Rewind?")).await?;
        if asked != Some(true) {
            return Ok("Nothing was rewound.".into());
        }
    } else if !yes {
        bail!("Nothing was rewound, since nobody can be asked. Pass --yes.");
    }
    send(client, Command::Rewind { target, agreed: Some(Box::new(plan)) }).await
}
