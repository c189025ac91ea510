//! A rewind's plan and its outcome, in words.

use crate::files::text::one_line;
use crate::session::{KeepReason, KeptFile, PlannedFile, RewindPlan, Rewound};
use crate::snapshot::ChangeKind;

const MOST_LISTED: usize = 200;

pub(super) fn prompts(titles: &[String]) -> String {
    let rows: String = (1..).zip(titles).map(|(n, title)| format!("{n:>3}  {title}\n")).collect();
    if rows.is_empty() { "No prompts yet.\n".into() } else { rows }
}

pub(super) fn plan(plan: &RewindPlan) -> String {
    format!("Rewind to {}\n{}", goal(plan), details(plan))
}

/// The plan's details are left out if the user has just been shown them.
pub(super) fn outcome(Rewound { plan, trash, remarks }: &Rewound, was_shown: bool) -> String {
    let mut text = format!("Rewound to {}\n", goal(plan));
    if !was_shown {
        text += &details(plan);
    }
    text.extend(trash.iter().map(|trash| format!("The deleted files are in {trash}.\n")));
    text.extend(remarks.iter().map(|remark| format!("{remark}\n")));
    text
}

fn goal(RewindPlan { target, title, .. }: &RewindPlan) -> String {
    title.as_ref().map_or_else(|| target.name(), |title| format!("{}: {title}", target.name()))
}

fn details(plan: &RewindPlan) -> String {
    let (by_commands, by_edits): (Vec<_>, Vec<_>) =
        plan.files.iter().partition(|it| it.is_by_command);
    let mut lines: Vec<_> = listed(by_edits.into_iter().map(row)).collect();
    lines.extend(listed(plan.kept.iter().map(kept_row)));
    if !by_commands.is_empty() {
        let what = if plan.has_whole_prompts { "a prompt" } else { "a command" };
        lines.push(format!("Changed while {what} ran, so possibly by someone else:"));
        lines.extend(listed(by_commands.into_iter().map(row)));
    }
    for command in &plan.earlier_versions {
        lines.push(format!("For a file as it was before the work that was cut off: {command}"));
    }
    if plan.lacks_snapshot {
        lines.push("A command has no snapshot, so its changes to files stay.".into());
    }
    if plan.has_damaged_snapshot {
        lines.push("A command's snapshot is damaged, so its changes to files stay.".into());
    }
    if lines.is_empty() {
        lines.push("No file changes.".into());
    }
    match plan.dropped_prompts {
        0 => {}
        1 => lines.push("1 prompt leaves the conversation.".into()),
        count => lines.push(format!("{count} prompts leave the conversation.")),
    }
    lines.join("\n") + "\n"
}

fn row(PlannedFile { path, action, .. }: &PlannedFile) -> String {
    let (word, note) = match action {
        ChangeKind::Restore => ("restore", ""),
        ChangeKind::Delete => ("delete", ""),
        ChangeKind::Create => ("create", ""),
        ChangeKind::Merge => ("merge", " (other edits are kept)"),
    };
    format!("  {word:<8} {}{note}", one_line(path))
}

fn kept_row(KeptFile { path, reason }: &KeptFile) -> String {
    let why = match reason {
        KeepReason::ChangedAfterCrash => "may have changed after the session was cut off".into(),
        KeepReason::LeftOutSince => "left out of snapshots since, so its changes stay".into(),
        KeepReason::EditedSince => "edited since, so it is left as it is".into(),
        KeepReason::DamagedCopy => "its stored copy is damaged".into(),
        KeepReason::NotRecorded(cause) => {
            format!("the session's change stays: {}", one_line(cause))
        }
    };
    format!("  keep     {} ({why})", one_line(path))
}

fn listed(rows: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = rows.len().saturating_sub(MOST_LISTED);
    rows.take(MOST_LISTED).chain((more > 0).then(|| format!("  and {more} more")))
}
