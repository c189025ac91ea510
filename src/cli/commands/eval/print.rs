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
        (Some(tone), [name, outcome.into(), words::passes(case), rate, all, calls, tokens, cost])
    };
    screen.print(Some(Tone::Dim), &words::version(&report.version));
    table(screen, heads, report.cases.iter().map(row));
    report.cases.iter().for_each(|case| problems(screen, case));
    end(screen, &words::eval_summary(report), &report.spent);
}

pub(super) fn diff(screen: &Screen, report: &DiffReport) {
    let [before, after] = [&report.before, &report.after].map(words::version);
    screen.print(Some(Tone::Dim), &format!("{before} → {after}"));
    verdicts(screen, &report.cases);
    changes(screen, &report.changes);
    if !report.left_out.is_empty() {
        screen.print(
            Some(Tone::Yellow),
            &format!("\nThe changes to these were not tested: {}", report.left_out.join(", ")),
        );
    }
    end(screen, &words::diff_summary(report), &report.spent);
}

pub(super) fn bisection(screen: &Screen, report: &BisectReport) {
    if !report.cases.is_empty() {
        verdicts(screen, &report.cases);
        screen.print(None, "");
    }
    for skipped in &report.skipped {
        let line = format!(
            "Skipped {}: {}",
            text::head(&skipped.commit, 7),
            text::one_line(&skipped.cause)
        );
        screen.print(Some(Tone::Yellow), &line);
    }
    if report.unchanged > 0 {
        screen.print(
            Some(Tone::Dim),
            &format!(
                "Skipped {} with no change to the agent",
                text::count(report.unchanged, "commit")
            ),
        );
    }
    let line =
        |it: &Candidate| format!("{} {}", text::head(&it.commit, 7), text::one_line(&it.subject));
    match (&report.cause, report.candidates.first()) {
        (None, Some(found)) => {
            let case = report.case.as_deref().unwrap_or_default();
            screen
                .print(Some(Tone::Cyan), &format!("The commit that broke {case}: {}", line(found)));
            screen
                .print(None, &format!("  By {} on {}", found.author, text::head(&found.date, 10)));
            if let Some(session) = &found.session {
                let prompt = found
                    .prompt
                    .as_deref()
                    .map(|it| format!(", after \"{}\"", text::head(&text::one_line(it), 200)));
                screen.print(
                    None,
                    &format!("  In the session {session}{}", prompt.unwrap_or_default()),
                );
            }
            changes(screen, &report.changes);
        }
        (cause, first) => {
            let ending = if first.is_some() { " It may be one of these:" } else { "" };
            screen.print(
                Some(Tone::Yellow),
                &format!(
                    "{}, so no commit can be named.{ending}",
                    cause.as_deref().unwrap_or_default()
                ),
            );
            for candidate in report.candidates.iter().take(MAX_CANDIDATES) {
                screen.print(
                    None,
                    &format!("  {:>4}  {}", words::percent(candidate.probability), line(candidate)),
                );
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
        screen.print(
            Some(Tone::Dim),
            &format!(
                "Failing, and shown to the model: {shown}\nFailing, and hidden from it: {hidden}"
            ),
        );
    }
    for (number, proposal) in (1..).zip(&report.proposals) {
        let colon = if proposal.summary.is_empty() { "" } else { ": " };
        screen.print(Some(Tone::Cyan), &format!("\nProposal {number}{colon}{}", proposal.summary));
        changes(screen, &proposal.changes);
        if !proposal.cases.is_empty() {
            screen.print(None, "");
            verdict_table(screen, &proposal.cases);
        }
        match &proposal.commit {
            Some(commit) => screen.print(
                Some(Tone::Green),
                &format!("Kept as {}: {}", text::head(commit, 7), proposal.reason),
            ),
            None => screen.print(Some(Tone::Yellow), &format!("Not kept: {}", proposal.reason)),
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
            Verdict::Better => Some(Tone::Green),
            Verdict::Worse => Some(Tone::Red),
            Verdict::Unsure => Some(Tone::Yellow),
            Verdict::Same => None,
        };
        (
            tone,
            [
                text::one_line(&case.after.name),
                case.verdict.name().into(),
                passes,
                calls,
                tokens,
                cost,
            ],
        )
    };
    table(screen, ["Case", "Verdict", "Passes", "Calls", "Tokens", "Cost"], cases.iter().map(row));
}

fn table<const N: usize>(
    screen: &Screen,
    heads: [&str; N],
    rows: impl Iterator<Item = (Option<Tone>, [String; N])>,
) {
    let (tones, rows): (Vec<_>, Vec<_>) =
        std::iter::once((Some(Tone::Dim), heads.map(String::from))).chain(rows).unzip();
    tones.into_iter().zip(columns(&rows)).for_each(|(tone, line)| screen.print(tone, &line));
}

/// The runs that did not pass, or else the notes of those that did.
fn problems(screen: &Screen, case: &CaseReport) {
    let (distinct, notes) = (
        case.distinct_problems(),
        case.results.iter().map(|run| &run.notes).find(|it| !it.is_empty()),
    );
    if distinct.is_empty() && notes.is_none() {
        return;
    }
    screen.print(None, &format!("\n{}", text::one_line(&case.name)));
    for note in notes.filter(|_| distinct.is_empty()).into_iter().flatten() {
        screen.print(Some(Tone::Yellow), &format!("  {note}"));
    }
    for (run, times) in distinct.into_iter().take(MAX_PROBLEMS) {
        words::problems(run, times)
            .iter()
            .for_each(|line| screen.print(None, &format!("  {line}")));
        screen.print(Some(Tone::Dim), &format!("  {}", run.transcript));
    }
}

fn changes(screen: &Screen, changes: &[FileChange]) {
    for change in changes.iter().take(MAX_DIFF_FILES) {
        screen.print(None, &format!("\n{}", text::one_line(&change.path)));
        diff::lines(change, MAX_DIFF_LINES)
            .iter()
            .for_each(|(tone, line)| screen.print(Some(*tone), line));
    }
    if changes.len() > MAX_DIFF_FILES {
        screen.print(
            None,
            &format!("\nAnd {}", text::count(changes.len() - MAX_DIFF_FILES, "more file")),
        );
    }
}

fn end(screen: &Screen, summary: &str, spent: &Spending) {
    screen.print(None, format!("\n{summary}").trim_end());
    screen.print(Some(Tone::Dim), &words::spending(spent));
    if spent.is_out_of_budget {
        screen.print(Some(Tone::Yellow), words::OUT_OF_BUDGET);
    }
}
