//! Finds the commit at which a case got worse. Each step runs the version that tells the most, so a
//! misleading result is outweighed by later ones instead of ending in the wrong half.

use std::sync::Arc;

use serde::Serialize;

use super::agent_files::Mentions;
use super::case::Case;
use super::diff::{CaseDiff, compare};
use super::harness::{Harness, Purpose};
use super::report::Spending;
use super::run::Trial;
use super::stats::{self, Tally, Verdict};
use super::version::{Draft, Version};
use crate::files::{off_thread, text};
use crate::git;
use crate::protocol::{ErrorKind, FileChange, Result, SessionId, bail};

const MAX_COMMITS: usize = 10_000;
const RUNS_PER_PROBE: usize = 2;
/// Besides those of the two ends.
const MAX_RUNS: usize = 150;
/// After this many versions in a row whose runs were errors, the cause is not in the versions.
const MAX_ERRORS_IN_A_ROW: usize = 3;
/// The candidates that are listed are this likely together.
const LISTED_CHANCE: f64 = 0.99;

#[derive(Debug, Default, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalBisection"))]
#[serde(rename_all = "camelCase")]
pub struct BisectReport {
    /// The first bad commit. Null if that cannot be told.
    pub commit: Option<String>,
    /// Why it cannot be told.
    pub cause: Option<String>,
    /// The commits that it may be, the likeliest first. If `commit` is set, that one alone.
    pub candidates: Vec<Candidate>,
    /// What `commit` changed in the agent.
    pub changes: Vec<FileChange>,
    /// The case that was followed.
    pub case: Option<String>,
    /// Each case on the good and the bad commit.
    pub cases: Vec<CaseDiff>,
    /// How many commits between them do not change the agent.
    pub unchanged: usize,
    pub skipped: Vec<SkippedCommit>,
    pub spent: Spending,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalCandidate"))]
pub struct Candidate {
    pub commit: String,
    pub subject: String,
    pub author: String,
    pub date: String,
    /// The session that made it, and what the user had last said there.
    pub session: Option<SessionId>,
    pub prompt: Option<String>,
    pub probability: f64,
    #[serde(skip)]
    pub logged: git::LoggedCommit,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalSkippedCommit"))]
pub struct SkippedCommit {
    pub commit: String,
    pub cause: String,
}

/// A commit that changes the agent.
struct Step {
    commit: String,
    /// The commit before it, whether or not that one changes the agent.
    parent: String,
    trial: Option<Trial>,
    tally: Tally,
    /// The commits just before it that could not be run. Any of them may be the first bad one.
    skipped: Vec<String>,
}

/// What a search of one line of commits came to.
enum Finding {
    Found { commit: String, parent: String, probability: f64 },
    Unsure { cause: String, candidates: Vec<(String, f64)> },
}

pub async fn bisect(harness: &Harness, good: &str, bad: Option<&str>) -> Result<BisectReport> {
    let (runner, bad) = (&harness.runner, bad.unwrap_or("HEAD"));
    let (old, new) = (runner.draft(Some(good)).await?, runner.draft(Some(bad)).await?);
    let (Some(first), Some(last)) = (old.commit.clone(), new.commit.clone()) else {
        bail!(Usage, "A bisection needs two commits, branches or tags, not a model");
    };
    let Some((steps, unchanged)) = steps_between(harness, &first, &last).await? else {
        bail!(
            Usage,
            "{good} is not an ancestor of {bad}. Name the older commit, which works, first."
        );
    };
    let mut report = BisectReport { unchanged, ..BisectReport::default() };
    if steps.len() < 2 {
        report.cause = Some(format!("No commit from {good} to {bad} changes the agent"));
        return Ok(report);
    }
    let (old, new) = (runner.load(old, false).await?, runner.load(new, true).await?);
    let judge = harness.judge(&old).await?;
    let ends = [&old, &new].map(|version| harness.trials(version, &judge));
    report.cases = compare(harness, &ends[0], &ends[1]).await?;
    let fall = |case: &CaseDiff| case.before.tally().rate() - case.after.tally().rate();
    let worse = report.cases.iter().enumerate().filter(|(_, it)| it.verdict == Verdict::Worse);
    let finding = match worse.rev().max_by(|a, b| fall(a.1).total_cmp(&fall(b.1))) {
        Some((index, case)) => {
            report.case = Some(case.after.name.clone());
            let search = Search { harness, judge, case: harness.cases[index].clone() };
            let ends = [case.before.tally(), case.after.tally()];
            search.down_through_merges(steps, ends, &mut report).await?
        }
        None => {
            let is_unsure = report.cases.iter().any(|it| it.verdict == Verdict::Unsure);
            let changed = steps.iter().skip(1).filter(|_| is_unsure);
            let candidates = changed.map(|it| (it.commit.clone(), 1.0 / (steps.len() - 1) as f64));
            let how = if is_unsure { "clearly " } else { "" };
            let cause = format!("No case is {how}worse at {bad} than at {good}");
            Finding::Unsure { cause, candidates: candidates.collect() }
        }
    };
    let candidates = match finding {
        Finding::Found { commit, parent, probability } => {
            let (old, new) =
                (runner.draft(Some(&parent)).await?, runner.draft(Some(&commit)).await?);
            report.changes = new.changes_from(&old, &runner.place, &runner.env.secrets());
            report.commit = Some(commit.clone());
            vec![(commit, probability)]
        }
        Finding::Unsure { cause, candidates } => {
            report.cause = Some(cause);
            candidates
        }
    };
    let runner = runner.clone();
    let describe = move |(commit, probability): (String, f64)| {
        let logged = git::describe(runner.dir(), &commit, &runner.env)?;
        let git::LoggedCommit { subject, author, date, session, .. } = logged.clone();
        Ok(Candidate {
            commit,
            subject: runner.mask(&subject),
            author,
            date,
            session,
            prompt: None,
            probability,
            logged,
        })
    };
    report.candidates =
        off_thread(move || candidates.into_iter().map(describe).collect::<Result<_>>()).await?;
    Ok(BisectReport { spent: harness.spending(), ..report })
}

/// `first`, and each commit up to `last` that changes the agent. Also counts the others.
async fn steps_between(
    harness: &Harness,
    first: &str,
    last: &str,
) -> Result<Option<(Vec<Step>, usize)>> {
    let (runner, first, last) = (harness.runner.clone(), first.to_owned(), last.to_owned());
    off_thread(move || {
        let Some(line) = git::line_between(runner.dir(), &first, &last, &runner.env)? else {
            return Ok(None);
        };
        if line.len() > MAX_COMMITS {
            bail!(Usage, "The limit is {MAX_COMMITS} commits. Name a later good one.");
        }
        let (start, mut mentions) = (runner.revision(&first)?, Mentions::default());
        let (mut steps, mut known, mut parent) = (Vec::new(), None, first);
        for commit in &line {
            let read = |mentions: &mut Mentions| {
                Draft::of_commit("", &start.at(commit)?, &runner.place, mentions)
            };
            // A partial clone fetches the files first. A commit that cannot be read is skipped later.
            let draft = read(&mut mentions)
                .or_else(|_| runner.revision(commit).and_then(|_| read(&mut mentions)));
            let digest = draft.map_or_else(|_| commit.clone(), |it| it.files.digest());
            let parent = std::mem::replace(&mut parent, commit.clone());
            if known.replace(digest.clone()) != Some(digest) {
                let (tally, skipped) = Default::default();
                steps.push(Step { commit: commit.clone(), parent, trial: None, tally, skipped });
            }
        }
        let unchanged = line.len() - steps.len();
        Ok(Some((steps, unchanged)))
    })
    .await
}

struct Search<'a> {
    harness: &'a Harness,
    judge: Arc<Version>,
    case: Arc<Case>,
}

impl Search<'_> {
    /// If the first bad commit is a merge, and the case got worse on the merged branch, that branch
    /// is searched too.
    async fn down_through_merges(
        &self,
        steps: Vec<Step>,
        ends: [Tally; 2],
        report: &mut BisectReport,
    ) -> Result<Finding> {
        let runner = &self.harness.runner;
        let mut finding = self.along(steps, ends, report).await?;
        while let Finding::Found { commit, parent, .. } = &finding {
            let (place, merge, parent) = (runner.clone(), commit.clone(), parent.clone());
            let side =
                off_thread(move || git::merged_side(place.dir(), &merge, &parent, &place.env));
            let Some((base, tip)) = side.await? else { break };
            let Some((steps, _)) = steps_between(self.harness, &base, &tip).await? else { break };
            let (Ok(old), Ok(new)) = (self.trial_at(&base).await, self.trial_at(&tip).await) else {
                break;
            };
            let case = compare(self.harness, &[old], &[new]).await?.remove(0);
            if case.verdict != Verdict::Worse || steps.len() < 2 {
                break;
            }
            match self.along(steps, [case.before.tally(), case.after.tally()], report).await? {
                Finding::Unsure { .. } => break,
                deeper => finding = deeper,
            }
        }
        Ok(finding)
    }

