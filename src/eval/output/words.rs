//! The phrases that the terminal and the files share.

use crate::eval::diff::{CaseDiff, DiffReport};
use crate::eval::report::{CaseReport, EvalReport, Run, Spending, VersionInfo};
use crate::eval::stats::Verdict;
use crate::files::text::{self, count};

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn version(VersionInfo { label, commit, model }: &VersionInfo) -> String {
    match commit.as_deref().map(|it| text::head(it, 7)) {
        Some(short) if label.starts_with(short) => format!("{short} on {model}"),
        Some(short) => format!("{label} ({short}) on {model}"),
        None => format!("{label} on {model}"),
    }
}

/// `passed`, `failed`, `error` or `not run`.
pub fn outcome(case: &CaseReport) -> &'static str {
    match case.pass_rate {
        _ if case.ok => "passed",
        Some(rate) if rate < case.threshold => "failed",
        _ if case.errors > 0 => "error",
        _ => "not run",
    }
}

/// Such as `3/4, 1 error`.
pub fn passes(case: &CaseReport) -> String {
    let results = format!("{}/{}", case.passed, case.passed + case.failed);
    match case.errors {
        0 => results,
        errors if errors == case.runs => count(errors, "error"),
        errors => format!("{results}, {}", count(errors, "error")),
    }
}

/// The pass rate with its interval, pass^k, and the means of calls, tokens and cost.
pub fn figures(case: &CaseReport) -> [String; 5] {
    let Some(rate) = case.pass_rate else { return Default::default() };
    let [low, high] = case.interval.map(|end| (end * 100.0).round());
    let k = case.pass_k.len().min(3);
    [
        format!("{} ({low}–{high})", percent(rate)),
        format!("pass^{k} {}", percent(case.pass_k[k - 1])),
        calls(case),
        format!("{:.0}", case.tokens),
        cost(case),
    ]
}

/// The change in passes, calls, tokens and cost.
pub fn changes(CaseDiff { before, after, .. }: &CaseDiff) -> [String; 4] {
    let change = |figure: fn(&CaseReport) -> String| match [before, after].map(figure) {
        _ if before.pass_rate.is_none() || after.pass_rate.is_none() => String::new(),
        [old, new] if old == new => new,
        [old, new] => format!("{old} → {new}"),
    };
    let passes = format!("{} → {}", passes(before), passes(after));
    [passes, change(calls), change(|it| format!("{:.0}", it.tokens)), change(cost)]
}

fn calls(case: &CaseReport) -> String {
    ((case.calls * 10.0).round() / 10.0).to_string()
}

fn cost(case: &CaseReport) -> String {
    case.cost_usd.map_or("unknown".into(), |usd| format!("${usd:.4}"))
}

/// What went wrong in a run that `times` runs were like.
pub fn problems(run: &Run, times: usize) -> Vec<String> {
    let mut lines = run.problems();
    if let Some(first) = lines.first_mut().filter(|_| times > 1) {
        *first += &format!(" ({times} runs)");
    }
    lines.into_iter().chain(run.notes.clone()).collect()
}

pub fn eval_summary(report: &EvalReport) -> String {
    let outcomes: Vec<_> = report.cases.iter().map(outcome).collect();
    let kinds = [
        ("passed", "passed"),
        ("failed", "failed"),
        ("error", "with errors"),
        ("not run", "not run"),
    ];
    summary(&outcomes, &kinds)
}

pub fn diff_summary(report: &DiffReport) -> String {
    let verdicts: Vec<_> = report.cases.iter().map(|case| case.verdict.name()).collect();
    let kinds = [Verdict::Worse, Verdict::Better, Verdict::Same, Verdict::Unsure]
        .map(|it| (it.name(), it.name()));
    summary(&verdicts, &kinds)
}

fn summary(all: &[&str], kinds: &[(&str, &str)]) -> String {
    let counted =
        kinds.iter().map(|(kind, word)| (all.iter().filter(|it| *it == kind).count(), word));
    let parts: Vec<_> = counted
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .collect();
    format!("{}: {}", count(all.len(), "case"), parts.join(", "))
}

pub fn spending(spent: &Spending) -> String {
    let cost = match spent.cost_usd {
        0.0 if spent.cost_unknown => "cost unknown".into(),
        usd if spent.cost_unknown => format!("${usd:.4} and an unknown cost"),
        usd => format!("${usd:.4}"),
    };
    let reused = if spent.reused > 0 {
        format!(" and {} from earlier", spent.reused)
    } else {
        String::new()
    };
    format!("{}{reused} · {} tokens · {cost}", count(spent.runs, "new run"), spent.tokens)
}

pub const OUT_OF_BUDGET: &str =
    "The budget ran out. The finished runs are kept, so the same command goes on from here.";
