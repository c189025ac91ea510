//! Gets as many runs of each trial as are wanted: from the store if it may, else by making them side
//! by side.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::case::{Case, Cases};
use super::report::{CaseReport, Run, Spending, Status};
use super::run::Trial;
use super::runner::Runner;
use super::settings::Settings;
use super::store::{Batch, HistoryPoint, Store};
use super::version::{Draft, Version};
use crate::env::Env;
use crate::files::{self, off_thread};
use crate::folders::Folders;
use crate::git;
use crate::protocol::{Error, Result};
use crate::session::{Options, Services};

const DEFAULT_JOBS: usize = 4;
/// A trial is given up after this many errors, if it has had fewer results.
const MAX_ERRORS: usize = 3;

pub trait Observer: Send + Sync {
    fn progress(&self, progress: &Progress);

    fn warn(&self, text: &str);
}

#[derive(Debug, Default, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalProgress"))]
pub struct Progress {
    /// What is being run, as a phrase.
    pub activity: String,
    /// The runs that are known to be needed. A comparison adds to them as it goes.
    pub planned: usize,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
}

pub struct Harness {
    pub(super) runner: Arc<Runner>,
    pub(super) settings: Settings,
    pub(super) cases: Vec<Arc<Case>>,
    pub(super) store: Store,
    observer: Arc<dyn Observer>,
    /// Only a plain eval has one.
    batch: OnceLock<Batch>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pools: HashMap<String, Pool>,
    progress: Progress,
    /// The stopped batches whose runs were taken over.
    resumed: HashSet<String>,
    is_out_of_budget: bool,
    /// The folders for runs that are not in use. Using few keeps the prompt, which names the
    /// workspace, in the provider's cache.
    free_folders: Vec<usize>,
    folders: usize,
}

/// The runs of one trial.
#[derive(Default)]
struct Pool {
    /// Oldest first, so the stored ones lead.
    results: Vec<Run>,
    stored: usize,
    /// The most that have been asked for.
    wanted: usize,
    errors: Vec<Run>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Runs are made anew, unless an eval was stopped. An error counts as a run.
    Test,
    /// Any stored run will do, and a run that was an error is made again.
    Compare,
}

impl Harness {
    /// `agent` has the real folders and their variables, and `options` are those of a session there.
    pub async fn open(
        agent: (Folders, Env),
        options: Options,
        settings: Settings,
        services: Services,
        observer: Arc<dyn Observer>,
        cancel: CancellationToken,
    ) -> Result<Self> {
        settings.check()?;
        let (folders, names, store) =
            (agent.0.clone(), settings.cases.clone(), Store::of(&agent.0.home.state));
        let begin = move || {
            let cases = Cases::load(&folders.home.dir, &folders.workspace).select(&names)?;
            store.prepare().map(|()| (cases, store))
        };
        let (cases, store) = off_thread(begin).await?;
        let (said, listener) = (Mutex::new(HashSet::new()), observer.clone());
        let warn = Arc::new(move |text: &str| {
            if said.lock().insert(text.to_owned()) {
                listener.warn(text);
            }
        });
        let runner = Runner::open(agent, options, &settings, services, cancel, warn).await?.into();
        let cases = cases.into_iter().map(Arc::new).collect();
        Ok(Self {
            runner,
            settings,
            cases,
            store,
            observer,
            batch: OnceLock::new(),
            state: Mutex::default(),
        })
    }

    /// The version whose model judges: `base`, unless another model was named.
    pub(super) async fn judge(&self, base: &Arc<Version>) -> Result<Arc<Version>> {
        match self.settings.judge.clone().filter(|model| !model.trim().is_empty()) {
            None => Ok(base.clone()),
            model => self.runner.load(Draft { model, ..base.draft.clone() }, false).await,
        }
    }

    pub(super) fn trials(&self, version: &Arc<Version>, judge: &Arc<Version>) -> Vec<Trial> {
        self.cases.iter().map(|case| Trial::new(&self.runner, version, judge, case)).collect()
    }

