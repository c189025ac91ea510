//! Compares two versions, case by case, with as many runs as it takes to tell.

use serde::Serialize;

use super::harness::{Harness, Purpose};
use super::report::{CaseReport, Spending, VersionInfo};
use super::run::Trial;
use super::stats::{self, DEFAULT_MAX_RUNS, STEP, Verdict};
use crate::protocol::{FileChange, Result};

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalCaseDiff"))]
pub struct CaseDiff {
    pub verdict: Verdict,
    /// The case on the second version.
    #[serde(flatten)]
    pub after: CaseReport,
    /// The case on the first.
    pub before: CaseReport,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalDiff"))]
#[serde(rename_all = "camelCase")]
pub struct DiffReport {
    /// No case is worse, and none was kept from a verdict by errors or by the budget.
    pub ok: bool,
    pub before: VersionInfo,
    pub after: VersionInfo,
    pub cases: Vec<CaseDiff>,
    /// What the second version changes in the agent.
    pub changes: Vec<FileChange>,
    /// With `instructionsOnly`, the changed files that were not used.
    pub left_out: Vec<String>,
    pub spent: Spending,
}

impl CaseDiff {
    pub fn has_errors(&self) -> bool {
        self.before.errors + self.after.errors > 0
    }
}

/// Each of `before` and `after` is a commit or a model. With no `after`, it is the working tree.
pub async fn diff(harness: &Harness, before: &str, after: Option<&str>) -> Result<DiffReport> {
    let runner = &harness.runner;
    let (old, mut new) = (runner.draft(Some(before)).await?, runner.draft(after).await?);
    let mut left_out = Vec::new();
    if harness.settings.instructions_only {
        left_out = new.keep_only_instructions(&old, &runner.place);
    }
    let changes = new.changes_from(&old, &runner.place, &runner.env.secrets());
    let (old, new) = (runner.load(old, false).await?, runner.load(new, true).await?);
    let judge = harness.judge(&old).await?;
    let cases =
        compare(harness, &harness.trials(&old, &judge), &harness.trials(&new, &judge)).await?;

    harness.note_in_history(&old, &Vec::from_iter(cases.iter().map(|it| &it.before))).await?;
    harness.note_in_history(&new, &Vec::from_iter(cases.iter().map(|it| &it.after))).await?;
    let spent = harness.spending();
    let is_fine = |case: &CaseDiff| case.verdict != Verdict::Worse && !case.has_errors();
    let ok = cases.iter().all(is_fine) && !spent.is_out_of_budget;
    Ok(DiffReport { ok, before: old.info(), after: new.info(), cases, changes, left_out, spent })
}

/// The two lists have the same cases.
pub(super) async fn compare(
    harness: &Harness,
    old: &[Trial],
    new: &[Trial],
) -> Result<Vec<CaseDiff>> {
    let settings = &harness.settings;
    let most = settings.max_runs.map_or(DEFAULT_MAX_RUNS, |count| count.get() as usize);
    let first = |trial: &Trial| match settings.repeat {
        Some(count) => count.get() as usize,
        None => trial.case.repeat.max(STEP).min(most),
    };
    // Each case that has no verdict yet, with the runs that it is to have on each side.
    let mut open: Vec<_> = old.iter().map(first).enumerate().collect();
    let mut done = Vec::new();
    while !open.is_empty() {
        let sides =
            [old, new].map(|trials| open.iter().map(|(case, count)| (&trials[*case], *count)));
        let wanted: Vec<_> = sides.into_iter().flatten().collect();
        let labels = [old, new].map(|trials| &trials[0].version.draft.label);
        harness
            .fill(&wanted, Purpose::Compare, &format!("Comparing {} with {}", labels[0], labels[1]))
            .await?;
        open.retain_mut(|(case, count)| {
            let [before, after] = [old, new].map(|trials| harness.report(&trials[*case], *count));
            let verdict = match (before.tally(), after.tally()) {
                (a, b) if a.runs < *count || b.runs < *count => Some(Verdict::Unsure),
                _ if old[*case].key == new[*case].key => Some(Verdict::Same),
                (a, b) => stats::compare(a, b, old.len(), *count < most),
            };
            *count = most.min(*count + STEP);
            done.extend(verdict.map(|verdict| (*case, CaseDiff { verdict, after, before })));
            verdict.is_none()
        });
    }
    done.sort_by_key(|(case, _)| *case);
    Ok(done.into_iter().map(|(_, case)| case).collect())
}
