//! A plain eval: each case on one version.

use super::harness::{Harness, Purpose};
use super::report::EvalReport;
use crate::protocol::{Result, now};

pub async fn run_cases(harness: &Harness) -> Result<EvalReport> {
    let runner = &harness.runner;
    let version = runner.load(runner.draft(None).await?, true).await?;
    let trials = harness.trials(&version, &harness.judge(&version).await?);
    let repeat = harness.settings.repeat.map(|count| count.get() as usize);
    let wanted: Vec<_> = trials.iter().map(|it| (it, repeat.unwrap_or(it.case.repeat))).collect();
    harness.fill(&wanted, Purpose::Test, "Running the cases").await?;

    let cases: Vec<_> = wanted.iter().map(|(trial, count)| harness.report(trial, *count)).collect();
    harness.note_in_history(&version, &Vec::from_iter(&cases)).await?;
    let (ok, spent) = (cases.iter().all(|case| case.ok), harness.spending());
    if !spent.is_out_of_budget {
        harness.finish();
    }
    let report = EvalReport { ok, time: now(), version: version.info(), cases, spent };
    harness.store.set_last(&report)?;
    Ok(report)
}