    /// Returns once each trial has its count of runs, has been given up, or the budget is spent.
    pub(super) async fn fill(
        &self,
        wanted: &[(&Trial, usize)],
        purpose: Purpose,
        activity: &str,
    ) -> Result<()> {
        self.read_store(wanted, purpose).await?;
        loop {
            let missing = self.plan(wanted, purpose, activity);
            let Some(first) = missing.first() else { return Ok(()) };
            // Ollama answers one request at a time, and each would push the other out of its cache.
            let default =
                if first.version.checked.model.provider == "ollama" { 1 } else { DEFAULT_JOBS };
            let jobs = self.settings.jobs.map_or(default, |jobs| jobs.get() as usize);
            let (mut missing, mut running) = (missing.into_iter(), FuturesUnordered::new());
            let mut failure = None;
            loop {
                let room = if failure.is_some() { 0 } else { jobs - running.len() };
                for trial in missing.by_ref().take(room) {
                    running.push(self.make_run(trial, purpose));
                }
                let Some(made) = running.next().await else { break };
                failure = failure.or(made.err());
            }
            failure.map_or(Ok(()), Err)?;
            if self.is_out_of_budget() {
                return Ok(());
            }
        }
    }

    async fn read_store(&self, wanted: &[(&Trial, usize)], purpose: Purpose) -> Result<()> {
        let mut keys: HashSet<_> = wanted.iter().map(|(trial, _)| trial.key.clone()).collect();
        keys.retain(|key| !self.state.lock().pools.contains_key(key));
        let (store, is_fresh) = (self.store.clone(), self.settings.fresh);
        let mut stopped = HashSet::new();
        if purpose == Purpose::Test {
            let batch = store.begin_batch()?;
            stopped.clone_from(&self.batch.get_or_init(|| batch).earlier);
        }
        let read = move |key: String| {
            let mut runs = match purpose {
                Purpose::Compare if is_fresh => store.forget(&key).map(|()| Vec::new())?,
                Purpose::Test if stopped.is_empty() => Vec::new(),
                _ => store.runs(&key),
            };
            runs.retain(|it| purpose == Purpose::Compare || stopped.contains(&it.batch));
            Result::<_>::Ok((key, runs))
        };
        let found =
            off_thread(move || keys.into_iter().map(read).collect::<Result<Vec<_>>>()).await?;
        let state = &mut *self.state.lock();
        for (key, runs) in found {
            state.resumed.extend(
                runs.iter().filter(|_| purpose == Purpose::Test).map(|it| it.batch.clone()),
            );
            let results: Vec<_> = runs.into_iter().filter(|_| !is_fresh).map(|it| it.run).collect();
            state.pools.insert(key, Pool { stored: results.len(), results, ..Pool::default() });
        }
        Ok(())
    }

    /// One entry for each run to make.
    fn plan<'t>(
        &self,
        wanted: &[(&'t Trial, usize)],
        purpose: Purpose,
        activity: &str,
    ) -> Vec<&'t Trial> {
        let (mut state, mut seen, mut missing) = (self.state.lock(), HashSet::new(), Vec::new());
        for (trial, count) in wanted.iter().filter(|(trial, _)| seen.insert(&trial.key)) {
            let pool = state.pools.entry(trial.key.clone()).or_default();
            pool.wanted = pool.wanted.max(*count);
            let done = match purpose {
                Purpose::Test => pool.results.len() + pool.errors.len(),
                Purpose::Compare if pool.is_given_up() => *count,
                Purpose::Compare => pool.results.len(),
            };
            missing.extend(std::iter::repeat_n(*trial, count.saturating_sub(done)));
        }
        if !missing.is_empty() {
            let progress = &mut state.progress;
            progress.planned = progress.passed + progress.failed + progress.errors + missing.len();
            progress.activity = activity.into();
            self.observer.progress(progress);
        }
        missing
    }