    async fn along(
        &self,
        mut steps: Vec<Step>,
        ends: [Tally; 2],
        report: &mut BisectReport,
    ) -> Result<Finding> {
        let last = steps.len() - 1;
        [steps[0].tally, steps[last].tally] = ends;
        let (mut runs, mut errors_in_a_row) = (0, 0);
        let (chances, cause) = loop {
            let chances = stats::first_bad(&Vec::from_iter(steps.iter().map(|step| step.tally)));
            let Some(index) = stats::next_probe(&chances) else { break (chances, None) };
            if runs >= MAX_RUNS {
                break (
                    chances,
                    Some(format!("The results are too noisy to tell in {MAX_RUNS} runs")),
                );
            }
            match self.probe(&mut steps[index]).await {
                _ if self.harness.is_out_of_budget() => {
                    break (chances, Some("The budget is spent".into()));
                }
                Ok(()) => (runs, errors_in_a_row) = (runs + RUNS_PER_PROBE, 0),
                Err(error) if error.kind == ErrorKind::Aborted => return Err(error),
                Err(error) => {
                    errors_in_a_row += usize::from(steps[index].trial.is_some());
                    if errors_in_a_row == MAX_ERRORS_IN_A_ROW {
                        break (chances, Some(format!("The runs keep ending in errors: {error}")));
                    }
                    let Step { commit, mut skipped, .. } = steps.remove(index);
                    report
                        .skipped
                        .push(SkippedCommit { commit: commit.clone(), cause: error.message });
                    skipped.push(commit);
                    steps[index].skipped.splice(..0, skipped);
                }
            }
        };
        let mut ranked: Vec<_> = steps.into_iter().zip(chances).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        if let (None, (Step { commit, parent, skipped, .. }, probability)) = (&cause, &ranked[0])
            && skipped.is_empty()
        {
            return Ok(Finding::Found {
                commit: commit.clone(),
                parent: parent.clone(),
                probability: *probability,
            });
        }
        let (mut candidates, mut listed) = (Vec::new(), 0.0);
        for (Step { commit, skipped, .. }, chance) in ranked {
            if listed < LISTED_CHANCE {
                let share = chance / (skipped.len() + 1) as f64;
                candidates.extend(skipped.into_iter().chain([commit]).map(|it| (it, share)));
            }
            listed += chance;
        }
        let cause =
            cause.unwrap_or_else(|| "The case broke among commits that could not be run".into());
        Ok(Finding::Unsure { cause, candidates })
    }

    /// Fails if the version does not load, or its runs are errors.
    async fn probe(&self, step: &mut Step) -> Result<()> {
        let trial = match &step.trial {
            Some(trial) => trial,
            None => step.trial.insert(self.trial_at(&step.commit).await?),
        };
        let (count, activity) =
            (step.tally.runs + RUNS_PER_PROBE, format!("Trying {}", trial.version.draft.label));
        self.harness.fill(&[(trial, count)], Purpose::Compare, &activity).await?;
        let case = self.harness.report(trial, count);
        step.tally = case.tally();
        match case.results.into_iter().rev().find_map(|run| run.cause).filter(|_| case.errors > 0) {
            Some(cause) => Err(cause.into()),
            None => Ok(()),
        }
    }

    async fn trial_at(&self, commit: &str) -> Result<Trial> {
        let runner = &self.harness.runner;
        let draft =
            Draft { label: text::head(commit, 7).into(), ..runner.draft(Some(commit)).await? };
        let prefix = format!("{}: ", draft.label);
        let version = runner.load(draft, false).await;
        let version =
            version.map_err(|it| it.reword(|cause| cause.trim_start_matches(&prefix).into()))?;
        Ok(Trial::new(runner, &version, &self.judge, &self.case))
    }
}
