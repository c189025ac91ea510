//! The steps by which an agent is made ready. A session, a sub-agent and the set-up for the web UI
//! each take those that they need. They run on a thread that may block.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::events::EventSink;
use super::handle::Event;
use super::options::Options;
use super::services::Services;
use super::settings::Settings;
use crate::agent::{Agent, LoadContext, Remote, Severity};
use crate::files::off_thread;
use crate::folders::{self, Choice, Folders};
use crate::git::Provenance;
use crate::hooks::Hooks;
use crate::install;
use crate::observe::telemetry::Trace;
use crate::policy::FolderEnv;
use crate::protocol::{Error, ErrorKind, Hint, Result};
use crate::sandbox;
use crate::source::{Problem, Source};

#[derive(Clone)]
pub struct Opener {
    pub(super) settings: Arc<Settings>,
    pub(super) services: Services,
    pub(super) events: EventSink,
    pub(super) abort: CancellationToken,
}

/// An agent whose folder is there and whose variables are read.
pub(super) struct Entered {
    pub folders: Folders,
    pub variables: FolderEnv,
    pub source: Source,
    environment: Option<String>,
}

impl Entered {
    /// Until trust is settled, the git that fetches sources gets only the harmless variables.
    pub fn load_context(&self) -> LoadContext<'_> {
        LoadContext {
            workspace: &self.folders.workspace,
            environment: self.environment.as_deref(),
            ..LoadContext::of(&self.folders.home, &self.variables.untrusted)
        }
    }
}

