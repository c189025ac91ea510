//! JUnit XML, with one test for each case.

use super::words;
use crate::eval::diff::DiffReport;
use crate::eval::report::{CaseReport, EvalReport};
use crate::eval::stats::Verdict;

/// A case, with the element and the message for one that did not pass.
type Test<'a> = (&'a CaseReport, Option<(&'static str, String)>);

pub(super) fn of_eval(report: &EvalReport) -> String {
    let test = |case| {
        let element = match words::outcome(case) {
            "passed" => None,
            "failed" => Some("failure"),
            "error" => Some("error"),
            _ => Some("skipped"),
        };
        (case, element.map(|it| (it, format!("Passed {}", words::passes(case)))))
    };
    suite("gitagent eval", report.cases.iter().map(test).collect())
}

pub(super) fn of_diff(report: &DiffReport) -> String {
    let tests = report.cases.iter().map(|case| {
        let element = match case.verdict {
            Verdict::Worse => Some("failure"),
            Verdict::Unsure if case.has_errors() => Some("error"),
            Verdict::Unsure => Some("skipped"),
            Verdict::Better | Verdict::Same => None,
        };
        let shown = if case.before.errors > 0 { &case.before } else { &case.after };
        (
            shown,
            element.map(|it| (it, format!("{}: {}", case.verdict.name(), words::changes(case)[0]))),
        )
    });
    suite("gitagent eval diff", tests.collect())
}

fn suite(name: &str, tests: Vec<Test>) -> String {
    let count = |element| {
        tests.iter().filter(|(_, it)| it.as_ref().is_some_and(|it| it.0 == element)).count()
    };
    let (all, failures, errors, skipped) =
        (tests.len(), count("failure"), count("error"), count("skipped"));
    let totals = format!(r#"name="{name}" tests="{all}" failures="{failures}" errors="{errors}""#);
    let cases: String = tests.iter().map(test_case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals} skipped=\"{skipped}\">\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn test_case((case, problem): &Test) -> String {
    let seconds = case.results.iter().map(|run| run.duration_ms).sum::<u64>() as f64 / 1000.0;
    let start = format!(
        r#"    <testcase name="{}" classname="evals" time="{seconds}""#,
        escape(&case.name)
    );
    let Some((element, message)) = problem else { return start + "/>\n" };
    let details = case.distinct_problems().into_iter().map(|(run, times)| {
        format!("{}\nTranscript: {}\n", words::problems(run, times).join("\n"), run.transcript)
    });
    let (message, details) = (escape(message), escape(&details.collect::<String>()));
    format!(
        "{start}>\n      <{element} message=\"{message}\">{details}</{element}>\n    </testcase>\n"
    )
}

/// XML 1.0 has no way to write most control characters, so they are dropped.
fn escape(text: &str) -> String {
    let is_illegal =
        |c: char| (c < ' ' && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace(is_illegal, "").replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
