//! Takes files, memory, skills and the conversation back to an earlier point. A rewind is recorded
//! like any other change, which is what lets it be undone, or repeated after a crash. All of it
//! blocks, and gives text that is ready to show.

mod kept;
mod live;

use std::path::Path;

use serde::Deserialize;

use crate::env::Env;
use crate::files::{self, text};
use crate::journal::{self, Entry, Journal, Log, Route, Span};
use crate::memory;
use crate::snapshot::{ChangeKind, Plan, SnapshotId, Store};
use kept::Kept;

const MOST_LISTED: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    /// Before this prompt, counted from 1.
    Prompt(u32),
    /// Just before the last rewind.
    Undo,
}

pub struct Rewinder<'a> {
    pub dir: &'a Path,
    pub env: &'a Env,
    pub log: &'a Log,
}

type Pair = (SnapshotId, SnapshotId);

struct Proposal {
    route: Route,
    /// Where it leads, as in "Rewind to …".
    goal: String,
    /// `None` if there is no snapshot to go back to.
    files: Option<Files>,
}

struct Files {
    store: Store,
    now: SnapshotId,
    plan: Plan,
    kept: Kept,
}

impl Rewinder<'_> {
    pub fn prompts(&self) -> String {
        let rows = self.log.prompts().zip(1..);
        let rows =
            rows.map(|((_, prompt), n): (_, u32)| format!("{n:>3}  {}\n", journal::title(prompt)));
        Some(rows.collect())
            .filter(|it: &String| !it.is_empty())
            .unwrap_or("No prompts yet.\n".into())
    }

    /// What the session has changed.
    pub fn diff(&self) -> Result<String, String> {
        let spans = self.log.spans();
        let mut diff = String::new();
        if spans.iter().any(|span| span.before.is_some()) {
            let store = Store::open(self.dir, self.env)?;
            diff = store.diff(&pairs(&spans, || self.take(&store))?)?;
        }
        if diff.is_empty() {
            diff = "No changes to files are recorded in this session.\n".into();
        }
        Ok(self.env.secrets().mask(&diff).into_owned())
    }

    /// What a rewind would do.
    pub fn plan(&self, target: Target) -> Result<String, String> {
        self.propose(target).map(|proposal| proposal.describe("Rewind"))
    }

    /// `shown` is the plan that was agreed to. If it no longer holds, nothing is done.
    pub fn apply(
        &self,
        journal: &mut Journal,
        target: Target,
        shown: Option<&str>,
    ) -> Result<String, String> {
        let _lock = memory::lock(self.dir)?;
        let proposal = self.propose(target)?;
        if shown.is_some_and(|shown| shown != proposal.describe("Rewind")) {
            return Err("Files have changed meanwhile, so nothing was rewound. Try again.".into());
        }
        let path = journal.path().to_string_lossy().into_owned();
        let unwritten = |error| files::describe(&error, &path);
        let mut report = proposal.describe("Rewound");
        if let Some(Files { store, now, plan, kept }) = &proposal.files {
            if let Err(error) = journal.append(&Entry::Before { snapshot: Some(now.to_string()) }) {
                // It waits with the other for the disk to take them.
                journal.append(&Entry::After { snapshot: now.to_string(), late: false }).ok();
                return Err(format!("Nothing was rewound: {}", unwritten(error)));
            }
            let restored = store.apply(plan).and_then(|()| kept.write(self.dir));
            // Without this entry, the span ends at the next snapshot.
            if let Ok(after) = self.take(store) {
                journal.append(&Entry::After { snapshot: after.to_string(), late: false }).ok();
            }
            restored.map_err(|cause| format!("The rewind is not complete: {cause}"))?;
            if plan.changes.iter().any(|change| change.kind == ChangeKind::Delete) {
                report += "The deleted files are in .gitagent/trash/.\n";
            }
            if let Err(cause) = kept.commit(self, &format!("Rewind to {}", target.name())) {
                report += &format!("Memory and skills are restored, but not committed: {cause}\n");
            }
        }
        let entry = Entry::Rewind { from: self.log.tip() };
        journal.append_to(Some(proposal.route.to), &entry).map_err(|error| {
            format!("The files are rewound, but not yet the conversation: {}", unwritten(error))
        })?;
        Ok(report)
    }

    fn propose(&self, target: Target) -> Result<Proposal, String> {
        let mut goal = target.name();
        let route = match target {
            Target::Undo => {
                self.log.route_to_undo().ok_or("This session has no rewind to undo.")?
            }
            Target::Prompt(number) => {
                let route = self.log.route_to_prompt(number).ok_or_else(|| {
                    format!("There is no prompt {number}.\n{}", self.prompts().trim_end())
                })?;
                let prompt = self.log.prompts().nth(number as usize - 1);
                goal.extend(prompt.map(|(_, prompt)| format!(": {}", journal::title(prompt))));
                route
            }
        };
        let mut files = None;
        if route.spans.iter().any(|span| span.before.is_some()) {
            let store = Store::open(self.dir, self.env)?;
            let now = self.take(&store)?;
            let spans = pairs(&route.spans, || Ok(now.clone()))?;
            let planned = store.plan(&spans, &now);
            let mut plan = planned.map_err(|cause| format!("Nothing can be rewound: {cause}"))?;
            let kept = Kept::sort_out(self, &store, &spans, &now, &mut plan)?;
            files = Some(Files { store, now, plan, kept });
        }
        Ok(Proposal { route, goal, files })
    }

    fn take(&self, store: &Store) -> Result<SnapshotId, String> {
        store.take(&self.log.header()?.session).map(|taken| taken.id)
    }
}