impl Opener {
    /// Runs some steps of opening and starts no session, on a thread that may block.
    pub async fn without_session<T: Send + 'static>(
        options: Options,
        services: Services,
        warn: impl Fn(&str) + Send + Sync + 'static,
        abort: CancellationToken,
        steps: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let sink = Arc::new(move |event| {
            if let Event::Message(message) = event {
                message.notice().into_iter().for_each(&warn);
            }
        });
        let events = EventSink::new(
            sink,
            Trace::default(),
            Hooks::default(),
            services.wording,
            abort.clone(),
        );
        events.release_warnings();
        off_thread(move || {
            let settings = Arc::new(Settings::resolve(options, None, &services.env)?);
            steps(&Self { settings, services, events, abort })
        })
        .await
    }

    /// Runs `work` on a thread that may block.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let opener = self.clone();
        off_thread(move || work(&opener)).await
    }

    pub(super) fn enter(&self) -> Result<Entered> {
        let Self { settings, events, .. } = self;
        let (mut folders, mut env) = (settings.folders.clone(), self.services.env.clone());
        env.conceal(settings.options.sandbox.iter().flat_map(sandbox::Options::secrets));
        let is_clone = settings.cloned_agent().is_some();
        let variables =
            FolderEnv::read(env, &folders, is_clone, settings.options.caller, settings.trust);
        variables.problems.iter().for_each(|problem| events.warn(&problem.to_string()));
        events.set_secrets(variables.trusted.secrets());

        let home = &folders.home;
        if let Some(origin) = home.origin.as_ref().filter(|origin| origin.cached().is_none()) {
            events.event(Event::Progress(format!("Fetching {}", origin.public_source())));
            let fetched = self.wait(install::fetch(origin, home, &variables.untrusted))?;
            fetched.map_err(|cause| ErrorKind::Unavailable.error(cause))?;
        }
        if home.dir.exists() || !settings.scaffolds {
            folders::check_folder("The agent folder", &home.dir)?;
        }
        let source =
            folders.open_source(settings.options.reference.as_deref(), &variables.untrusted)?;
        let named = variables.trusted.get("GITAGENT_ENV").map(str::to_owned);
        let environment = settings.options.env.clone().or(named);
        Ok(Entered { folders, variables, source, environment })
    }

    /// The main agent, with what the project adds to it.
    pub(super) fn load_main(&self, entered: &Entered) -> Result<Agent> {
        let Folders { home, choice, .. } = &entered.folders;
        let mut agent = self.load(&entered.source, entered.load_context())?;
        if !agent.has_manifest && *choice != Choice::Found && !self.settings.scaffolds {
            let cause = format!("There is no agent.yaml in {}", home.shown());
            return Err(ErrorKind::NotFound.error(cause).with_hint(Hint::CreateAgent));
        }
        agent.join_project(&entered.folders, &entered.variables.untrusted);
        Ok(agent)
    }

    /// Loads, fetching what is not cached. Each fetch may bring a manifest that names more.
    pub(super) fn load(&self, source: &Source, context: LoadContext) -> Result<Agent> {
        let mut failures = HashMap::new();
        loop {
            let mut agent =
                Agent::load(source.clone(), context).map_err(|it| locate(context.workspace, it))?;
            let missing = agent.remotes.iter().filter(|remote| remote.cached.is_none());
            let missing: Vec<Remote> = missing.cloned().collect();
            let untried = missing.iter().filter(|it| !failures.contains_key(&it.pinned.folder));
            let untried: Vec<_> = untried.collect();
            if untried.is_empty() || agent.findings.first_fatal().is_some() {
                for Remote { role, pinned, mention, .. } in &missing {
                    let severity =
                        if role == "extends" { Severity::Fatal } else { Severity::Error };
                    let Some(cause) = failures.get(&pinned.folder) else { continue };
                    let problem =
                        Problem { cause: format!("{}: {cause}", mention.cause), ..mention.clone() };
                    let fix = "Check the source, and that git can reach it.";
                    agent.findings.add(severity, problem, fix);
                }
                return match agent.findings.first_fatal() {
                    Some(fatal) => Err(locate(context.workspace, fatal.problem.clone())),
                    None => Ok(agent),
                };
            }
            let fetches =
                untried.iter().map(|it| install::fetch(&it.pinned, context.home, context.env));
            let fetched = self.wait(futures_util::future::join_all(fetches))?;
            for (remote, fetched) in untried.iter().zip(fetched) {
                // A source that was fetched is missing in the next round only if its copy has gone.
                let cause = fetched.err().unwrap_or_else(|| "its copy is gone".into());
                failures.insert(remote.pinned.folder.clone(), cause);
            }
        }
    }

    /// Creates the files that the agent lacks, and names them.
    pub(super) fn scaffold(
        &self,
        entered: &Entered,
        agent: &Agent,
        model: &str,
        provenance: &Provenance,
    ) -> Result<Vec<&'static str>> {
        let Folders { home, choice, .. } = &entered.folders;
        let repository = self.settings.cloned_agent().map(|repo| repo.checkout.access.name());
        let is_home_agent = *choice == Choice::HomeAgent;
        let name = if is_home_agent { "assistant" } else { &agent.manifest.name };
        let request = install::Scaffold {
            name: repository.as_deref().unwrap_or(name),
            // What is written to a clone gets pushed, so an endpoint stays out of it.
            model: if repository.is_some() && model.contains("://") { "" } else { model },
            has_soul: agent.has_soul,
            is_bare: repository.is_some(),
            is_standalone: is_home_agent,
        };
        let dir = home.dir.display();
        match install::scaffold(home, &request, provenance, entered.load_context().env) {
            Ok(done) => {
                let failure =
                    done.git_failure.map(|it| format!("The new files were not committed: {it}"));
                failure.iter().chain(&done.warnings).for_each(|warning| self.events.warn(warning));
                Ok(done.created)
            }
            Err(error) if agent.has_manifest => {
                self.events.warn(&format!(
                    "The agent's missing files could not be created in {dir}: {error}"
                ));
                Ok(Vec::new())
            }
            Err(error) => Err(format!("An agent could not be created in {dir}: {error}").into()),
        }
    }

    /// Runs async work from this thread, unless the session is aborted.
    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        Handle::current().block_on(self.abort.run_until_cancelled(work)).ok_or_else(Error::aborted)
    }
}

fn locate(workspace: &Path, problem: Problem) -> Error {
    Problem { file: workspace.join(&problem.file).display().to_string(), ..problem }.into()
}
