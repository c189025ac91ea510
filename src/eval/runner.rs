//! Makes versions ready, and starts the sessions of an eval. All that they write is in one temporary
//! folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::agent_files::{Mentions, Place};
use super::conversation::converse;
use super::settings::Settings;
use super::version::{Draft, Version};
use crate::env::Env;
use crate::files::{self, StateDir, off_thread, os};
use crate::folders::{AgentCopy, AgentHome, Folders};
use crate::git::{self, Revision};
use crate::policy::{Approver, Trust};
use crate::protocol::{Error, ErrorContext, ErrorKind, Hint, Result, bail};
use crate::sandbox;
use crate::session::{Budget, Opener, Options, OutputFormat, Services, TestRun};
use crate::workspace::Workspace;

pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Runner {
    /// The real ones.
    pub folders: Folders,
    pub place: Place,
    /// With the agent's variables, as far as it is trusted without asking.
    pub env: Env,
    pub services: Services,
    pub budget: Arc<Budget>,
    pub cancel: CancellationToken,
    pub warn: Warn,
    /// `None` if the user wants no sandbox, or there is none.
    pub sandbox: Option<sandbox::Options>,
    /// Set if there is no sandbox, though one is wanted.
    pub refusal: Option<Error>,
    options: Options,
    scratch: TempDir,
    versions: AtomicUsize,
}

