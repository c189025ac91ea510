//! Has a model propose changes from failing transcripts, and keeps those that help on other cases.

mod proposal;

use std::sync::Arc;

use serde::Serialize;

use super::case::shorten;
use super::diff::{CaseDiff, compare};
use super::harness::{Harness, Purpose};
use super::report::{CaseReport, Spending, Status};
use super::stats::{STEP, Verdict};
use super::version::{Draft, Version};
use crate::files::{off_thread, text};
use crate::git::{self, FileKind, Provenance, TreeFile};
use crate::protocol::{ErrorKind, FileChange, Hint, Result, bail};

const DEFAULT_ROUNDS: u32 = 3;
const MAX_TRANSCRIPTS: usize = 6;
const MAX_TRANSCRIPT_CHARS: usize = 12_000;

#[derive(Debug, Default, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalImprovement"))]
#[serde(rename_all = "camelCase")]
pub struct ImproveReport {
    /// The new branch. Null if no proposal was kept.
    pub branch: Option<String>,
    /// The failing cases whose transcripts the proposer read.
    pub shown: Vec<String>,
    /// The failing cases that it never saw. A proposal must make one of them better.
    pub held_out: Vec<String>,
    pub proposals: Vec<Proposal>,
    pub spent: Spending,
}

#[derive(Debug, Default, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalProposal"))]
pub struct Proposal {
    /// In the model's words.
    pub summary: String,
    /// Null unless it was kept.
    pub commit: Option<String>,
    /// Why it was kept, or why not.
    pub reason: String,
    pub changes: Vec<FileChange>,
    /// Empty if it was refused without a run.
    pub cases: Vec<CaseDiff>,
}

struct Improver<'a> {
    harness: &'a Harness,
    /// HEAD, and then the last proposal that was kept.
    base: Arc<Version>,
    judge: Arc<Version>,
    branch: String,
    report: ImproveReport,
}

pub async fn improve(harness: &Harness) -> Result<ImproveReport> {
    let (runner, settings) = (&harness.runner, &harness.settings);
    if runner.budget.usd.is_none() && runner.budget.tokens.is_none() {
        let cause = "Improving takes many runs, so it needs a budget";
        return Err(ErrorKind::Usage.error(cause).with_hint(Hint::GiveBudget));
    }
    let head = runner.draft(Some("HEAD")).await?;
    if runner.draft(None).await?.files.digest() != head.files.digest() {
        (runner.warn)(
            "The agent has changes that are not committed. The proposals start from HEAD, without them.",
        );
    }
    let base = runner.load(head, true).await?;
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let branch = format!("gitagent/improve-{time}-{:04x}", fastrand::u16(..));
    let judge = harness.judge(&base).await?;
    let mut improver = Improver { harness, base, judge, branch, report: ImproveReport::default() };

    let failing = improver.failing_cases().await?;
    if let [only] = &failing[..]
        && !harness.is_out_of_budget()
    {
        bail!(
            "Only the case {} fails. It takes two: one to learn from, and one that shows whether the change helps elsewhere. Add another case of its kind.",
            only.name
        );
    }
    let names =
        |skipped| failing.iter().skip(skipped).step_by(2).map(|it| it.name.clone()).collect();
    (improver.report.shown, improver.report.held_out) = (names(0), names(1));
    for _ in 0..settings.rounds.map_or(DEFAULT_ROUNDS, |count| count.get()) {
        if !improver.round().await? {
            break;
        }
    }
    let mut spent = harness.spending();
    spent.is_out_of_budget |= runner.budget.is_spent();
    Ok(ImproveReport { spent, ..improver.report })
}

