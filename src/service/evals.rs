//! Runs an agent's cases, compares and bisects its versions, and reads the stored results.

use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::eval::{
    self, AddedCase, BisectReport, CaseInfo, Cases, DiffReport, EvalReport, Formats, Harness,
    HistoryPoint, ImproveReport, Observer, Settings, Store,
};
use crate::files::off_thread;
use crate::folders::Folders;
use crate::protocol::{Result, bail};
use crate::session::{Options, Services};
use crate::source::watch_secrets;

pub struct EvalRun {
    pub settings: Settings,
    /// They begin as [`Service::options`]. Only the model and the trust count besides.
    pub options: Options,
    pub services: Services,
    pub observer: Arc<dyn Observer>,
    pub cancel: CancellationToken,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct EvalOverview {
    pub cases: Vec<CaseInfo>,
    /// What is wrong with the files of other cases.
    pub problems: Vec<String>,
    /// Oldest commit first.
    pub history: Vec<HistoryPoint>,
    /// The last plain eval.
    pub last: Option<EvalReport>,
}

impl Service {
    pub fn evals(&self) -> Result<EvalOverview> {
        self.check_agent()?;
        let Cases { found, problems, .. } =
            Cases::load(&self.folders.home.dir, &self.folders.workspace);
        Ok(EvalOverview {
            cases: found.iter().map(eval::Case::info).collect(),
            problems: problems.iter().map(|(_, it)| self.mask(&it.to_string())).collect(),
            history: self.eval_store().history(),
            last: self.eval_store().last(),
        })
    }

    pub fn eval_transcript(&self, id: &str) -> Result<String> {
        self.eval_store().transcript(id)
    }

    pub async fn run_evals(&self, run: EvalRun) -> Result<EvalReport> {
        let settings = run.settings.clone();
        let report = eval::run_cases(&self.harness(run).await?).await?;
        self.write_files(report, settings).await
    }

    /// Each of `before` and `after` is a commit or a model. With no `after`, it is the working tree.
    pub async fn diff_evals(
        &self,
        run: EvalRun,
        before: &str,
        after: Option<&str>,
    ) -> Result<DiffReport> {
        let (settings, harness) = (run.settings.clone(), self.harness(run).await?);
        self.write_files(eval::diff(&harness, before, after).await?, settings).await
    }

    pub async fn bisect_evals(
        &self,
        run: EvalRun,
        good: &str,
        bad: Option<&str>,
    ) -> Result<BisectReport> {
        let mut report = eval::bisect(&self.harness(run).await?, good, bad).await?;
        let service = self.clone();
        off_thread(move || {
            for candidate in report.candidates.iter_mut().filter(|_| report.commit.is_some()) {
                candidate.prompt = service.prompt_of(&candidate.logged).map(|it| service.mask(&it));
            }
            Ok(report)
        })
        .await
    }

    pub async fn improve(&self, run: EvalRun) -> Result<ImproveReport> {
        self.editable_dir()?;
        eval::improve(&self.harness(run).await?).await
    }

    /// Writes a case from a stored session, and commits nothing.
    pub fn add_eval(&self, session: &str, name: Option<&str>) -> Result<AddedCase> {
        self.editable_dir()?;
        let (found, agent) = (self.find_session(session)?, self.inspect(&self.env)?.agent?);
        let mut logs = vec![self.journals().read(&found)?];
        for other in self.journals().summaries()?.into_iter().flatten() {
            if other.header.root.as_ref() == Some(&found.header.session) {
                logs.push(self.journals().read(&other)?);
            }
        }
        let workspace = match found.header.belongs_to(&self.folders) {
            true => self.folders.workspace.clone(),
            false => found.header.workspace_dir(&self.folders),
        };
        let mut env = self.whole_env.clone();
        watch_secrets(&mut env, &workspace);
        env.secrets().refresh();
        eval::add_case(&logs, name, &agent, &Folders { workspace, ..self.folders.clone() }, &env)
    }

    async fn harness(&self, run: EvalRun) -> Result<Harness> {
        let EvalRun { settings, options, services, observer, cancel } = run;
        self.fetch_agent().await?;
        self.check_agent()?;
        if self.folders.home.user.is_some() {
            bail!(Usage, "An eval tests the agent itself, so leave the user out");
        }
        let agent = (self.folders.clone(), self.env.clone());
        Harness::open(agent, options, settings, services, observer, cancel).await
    }

    async fn write_files<R: Formats + Send + 'static>(
        &self,
        report: R,
        settings: Settings,
    ) -> Result<R> {
        let (store, env) = (self.eval_store(), self.env.clone());
        off_thread(move || report.write(&settings, &store, &env).map(|()| report)).await
    }

    fn eval_store(&self) -> Store {
        Store::of(&self.folders.home.state)
    }
}
