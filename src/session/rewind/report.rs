//! Puts a rewind's plan into words.

use std::collections::{BTreeMap, BTreeSet};

use super::Proposal;
use crate::files::text::one_line;
use crate::snapshot::{Change, ChangeKind, Store};

const MOST_LISTED: usize = 200;

impl Proposal {
    pub(super) fn describe(&self, verb: &str) -> String {
        let Self { plan, steps, .. } = self;
        let mut lines = vec![format!("{verb} to {}", self.goal)];
        let (by_commands, by_edits): (Vec<_>, Vec<_>) =
            plan.changes.iter().partition(|change| change.is_by_command);
        lines.extend(listed(by_edits.into_iter().map(row)));
        let kept = self.kept_files().into_iter();
        lines.extend(listed(
            kept.map(|(path, why)| format!("  keep     {} ({why})", one_line(path))),
        ));
        if !by_commands.is_empty() {
            let what = if steps.has_whole_prompts { "a prompt" } else { "a command" };
            lines.push(format!("Changed while {what} ran, so possibly by someone else:"));
            lines.extend(listed(by_commands.into_iter().map(row)));
        }
        let earlier: BTreeSet<_> = plan.unsure.values().map(Store::command_to_show).collect();
        for command in earlier {
            lines.push(format!("For a file as it was before the work that was cut off: {command}"));
        }
        if steps.lacks_snapshot {
            lines.push("A command has no snapshot, so its changes to files stay.".into());
        }
        if plan.lost_commands > 0 {
            lines.push("A command's snapshot is damaged, so its changes to files stay.".into());
        }
        if lines.len() == 1 {
            lines.push("No file changes.".into());
        }
        match self.route.dropped {
            0 => {}
            1 => lines.push("1 prompt leaves the conversation.".into()),
            count => lines.push(format!("{count} prompts leave the conversation.")),
        }
        lines.join("\n") + "\n"
    }

    /// The files in which some change stays, each with the reason.
    fn kept_files(&self) -> BTreeMap<&str, String> {
        let Self { plan, steps, .. } = self;
        let groups: [(Vec<&String>, &str); 4] = [
            (plan.unsure.keys().collect(), "may have changed after the session was cut off"),
            (plan.unseen.iter().collect(), "left out of snapshots since, so its changes stay"),
            (plan.conflicts.iter().collect(), "edited since, so it is left as it is"),
            (plan.lost.iter().collect(), "its stored copy is damaged"),
        ];
        let mut kept = BTreeMap::new();
        for (paths, why) in groups {
            kept.extend(paths.into_iter().map(|path| (path.as_str(), why.to_owned())));
        }
        for (path, cause) in &steps.unrecorded {
            kept.insert(path.as_str(), format!("the session's change stays: {}", one_line(cause)));
        }
        kept
    }
}

fn row(Change { path, kind, .. }: &Change) -> String {
    let (word, note) = match kind {
        ChangeKind::Restore => ("restore", ""),
        ChangeKind::Delete => ("delete", ""),
        ChangeKind::Create => ("create", ""),
        ChangeKind::Merge => ("merge", " (other edits are kept)"),
    };
    format!("  {word:<8} {}{note}", one_line(path))
}

fn listed(rows: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = rows.len().saturating_sub(MOST_LISTED);
    rows.take(MOST_LISTED).chain((more > 0).then(|| format!("  and {more} more")))
}