/// A span that is still open ends `now`.
fn pairs(
    spans: &[Span],
    now: impl Fn() -> Result<SnapshotId, String>,
) -> Result<Vec<Pair>, String> {
    let id = |text: &str| serde_json::from_value(text.into()).map_err(|error| error.to_string());
    let known = spans.iter().filter_map(|span| Some((span.before.as_deref()?, &span.after)));
    known
        .map(|(before, after)| Ok((id(before)?, after.as_deref().map_or_else(&now, id)?)))
        .collect()
}

impl Target {
    fn name(self) -> String {
        match self {
            Self::Prompt(number) => format!("before prompt {number}"),
            Self::Undo => "before the last rewind".into(),
        }
    }
}

impl Proposal {
    fn describe(&self, verb: &str) -> String {
        let mut rows = Vec::new();
        let mut conflicts: &[String] = &[];
        if let Some(Files { plan, kept, .. }) = &self.files {
            rows.extend(plan.changes.iter().map(|change| (change.path.as_str(), change.kind)));
            rows.extend(kept.changes());
            rows.sort_by_key(|(path, _)| *path);
            conflicts = &plan.conflicts;
        }
        let mut lines = vec![format!("{verb} to {}", self.goal)];
        lines.extend(listed(rows.iter().map(|(path, kind)| {
            let (word, note) = match kind {
                ChangeKind::Restore => ("restore", ""),
                ChangeKind::Delete => ("delete", ""),
                ChangeKind::Create => ("create", ""),
                ChangeKind::Merge => ("merge", " (other edits are kept)"),
            };
            format!("  {word:<8} {}{note}", text::one_line(path))
        })));
        lines.extend(listed(conflicts.iter().map(|path| {
            format!("  keep     {} (edited since, so it is left as it is)", text::one_line(path))
        })));
        let unseen: Vec<_> = self.files.iter().flat_map(|files| &files.plan.unseen).collect();
        lines.extend(listed(unseen.into_iter().map(|path| {
            format!(
                "  keep     {} (left out of snapshots since, so its changes stay)",
                text::one_line(path)
            )
        })));
        if rows.is_empty() {
            lines.push("No file changes.".into());
        }
        match self.route.dropped {
            0 => {}
            1 => lines.push("1 prompt leaves the conversation.".into()),
            count => lines.push(format!("{count} prompts leave the conversation.")),
        }
        let spans = &self.route.spans;
        if spans.iter().any(|span| span.before.is_none()) {
            lines.push("A prompt has no snapshot, so its changes to files stay.".into());
        }
        if spans.iter().any(|span| span.before.is_some() && span.is_late) {
            lines.push(
                "A prompt was cut off, so edits that others made after it may be among these."
                    .into(),
            );
        }
        lines.join("\n") + "\n"
    }
}

fn listed(rows: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = rows.len().saturating_sub(MOST_LISTED);
    rows.take(MOST_LISTED).chain((more > 0).then(|| format!("  and {more} more")))
}