    async fn make_run(&self, trial: &Trial, purpose: Purpose) -> Result<()> {
        let Runner { cancel, budget, .. } = &*self.runner;
        if purpose == Purpose::Compare && self.state.lock().pools[&trial.key].is_given_up() {
            return Ok(());
        }
        let folder = self.take_folder();
        let root = self.runner.folder(&format!("run-{folder}"));
        let may_run = !cancel.is_cancelled() && !budget.is_spent();
        let made = if may_run { trial.run(&self.runner, &root).await } else { None };
        let (store, stored, batch) =
            (self.store.clone(), trial.clone(), self.batch_id().cloned().unwrap_or_default());
        let finish = move || {
            let add = |(run, text): (Run, String)| {
                store.add(&stored.key, &batch, &stored.case.name, run, &text)
            };
            (made.map(add), files::if_present(fs::remove_dir_all(root)).is_ok())
        };
        let (made, is_clean) = off_thread(finish).await;
        let state = &mut *self.state.lock();
        state.free_folders.extend(is_clean.then_some(folder));
        let Some(run) = made.transpose()? else {
            state.is_out_of_budget = !cancel.is_cancelled();
            return if cancel.is_cancelled() { Err(Error::aborted()) } else { Ok(()) };
        };
        let (progress, pool) =
            (&mut state.progress, state.pools.entry(trial.key.clone()).or_default());
        let (count, list) = match run.status {
            Status::Passed => (&mut progress.passed, &mut pool.results),
            Status::Failed => (&mut progress.failed, &mut pool.results),
            Status::Error => (&mut progress.errors, &mut pool.errors),
        };
        *count += 1;
        list.push(run);
        self.observer.progress(progress);
        Ok(())
    }

    fn take_folder(&self) -> usize {
        let state = &mut *self.state.lock();
        state.free_folders.pop().unwrap_or_else(|| {
            state.folders += 1;
            state.folders
        })
    }

    /// The first `count` results of a trial. If it has fewer, its errors say why.
    pub(super) fn report(&self, trial: &Trial, count: usize) -> CaseReport {
        let state = self.state.lock();
        let Pool { results, errors, .. } = &state.pools[&trial.key];
        let errors = errors.iter().filter(|_| results.len() < count);
        CaseReport::new(
            &trial.case,
            results.iter().take(count).chain(errors).cloned().collect(),
            count,
        )
    }

    pub(super) fn is_out_of_budget(&self) -> bool {
        self.state.lock().is_out_of_budget
    }

    pub(super) fn spending(&self) -> Spending {
        let (state, spent) = (self.state.lock(), self.runner.budget.spent());
        let Progress { passed, failed, errors, .. } = state.progress;
        Spending {
            runs: passed + failed + errors,
            reused: state.pools.values().map(|pool| pool.stored.min(pool.wanted)).sum(),
            tokens: spent.total_tokens,
            cost_usd: spent.cost_usd,
            cost_unknown: spent.cost_unknown,
            is_out_of_budget: state.is_out_of_budget,
        }
    }

    /// From now on a plain eval does not take these runs over.
    pub(super) fn finish(&self) {
        let state = self.state.lock();
        self.store.finish_batches(state.resumed.iter().chain(self.batch_id()));
    }

    fn batch_id(&self) -> Option<&String> {
        self.batch.get().map(|batch| &batch.id)
    }

    /// Adds a point to the chart, if `cases` are all the cases and each has a result.
    pub(super) async fn note_in_history(
        &self,
        version: &Arc<Version>,
        cases: &[&CaseReport],
    ) -> Result<()> {
        let rates: Option<Vec<_>> = cases.iter().map(|case| case.pass_rate).collect();
        let Some(rates) =
            rates.filter(|_| self.settings.cases.is_empty() && !self.is_out_of_budget())
        else {
            return Ok(());
        };
        // An agent with no commit has no history.
        let Ok(base) =
            self.runner.draft(Some(version.draft.commit.as_deref().unwrap_or("HEAD"))).await
        else {
            return Ok(());
        };
        let (runner, store, version) = (self.runner.clone(), self.store.clone(), version.clone());
        off_thread(move || {
            let commit =
                git::describe(runner.dir(), &base.commit.unwrap_or_default(), &runner.env)?;
            store.add_to_history(&HistoryPoint {
                subject: runner.mask(&commit.subject),
                depth: git::depth(runner.dir(), &commit.commit, &runner.env)?,
                commit: commit.commit,
                date: commit.date,
                is_changed: base.files.digest() != version.draft.files.digest(),
                model: version.checked.model.label(),
                cases: rates.len(),
                pass_rate: rates.iter().sum::<f64>() / rates.len() as f64,
            })
        })
        .await
    }
}

impl Pool {
    fn is_given_up(&self) -> bool {
        self.errors.len() >= MAX_ERRORS && self.errors.len() > self.results.len() - self.stored
    }
}
