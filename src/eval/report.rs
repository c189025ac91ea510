//! The results of runs, as clients get them. The store keeps these types, so a change to how they
//! serialise is a change to its format.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::stats::Tally;

/// pass^k is given up to this k.
const MAX_K: usize = 10;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalStatus"))]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    /// The run says nothing about the agent, as after an outage or with a broken check.
    #[default]
    Error,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalRun"))]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// What `evalTranscript` takes.
    pub id: String,
    pub status: Status,
    /// Why it is an error, or why the agent gave no answer.
    pub cause: Option<String>,
    pub checks: Vec<CheckResult>,
    pub notes: Vec<String>,
    /// Tool calls. These figures count sub-agents, and leave out judges.
    pub calls: usize,
    pub tokens: u64,
    pub cost_usd: f64,
    pub cost_unknown: bool,
    pub duration_ms: u64,
    /// The path of a Markdown file.
    pub transcript: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalCheck"))]
pub struct CheckResult {
    /// Its type and value.
    pub assertion: String,
    pub passed: bool,
    /// What was found, or the judge's reason.
    pub reason: String,
    /// The model whose opinion this is, if it is one.
    pub judge: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalCaseReport"))]
#[serde(rename_all = "camelCase")]
pub struct CaseReport {
    pub name: String,
    /// It had all its runs and no error, and its pass rate reaches its threshold.
    pub ok: bool,
    /// The sum of the next three.
    pub runs: usize,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    /// Among the runs that are not errors. Null if there are none.
    pub pass_rate: Option<f64>,
    /// Wilson's 95% interval for that rate.
    pub interval: [f64; 2],
    /// pass^1, pass^2 and so on: the chance that so many runs all pass.
    pub pass_k: Vec<f64>,
    pub threshold: f64,
    /// This and the next two are means over the runs that are not errors.
    pub calls: f64,
    pub tokens: f64,
    /// Null if the price is not known.
    pub cost_usd: Option<f64>,
    pub results: Vec<Run>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalVersion"))]
pub struct VersionInfo {
    /// As it was named, or `working tree`.
    pub label: String,
    /// Null for the working tree.
    pub commit: Option<String>,
    pub model: String,
}

/// What one command paid for, judges included.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalSpending"))]
#[serde(rename_all = "camelCase")]
pub struct Spending {
    pub runs: usize,
    /// Stored runs that were used, and not paid for again.
    pub reused: usize,
    pub tokens: u64,
    pub cost_usd: f64,
    pub cost_unknown: bool,
    /// The budget ran out before all runs were made.
    pub is_out_of_budget: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct EvalReport {
    /// Whether every case is `ok`.
    pub ok: bool,
    pub time: String,
    pub version: VersionInfo,
    pub cases: Vec<CaseReport>,
    pub spent: Spending,
}

impl Run {
    /// One line for each thing that went wrong.
    pub fn problems(&self) -> Vec<String> {
        let failed = self.checks.iter().filter(|check| !check.passed).map(CheckResult::describe);
        self.cause.iter().cloned().chain(failed).collect()
    }
}

impl CheckResult {
    pub fn describe(&self) -> String {
        let Self { assertion, reason, .. } = self;
        match &self.judge {
            Some(model) => format!("{assertion}: in the opinion of the model {model}: {reason}"),
            None if reason.is_empty() => assertion.clone(),
            None => format!("{assertion}: {reason}"),
        }
    }
}

impl CaseReport {
    /// `wanted` is how many runs it should have had.
    pub(super) fn new(case: &Case, results: Vec<Run>, wanted: usize) -> Self {
        let counted: Vec<_> = results.iter().filter(|run| run.status != Status::Error).collect();
        let tally = tally(&results);
        let mean = |figure: fn(&Run) -> f64| {
            counted.iter().fold(0.0, |sum, run| sum + figure(run)) / tally.runs.max(1) as f64
        };
        let errors = results.len() - tally.runs;
        Self {
            name: case.name.clone(),
            ok: errors == 0 && tally.runs >= wanted && tally.rate() >= case.threshold - 1e-9,
            runs: results.len(),
            passed: tally.passed,
            failed: tally.runs - tally.passed,
            errors,
            pass_rate: (tally.runs > 0).then(|| tally.rate()),
            interval: tally.interval(),
            pass_k: (1..=tally.runs.min(MAX_K)).map(|k| tally.all_pass(k)).collect(),
            threshold: case.threshold,
            calls: mean(|run| run.calls as f64),
            tokens: mean(|run| run.tokens as f64),
            cost_usd: counted.iter().all(|run| !run.cost_unknown).then(|| mean(|run| run.cost_usd)),
            results,
        }
    }

    pub fn tally(&self) -> Tally {
        Tally { passed: self.passed, runs: self.passed + self.failed }
    }

    /// The runs that did not pass, one for each way of going wrong, with how many went that way.
    pub fn distinct_problems(&self) -> Vec<(&Run, usize)> {
        let way = |run: &Run| {
            let failed = run.checks.iter().map(|check| check.passed);
            (run.status, run.cause.clone(), failed.collect::<Vec<_>>())
        };
        let mut distinct: Vec<(&Run, usize)> = Vec::new();
        for run in self.results.iter().filter(|run| run.status != Status::Passed) {
            match distinct.iter_mut().find(|(known, _)| way(known) == way(run)) {
                Some((_, count)) => *count += 1,
                None => distinct.push((run, 1)),
            }
        }
        distinct
    }
}

/// Errors do not count.
pub(super) fn tally(runs: &[Run]) -> Tally {
    let count = |status| runs.iter().filter(|run| run.status == status).count();
    let passed = count(Status::Passed);
    Tally { passed, runs: passed + count(Status::Failed) }
}
