//! Takes files, memory, skills and the conversation back to an earlier point. A rewind is recorded
//! like any other change, which is what lets it be undone, or repeated after a crash. All of it
//! blocks, and gives text that is ready to show.

mod kept;
mod live;
mod report;
mod steps;

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

pub(super) use steps::end_cut_off;

use crate::env::Env;
use crate::files::{self, text};
use crate::journal::{self, Entry, Journal, Log, Route};
use crate::memory;
use crate::snapshot::{ChangeKind, Plan, SnapshotId, Store};
use kept::Kept;
use steps::Steps;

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

struct Proposal {
    route: Route,
    /// Where it leads, as in "Rewind to …".
    goal: String,
    /// Ends a command that a crash cut off, and is not in the journal yet.
    ending: Option<Entry>,
    steps: Steps,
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
        let store = Store::open(self.dir, self.env);
        let wanted: HashSet<_> = self.log.current().map(|line| line.id).collect();
        let steps = Steps::read(self.log, &wanted, end_cut_off(self.log, &store)?.as_ref());
        let mut diff =
            if steps.recorded.is_empty() { String::new() } else { store.diff(&steps.recorded)? };
        for (path, cause) in &steps.unrecorded {
            diff += &text::one_line(&format!("[{path} was changed, and is not shown: {cause}]"));
            diff.push('\n');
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
        let Proposal { ending, steps, plan, kept, .. } = &proposal;
        if let Some(ending) = ending {
            let appended = journal.append(ending);
            appended.map_err(|error| format!("Nothing was rewound: {}", unwritten(error)))?;
        }
        if !steps.recorded.is_empty() {
            let note = |record: &SnapshotId| {
                let paths = plan.changes.iter().map(|change| change.path.clone()).collect();
                let record = record.to_string();
                let entry = Entry::Changed {
                    paths,
                    record: Some(record.clone()),
                    cause: None,
                    rewind: true,
                };
                journal.append(&entry).map_err(|error| {
                    // The entry is still queued, and is written once the disk takes it.
                    journal.append(&Entry::Unchanged { record }).ok();
                    unwritten(error)
                })
            };
            let store = Store::open(self.dir, self.env);
            memory::follow_rewind(self.dir, self.env, || store.apply(plan, note))?;
        }
        if plan.changes.iter().any(|change| change.kind == ChangeKind::Delete) {
            report += "The deleted files are in .gitagent/trash/.\n";
        }
        let committed = kept.commit(self, &format!("Rewind to {}", target.name()));
        let remark = committed.unwrap_or_else(|cause| {
            Some(format!("Memory and skills are restored, but not committed: {cause}"))
        });
        report.extend(remark.map(|remark| remark + "\n"));
        let entry = Entry::Rewind { from: self.log.before_unfinished_rewind() };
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
        let store = Store::open(self.dir, self.env);
        // Without it the plan says that a command has no snapshot, and the rest can go back.
        let ending = end_cut_off(self.log, &store).ok().flatten();
        let steps = Steps::read(self.log, &route.undone, ending.as_ref());
        let (mut plan, mut kept) = (Plan::default(), Kept::default());
        if !steps.recorded.is_empty() {
            let planned = store.plan(&steps.recorded);
            plan = planned.map_err(|cause| format!("Nothing can be rewound: {cause}"))?;
            kept = Kept::sort_out(self, &store, &mut plan)?;
        }
        Ok(Proposal { route, goal, ending, steps, plan, kept })
    }
}

impl Target {
    fn name(self) -> String {
        match self {
            Self::Prompt(number) => format!("before prompt {number}"),
            Self::Undo => "before the last rewind".into(),
        }
    }
}
