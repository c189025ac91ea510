//! What is wrong with an agent. Loading records each problem and continues, so that all can be shown.

use std::collections::HashSet;

use serde::Serialize;

use crate::source::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Only `validate` mentions it.
    Advice,
    /// The part loads, though not quite as written.
    Warning,
    /// The part is left out, and the rest runs.
    Error,
    /// The agent must not run.
    Fatal,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub severity: Severity,
    pub problem: Problem,
    pub fix: String,
}

#[derive(Debug, Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, severity: Severity, problem: Problem, fix: impl Into<String>) {
        self.0.push(Finding { severity, problem, fix: fix.into() });
    }

    pub fn advise(&mut self, problem: Problem, fix: impl Into<String>) {
        self.add(Severity::Advice, problem, fix);
    }

    pub fn warn(&mut self, problem: Problem, fix: impl Into<String>) {
        self.add(Severity::Warning, problem, fix);
    }

    pub fn error(&mut self, problem: Problem, fix: impl Into<String>) {
        self.add(Severity::Error, problem, fix);
    }

    /// Adds the findings that are not already listed.
    pub fn add_new(&mut self, mut others: Self) {
        let known: HashSet<_> = self.0.iter().map(|it| it.problem.to_string()).collect();
        others.0.retain(|it| !known.contains(&it.problem.to_string()));
        self.0.append(&mut others.0);
    }

    /// Returns the value, or records an error that says its file is skipped.
    pub fn or_skip<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        self.or_note(Severity::Error, result)
    }

    /// As [`Self::or_skip`], with this severity. It is for a file that could not be read or parsed.
    pub fn or_note<T>(&mut self, severity: Severity, result: Result<T, Problem>) -> Option<T> {
        let note = |problem: Problem| {
            let fix = match problem.line {
                Some(_) => {
                    "Correct the YAML there: indent with spaces, and quote a value that holds `: ` or starts with a symbol."
                }
                None => "Correct the file, or remove it.",
            };
            self.add(severity, problem, fix);
        };
        result.map_err(note).ok()
    }

    pub fn first_fatal(&self) -> Option<&Finding> {
        self.0.iter().find(|finding| finding.severity == Severity::Fatal)
    }

    /// The messages that a run shows: all but advice.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let shown = self.0.iter().filter(|finding| finding.severity > Severity::Advice);
        shown.map(|finding| finding.problem.to_string())
    }
}