impl Improver<'_> {
    async fn failing_cases(&self) -> Result<Vec<CaseReport>> {
        let trials = self.harness.trials(&self.base, &self.judge);
        let count = self.harness.settings.repeat.map_or(STEP, |count| count.get() as usize);
        let wanted: Vec<_> = trials.iter().map(|trial| (trial, count)).collect();
        self.harness.fill(&wanted, Purpose::Compare, "Looking for failing cases").await?;
        let mut cases: Vec<_> = trials.iter().map(|it| self.harness.report(it, count)).collect();
        if let Some(case) = cases.iter().find(|case| case.errors > 0) {
            let cause = case.results.last().and_then(|run| run.cause.clone()).unwrap_or_default();
            bail!("The case {} ends in errors, so no change can be tested: {cause}", case.name);
        }
        cases.retain(|case| case.failed > 0 && !case.ok);
        Ok(cases)
    }

    /// Makes and tests one proposal. False if there is nothing more to try.
    async fn round(&mut self) -> Result<bool> {
        let (runner, failing) = (&self.harness.runner, self.failing_cases().await?);
        let shown = failing.iter().filter(|case| self.report.shown.contains(&case.name));
        let runs =
            shown.filter_map(|case| case.results.iter().find(|run| run.status == Status::Failed));
        let transcripts = runs
            .take(MAX_TRANSCRIPTS)
            .filter_map(|run| self.harness.store.transcript(&run.id).ok());
        let transcripts: Vec<_> =
            transcripts.map(|it| text::abridge(&it, MAX_TRANSCRIPT_CHARS).into_owned()).collect();
        let can_tell = failing.iter().any(|case| self.report.held_out.contains(&case.name));
        if transcripts.is_empty() || !can_tell || runner.budget.is_spent() {
            return Ok(false);
        }
        // These reasons name no case, so they tell nothing of the hidden ones.
        let rejected = self.report.proposals.iter().filter(|it| it.commit.is_none());
        let rejected: Vec<_> =
            rejected.map(|it| format!("\"{}\": {}", it.summary, it.reason)).collect();
        let mut proposal = Proposal::default();
        let tried = match proposal::ask(runner, &self.base, &transcripts, &rejected).await {
            Ok(answer) => self.try_out(&answer, &mut proposal).await?,
            Err(error) if error.kind == ErrorKind::NoAnswer => {
                Err(format!("the model made none: {error}").into())
            }
            Err(error) if error.kind == ErrorKind::Budget => return Ok(false),
            Err(error) => return Err(error),
        };
        proposal.reason = tried.map_or_else(
            |error| error.message,
            |()| "it is better on a hidden case, and worse on none".into(),
        );
        self.report.proposals.push(proposal);
        Ok(true)
    }

    /// The inner error says why the proposal is not kept.
    async fn try_out(
        &mut self,
        answer: &proposal::Answer,
        proposal: &mut Proposal,
    ) -> Result<Result<()>> {
        let (harness, runner) = (self.harness, &self.harness.runner);
        proposal.summary = shorten(&runner.env.secrets().mask_with_tokens(&answer.summary));
        let (version, texts) = match self.version_of(answer, proposal).await {
            Err(error) if error.kind == ErrorKind::Aborted => return Err(error),
            Err(error) => return Ok(Err(error)),
            Ok(made) => made,
        };
        let [old, new] = [&self.base, &version].map(|it| harness.trials(it, &self.judge));
        proposal.cases = compare(harness, &old, &new).await?;
        let has = |test: &dyn Fn(&CaseDiff) -> bool| proposal.cases.iter().any(test);
        let is_hidden = |case: &CaseDiff| !self.report.shown.contains(&case.after.name);
        let refusal = if has(&|it| it.verdict == Verdict::Worse) {
            "it makes a case worse"
        } else if harness.is_out_of_budget() {
            "the budget ran out while it was tested"
        } else if has(&|it| {
            it.has_errors() || (it.verdict == Verdict::Unsure && it.after.passed < it.before.passed)
        }) {
            "it may make a case worse"
        } else if !has(&|it| it.verdict == Verdict::Better && is_hidden(it)) {
            "it makes no hidden case better"
        } else {
            return self.keep(version, texts, proposal).await.map(Ok);
        };
        Ok(Err(refusal.into()))
    }

    async fn version_of(
        &self,
        answer: &proposal::Answer,
        proposal: &mut Proposal,
    ) -> Result<(Arc<Version>, Vec<(String, String)>)> {
        let (runner, base) = (&self.harness.runner, &self.base.draft);
        let texts = answer.apply(&base.files, &runner.place)?;
        let mut draft = Draft { label: "the proposal".into(), ..base.clone() };
        for (path, text) in &texts {
            draft
                .files
                .0
                .insert(path.clone(), TreeFile::new(text.clone().into(), FileKind::Plain)?);
        }
        proposal.changes = draft.changes_from(base, &runner.place, &runner.env.secrets());
        for (path, text) in &texts {
            let old = base.files.0.get(path).map(TreeFile::text).transpose()?.unwrap_or_default();
            proposal::check_copying(&old, text, &self.harness.cases)?;
            if let Some(found) = runner.env.secrets().find_added(text, old.as_bytes()) {
                bail!("it holds {found}");
            }
        }
        Ok((runner.load(draft, false).await?, texts.into_iter().collect()))
    }

    async fn keep(
        &mut self,
        version: Arc<Version>,
        texts: Vec<(String, String)>,
        proposal: &mut Proposal,
    ) -> Result<()> {
        let (runner, branch, is_new) =
            (self.harness.runner.clone(), self.branch.clone(), self.report.branch.is_none());
        let parent = self.base.draft.commit.clone().unwrap_or_default();
        let subject = if proposal.summary.is_empty() {
            "Improve the instructions"
        } else {
            text::head(&proposal.summary, 72)
        };
        let (subject, by) = (
            subject.to_owned(),
            Provenance { model: version.checked.model.label(), ..Provenance::by_hand() },
        );
        let commit = move || {
            git::commit_on_branch(
                runner.dir(),
                (&branch, is_new),
                &parent,
                &texts,
                &subject,
                &by,
                &runner.env,
            )
        };
        let commit = off_thread(commit).await?;
        let draft = Draft {
            label: text::head(&commit, 7).into(),
            commit: Some(commit.clone()),
            ..version.draft.clone()
        };
        self.base = self.harness.runner.load(draft, false).await?;
        (self.report.branch, proposal.commit) = (Some(self.branch.clone()), Some(commit));
        Ok(())
    }
}