impl Runner {
    /// `options` are those of a session with the real agent.
    pub async fn open(
        (folders, env): (Folders, Env),
        options: Options,
        settings: &Settings,
        services: Services,
        cancel: CancellationToken,
        warn: Warn,
    ) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let scratch = os::for_owner_only(builder.prefix("gitagent-eval-"))
            .tempdir_in(files::real_path(&env.temp()));
        let scratch = scratch.context("An eval needs a temporary folder; set TMPDIR")?;
        let local =
            sandbox::Options { provider: Some(sandbox::Provider::Local), ..Default::default() };
        let mut runner = Self {
            place: Place::of(&folders.home.dir),
            budget: Arc::new(Budget::new(settings.max_budget_usd, settings.max_budget_tokens)),
            sandbox: (settings.sandbox != Some(false)).then_some(local),
            refusal: None,
            versions: AtomicUsize::new(0),
            folders,
            env,
            options,
            services,
            cancel,
            warn,
            scratch,
        };
        if let Err(cause) = runner.try_sandbox().await {
            let cause = cause.message.replace(" Or use e2b, by setting E2B_API_KEY.", "");
            let cause =
                format!("Tools and commands are refused, since there is no sandbox. {cause}");
            runner.refusal = Some(ErrorKind::Failed.error(cause).with_hint(Hint::SkipSandbox));
            runner.sandbox = None;
        }
        Ok(runner)
    }

    async fn try_sandbox(&self) -> Result<()> {
        std::fs::create_dir(self.empty_folder())?;
        let home = AgentHome::at(&self.folder("nobody"));
        let folders = Folders { home, workspace: self.empty_folder(), ..self.folders.clone() };
        self.workspace(&folders, self.env.clone()).await?.close().await.map(drop)
    }

    /// A workspace as a run's tools have it. It must be closed.
    pub async fn workspace(&self, folders: &Folders, env: Env) -> Result<Workspace> {
        let mut workspace = Workspace::new(folders.workspace.clone(), env);
        if let Some(options) = &self.sandbox {
            let host = &self.services.host;
            sandbox::open(&mut workspace, folders, options, Vec::new(), host, &self.cancel).await?;
        }
        Ok(workspace)
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn empty_folder(&self) -> PathBuf {
        self.folder("empty")
    }

    pub fn dir(&self) -> &Path {
        &self.folders.home.dir
    }

    /// It blocks.
    pub fn revision(&self, name: &str) -> Result<Revision> {
        let shown = self.folders.home.shown();
        if !git::is_in_repository(self.dir()) {
            bail!(NotFound, "There is no version {name:?}: {shown} is not in a git repository");
        }
        let revision =
            Revision::open(self.dir(), name.trim()).map_err(|error| match error.kind {
                ErrorKind::NotFound => error
                    .reword(|_| format!("There is no commit, branch or tag {name:?} in {shown}")),
                _ => error,
            })?;
        revision.fetch_missing(self.dir(), &self.env).map(|()| revision)
    }

    /// The commit `name`, the model `name` on the working tree, or the version that a session with
    /// the client's options would run.
    pub async fn draft(self: &Arc<Self>, name: Option<&str>) -> Result<Draft> {
        let given =
            self.options.reference.as_deref().filter(|_| self.folders.home.origin.is_none());
        let (runner, name) = (self.clone(), name.or(given).map(str::to_owned));
        off_thread(move || {
            let working_tree = || Draft::of_working_tree(&runner.folders.home, &runner.place);
            let Some(name) = name else { return working_tree() };
            match runner.revision(&name) {
                Ok(revision) => {
                    Draft::of_commit(&name, &revision, &runner.place, &mut Mentions::default())
                }
                // No branch or tag has a colon in its name.
                Err(_) if name.contains(':') => Ok(Draft { model: Some(name), ..working_tree()? }),
                Err(error) => Err(error),
            }
        })
        .await
    }

    /// Fails if the version does not load, or its model has no key. `warns` passes on its warnings.
    pub async fn load(self: &Arc<Self>, draft: Draft, warns: bool) -> Result<Arc<Version>> {
        let root = self.folder(&format!("version-{}", self.versions.fetch_add(1, Relaxed)));
        let (runner, written) = (self.clone(), draft.clone());
        let write = move || written.write(&root, &runner.folders.home, &runner.place, &runner.env);
        let (copy, left_out) = off_thread(write).await.context(&draft.label)?;
        let warn = if warns { self.warn.clone() } else { Arc::new(|_: &str| ()) };
        for link in left_out {
            warn(&format!(
                "{link} is a link to a file that is not the agent's, so the runs do not have it"
            ));
        }
        let (dir, label) = (copy.dir.clone(), &draft.label);
        let warn = move |notice: &str| warn(&files::with_relative_paths(notice, &dir));
        let test = Arc::new(TestRun::new(self.idle_folders(&copy), self.budget.clone()));
        let options = Options { trust: self.options.trust, ..self.options(&draft, test) };
        let checked = Opener::without_session(
            options,
            self.services.clone(),
            warn,
            self.cancel.clone(),
            Opener::check,
        )
        .await;
        let checked = checked
            .map_err(|error| error.reword(|cause| files::with_relative_paths(cause, &copy.dir)));
        let checked = if draft.commit.is_some() { checked.context(label)? } else { checked? };
        if !checked.agent.has_manifest {
            bail!(NotFound, "{label} has no agent.yaml");
        }
        let runner = self.clone();
        off_thread(move || Version::new(draft, copy, checked, &runner.place).map(Arc::new)).await
    }

    /// The folders of a session of `copy` that keeps all it writes under `root`.
    pub fn folders_in(&self, copy: &AgentCopy, root: &Path) -> Folders {
        let (learning, state) = (root.join("learned"), StateDir::at(root.join("state")));
        let home =
            AgentHome { learning, state, copy: Some(copy.clone()), ..self.folders.home.clone() };
        Folders { home, workspace: root.join("workspace"), choice: self.folders.choice }
    }

    /// For a session that calls no tool.
    fn idle_folders(&self, copy: &AgentCopy) -> Folders {
        Folders { workspace: self.empty_folder(), ..self.folders_in(copy, &self.folder("nobody")) }
    }

    fn options(&self, draft: &Draft, test: Arc<TestRun>) -> Options {
        let Options { model, env, caller, .. } = &self.options;
        Options {
            model: draft.model.clone().or_else(|| model.clone()),
            env: env.clone(),
            caller: *caller,
            approver: Approver::Person,
            persist_session: Some(false),
            web_search: Some(false),
            test_run: Some(test),
            ..Options::default()
        }
    }

    /// Trust has been settled when the version was loaded.
    pub fn session_options(&self, version: &Version, test: Arc<TestRun>) -> Options {
        let trust = if version.checked.is_trusted { Trust::Explicit } else { Trust::Withheld };
        Options { trust, ..self.options(&version.draft, test) }
    }

    /// Asks the model of `version`, with no tools and none of the agent's instructions.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        version: &Version,
        instructions: &str,
        question: String,
        schema: Value,
    ) -> Result<T> {
        let test = TestRun::new(self.idle_folders(&version.copy), self.budget.clone());
        let options = Options {
            system_prompt: Some(instructions.trim().into()),
            replace_builtin_tools: true,
            output_format: Some(OutputFormat::JsonSchema { schema }),
            ..self.session_options(version, Arc::new(TestRun { is_model_only: true, ..test }))
        };
        let answer =
            converse(options, self.services.clone(), &[question], &self.cancel).await.answer?;
        Ok(serde_json::from_value(answer.structured_output.unwrap_or_default())?)
    }

    pub fn mask(&self, text: &str) -> String {
        self.env.secrets().mask(text).into_owned()
    }
}
