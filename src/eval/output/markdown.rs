//! Markdown for a pull request. All that a model or a case's author wrote is in code spans or blocks,
//! where it can mention nobody and link to nothing.

use super::words;
use crate::eval::diff::DiffReport;
use crate::eval::report::{CaseReport, EvalReport, Spending};
use crate::eval::stats::Verdict;
use crate::eval::store::Store;
use crate::eval::transcript::{code, fenced};
use crate::files::text;
use crate::protocol::FileChange;

/// GitHub refuses a comment of over 65,536 characters.
const MAX_CHARS: usize = 60_000;
const MAX_ROWS: usize = 200;
const MAX_QUOTED_CHARS: usize = 6_000;

pub(super) fn of_eval(report: &EvalReport, store: &Store) -> String {
    let mut cases: Vec<_> = report.cases.iter().collect();
    cases.sort_by_key(|case| case.ok);
    let row = |case: &&CaseReport| {
        [
            vec![cell(&case.name), words::outcome(case).into(), words::passes(case)],
            words::figures(case).into(),
        ]
        .concat()
    };
    let columns = ["Case", "Result", "Passes", "Rate (95%)", "All pass", "Calls", "Tokens", "Cost"];
    let head = format!(
        "## Evals: {}\n\nOn {}.",
        words::eval_summary(report),
        code(&words::version(&report.version))
    );
    let details = cases.iter().filter(|case| !case.ok).flat_map(|case| problems(case, store));
    assemble(head, table(&columns, cases.iter().map(row)), details, &report.spent)
}

pub(super) fn of_diff(report: &DiffReport, store: &Store) -> String {
    let mut cases: Vec<_> = report.cases.iter().collect();
    cases.sort_by_key(|case| (case.verdict != Verdict::Worse, case.verdict == Verdict::Same));
    let rows = cases.iter().map(|case| {
        let mark = if case.verdict == Verdict::Worse { "**" } else { "" };
        let verdict = format!("{mark}{}{mark}", case.verdict.name());
        [vec![cell(&case.after.name), verdict], words::changes(case).into()].concat()
    });
    let [before, after] = [&report.before, &report.after].map(|it| code(&words::version(it)));
    let mut head =
        format!("## Evals: {}\n\nFrom {before} to {after}.", words::diff_summary(report));
    if !report.left_out.is_empty() {
        let files: Vec<_> = report.left_out.iter().take(20).map(|it| code(it)).collect();
        head += &format!(
            " Only Markdown instructions were compared, so the changes to these were not tested: {}.",
            files.join(", ")
        );
    }
    let troubled = cases.iter().filter(|case| case.verdict == Verdict::Worse || case.has_errors());
    let troubled =
        troubled.map(|case| if case.before.errors > 0 { &case.before } else { &case.after });
    let changes = (!report.changes.is_empty())
        .then(|| folded("The change to the agent", &diff_text(&report.changes), "diff"));
    let details = changes.into_iter().chain(troubled.flat_map(|case| problems(case, store)));
    assemble(
        head,
        table(&["Case", "Verdict", "Passes", "Calls", "Tokens", "Cost"], rows),
        details,
        &report.spent,
    )
}

fn assemble(
    head: String,
    table: String,
    details: impl Iterator<Item = String>,
    spent: &Spending,
) -> String {
    let mut page = format!("{head}\n\n{table}\n");
    for part in details {
        if page.len() + part.len() > MAX_CHARS {
            page += "More is left out for lack of room.\n\n";
            break;
        }
        page += &part;
    }
    let stopped =
        if spent.is_out_of_budget { " The budget ran out before all runs were made." } else { "" };
    format!("{page}{}.{stopped}\n", words::spending(spent))
}

fn table(columns: &[&str], rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    let more = rows.len().saturating_sub(MAX_ROWS);
    let rows: String =
        rows.take(MAX_ROWS).map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    let more = if more > 0 {
        format!("\nAnd {}.\n", text::count(more, "more case"))
    } else {
        String::new()
    };
    format!("| {} |\n|{}\n{rows}{more}", columns.join(" | "), "---|".repeat(columns.len()))
}

/// In a table, even a code span ends at a bar.
fn cell(name: &str) -> String {
    code(text::head(name, 100)).replace('|', "\\|")
}

fn problems(case: &CaseReport, store: &Store) -> Vec<String> {
    let described = case.distinct_problems().into_iter().take(2).map(|(run, times)| {
        let lines = fenced(&words::problems(run, times).join("\n"), "text");
        let quoted = store
            .transcript(&run.id)
            .map(|it| folded("Transcript", &it, "markdown"))
            .unwrap_or_default();
        format!(
            "### {}\n\n{lines}\n\nIts transcript is {}.\n\n{quoted}",
            code(&case.name),
            code(&run.transcript)
        )
    });
    described.collect()
}

fn folded(title: &str, body: &str, language: &str) -> String {
    let body = fenced(&text::abridge(body, MAX_QUOTED_CHARS), language);
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>\n\n")
}

fn diff_text(changes: &[FileChange]) -> String {
    let file = |FileChange { path, hunks, .. }: &FileChange| {
        let hunks = hunks.iter().flatten().map(|it| {
            format!("@@ -{} +{} @@\n{}\n", it.old_start, it.new_start, it.lines.join("\n"))
        });
        format!("=== {path}\n{}", hunks.collect::<String>())
    };
    changes.iter().map(file).collect()
}
