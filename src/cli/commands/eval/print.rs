//! The reports of `gitagent eval`, for a terminal. All of a report goes to stdout.

use crate::cli::diff;
use crate::cli::screen::{Screen, Tone, columns};
use crate::eval::stats::Verdict;
use crate::eval::{
    AddedCase, BisectReport, Candidate, CaseDiff, CaseReport, DiffReport, EvalReport,
    ImproveReport, Spending, words,
};
use crate::files::text;
use crate::folders::Folders;
use crate::protocol::FileChange;

const MAX_DIFF_LINES: usize = 60;
const MAX_DIFF_FILES: usize = 10;
const MAX_PROBLEMS: usize = 3;
const MAX_CANDIDATES: usize = 20;

pub(super) fn eval(screen: &Screen, report: &EvalReport) {
    let heads = ["Case", "Result", "Passes", "Rate (95%)", "All pass", "Calls", "Tokens", "Cost"];
    let row = |case: &CaseReport| {
        let [rate, all, calls, tokens, cost] = words::figures(case);
        let (name, outcome) = (text::one_line(&case.name), words::outcome(case));
        let tone = match outcome {
            "passed" => Tone::Green,
            "failed" => Tone::Red,
            _ => Tone::Yellow,
        };
        (tone, [name, outcome.into(), words::passes(case), rate, all, calls, tokens, cost])
    };
    screen.print(Tone::Dim, &words::version(&report.version));
    table(screen, heads, report.cases.iter().map(row));
    report.cases.iter().for_each(|case| problems(screen, case));
    end(screen, &words::eval_summary(report), &report.spent);
}

pub(super) fn diff(screen: &Screen, report: &DiffReport) {
    let [before, after] = [&report.before, &report.after].map(words::version);
    screen.print(Tone::Dim, &format!("{before} → {after}"));
    verdicts(screen, &report.cases);
    changes(screen, &report.changes);
    if !report.left_out.is_empty() {
        let files = report.left_out.join(", ");
        screen.print(Tone::Yellow, &format!("\nThe changes to these were not tested: {files}"));
    }
    end(screen, &words::diff_summary(report), &report.spent);
}

pub(super) fn bisection(screen: &Screen, report: &BisectReport) {
    if !report.cases.is_empty() {
        verdicts(screen, &report.cases);
        screen.print(Tone::Plain, "");
    }
    for skipped in &report.skipped {
        let cause = text::one_line(&skipped.cause);
        screen.print(Tone::Yellow, &format!("Skipped {:.7}: {cause}", skipped.commit));
    }
    if report.unchanged > 0 {
        let commits = text::count(report.unchanged, "commit");
        screen.print(Tone::Dim, &format!("Skipped {commits} with no change to the agent"));
    }
    let line = |it: &Candidate| format!("{:.7} {}", it.commit, text::one_line(&it.subject));
    match (&report.cause, report.candidates.first()) {
        (None, Some(found)) => {
            let case = report.case.as_deref().unwrap_or_default();
            screen.print(Tone::Cyan, &format!("The commit that broke {case}: {}", line(found)));
            screen.print(Tone::Plain, &format!("  By {} on {:.10}", found.author, found.date));
            if let Some(session) = &found.session {
                let prompt = found.prompt.as_deref().map(text::one_line);
                let after = prompt.map(|it| format!(", after \"{it:.200}\"")).unwrap_or_default();
                screen.print(Tone::Plain, &format!("  In the session {session}{after}"));
            }
            changes(screen, &report.changes);
        }
        (cause, first) => {
            let cause = cause.as_deref().unwrap_or_default();
            let ending = if first.is_some() { " It may be one of these:" } else { "" };
            screen.print(Tone::Yellow, &format!("{cause}, so no commit can be named.{ending}"));
            for candidate in report.candidates.iter().take(MAX_CANDIDATES) {
                let chance = words::percent(candidate.probability);
                screen.print(Tone::Plain, &format!("  {chance:>4}  {}", line(candidate)));
            }
        }
    }
    let is_other = |it: &&CaseDiff| {
        it.verdict == Verdict::Worse && Some(&it.after.name) != report.case.as_ref()
    };
    let others: Vec<_> =
        report.cases.iter().filter(is_other).map(|it| it.after.name.as_str()).collect();
    let others = (!others.is_empty()).then(|| {
        format!(
            "Also worse, perhaps by another commit: {}. Follow one with --case.",
            others.join(", ")
        )
    });
    end(screen, &others.unwrap_or_default(), &report.spent);
}

pub(super) fn improvement(screen: &Screen, report: &ImproveReport) {
    if !report.shown.is_empty() {
        let (shown, hidden) = (report.shown.join(", "), report.held_out.join(", "));
        screen.print(Tone::Dim, &format!("Failing, and shown to the model: {shown}"));
        screen.print(Tone::Dim, &format!("Failing, and hidden from it: {hidden}"));
    }
    for (number, proposal) in (1..).zip(&report.proposals) {
        let colon = if proposal.summary.is_empty() { "" } else { ": " };
        screen.print(Tone::Cyan, &format!("\nProposal {number}{colon}{}", proposal.summary));
        changes(screen, &proposal.changes);
        if !proposal.cases.is_empty() {
            screen.print(Tone::Plain, "");
            verdict_table(screen, &proposal.cases);
        }
        let reason = &proposal.reason;
        match &proposal.commit {
            Some(commit) => screen.print(Tone::Green, &format!("Kept as {commit:.7}: {reason}")),
            None => screen.print(Tone::Yellow, &format!("Not kept: {reason}")),
        }
    }
    let summary = match &report.branch {
        Some(branch) => format!(
            "The changes are on the branch {branch}. Read them, and take them with `git merge {branch}`."
        ),
        None if report.shown.is_empty() && !report.spent.is_out_of_budget => {
            "Every case passes, so there is nothing to improve.".into()
        }
        None => "No proposal was kept, and nothing was changed.".into(),
    };
    end(screen, &summary, &report.spent);
}

pub(super) fn added(
    screen: &Screen,
    AddedCase { name, file, warnings }: &AddedCase,
    folders: &Folders,
) {
    warnings.iter().for_each(|warning| screen.warn(warning));
    let file = if folders.is_separate() { folders.home.dir.join(file) } else { file.into() };
    screen.out(&format!("{}\n", file.display()));
    screen.hint(&format!("Read it and check its assertions. `gitagent eval {name}` runs it."));
}

fn verdicts(screen: &Screen, cases: &[CaseDiff]) {
    verdict_table(screen, cases);
    for case in cases.iter().filter(|case| case.verdict == Verdict::Worse || case.has_errors()) {
        problems(screen, if case.before.errors > 0 { &case.before } else { &case.after });
    }
}

fn verdict_table(screen: &Screen, cases: &[CaseDiff]) {
    let row = |case: &CaseDiff| {
        let [passes, calls, tokens, cost] = words::changes(case);
        let tone = match case.verdict {
            Verdict::Better => Tone::Green,
            Verdict::Worse => Tone::Red,
            Verdict::Unsure => Tone::Yellow,
            Verdict::Same => Tone::Plain,
        };
        let name = text::one_line(&case.after.name);
        (tone, [name, case.verdict.name().into(), passes, calls, tokens, cost])
    };
    table(screen, ["Case", "Verdict", "Passes", "Calls", "Tokens", "Cost"], cases.iter().map(row));
}

fn table<const N: usize>(
    screen: &Screen,
    heads: [&str; N],
    rows: impl Iterator<Item = (Tone, [String; N])>,
) {
    let (tones, rows): (Vec<_>, Vec<_>) =
        std::iter::once((Tone::Dim, heads.map(String::from))).chain(rows).unzip();
    tones.into_iter().zip(columns(&rows)).for_each(|(tone, line)| screen.print(tone, &line));
}

/// The runs that did not pass, or else the notes of those that did.
fn problems(screen: &Screen, case: &CaseReport) {
    let distinct = case.distinct_problems();
    let notes = case.results.iter().map(|run| &run.notes).find(|it| !it.is_empty());
    if distinct.is_empty() && notes.is_none() {
        return;
    }
    screen.print(Tone::Plain, &format!("\n{}", text::one_line(&case.name)));
    for note in notes.filter(|_| distinct.is_empty()).into_iter().flatten() {
        screen.print(Tone::Yellow, &format!("  {note}"));
    }
    for (run, times) in distinct.into_iter().take(MAX_PROBLEMS) {
        words::problems(run, times)
            .iter()
            .for_each(|line| screen.print(Tone::Plain, &format!("  {line}")));
        screen.print(Tone::Dim, &format!("  {}", run.transcript));
    }
}

fn changes(screen: &Screen, changes: &[FileChange]) {
    for change in changes.iter().take(MAX_DIFF_FILES) {
        screen.print(Tone::Plain, &format!("\n{}", text::one_line(&change.path)));
        diff::lines(change, MAX_DIFF_LINES)
            .iter()
            .for_each(|(tone, line)| screen.print(*tone, line));
    }
    if changes.len() > MAX_DIFF_FILES {
        let more = text::count(changes.len() - MAX_DIFF_FILES, "more file");
        screen.print(Tone::Plain, &format!("\nAnd {more}"));
    }
}

fn end(screen: &Screen, summary: &str, spent: &Spending) {
    screen.print(Tone::Plain, format!("\n{summary}").trim_end());
    screen.print(Tone::Dim, &words::spending(spent));
    if spent.is_out_of_budget {
        screen.print(Tone::Yellow, words::OUT_OF_BUDGET);
    }
}
