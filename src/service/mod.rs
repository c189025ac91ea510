//! All that a client can ask about an agent without a conversation, as typed requests and replies.
//! The command, the SDK and the web UI call this, and keep no logic of their own. Replies are data,
//! with secrets masked. The methods that are not `async` block.

mod chat;
mod evals;
mod history;
mod info;
mod init;
mod mcp;
mod memory;
mod request;
mod rewind;
mod schedules;
mod sessions;
mod settings;
mod skills;
mod update;
mod users;
mod validate;
mod workflows;

use std::sync::Arc;

use serde::Deserialize;

pub use evals::{EvalOverview, EvalRun};
pub use history::AgentChange;
pub use info::AgentInfo;
pub use init::{Created, init};
pub use memory::{Forgetting, MemoryChange, MemoryEntry, MemoryOrigin};
pub use request::Request;
pub use rewind::PendingRewind;
pub use schedules::{ScheduleInfo, ScheduleSessions, ScheduleStatus};
pub use sessions::{Deleted, SessionDetails, SessionInfo, Which};
pub use settings::{AgentFolders, CatalogModel, FileVariable, set_home_variable};
pub use update::Updated;
pub use users::AuditCheck;
pub use validate::{Validation, ValidationProblem};
pub use workflows::{WorkflowInfo, WorkflowRun};

use crate::agent::{Agent, LoadContext};
use crate::env::Env;
use crate::folders::{self, Caller, Choice, Folders, Location};
use crate::install;
use crate::journal::{JournalStore, SessionStore};
use crate::policy::{FolderEnv, Trust};
use crate::protocol::{ErrorContext, ErrorKind, Hint, Result};
pub use crate::schedule::{ScheduleObserver, ScheduleRun};
use crate::session::Options;
use crate::source::{Problem, Source};
use crate::store::Replica;

/// Which agent a service is for.
#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subject {
    #[serde(flatten)]
    pub location: Location,
    /// The name of a file in `config/`.
    pub env: Option<String>,
    pub trust: Trust,
    /// The host has a `store`.
    pub has_store: bool,
    #[serde(skip)]
    pub caller: Caller,
}

impl Subject {
    /// The agent that a session with these options runs.
    pub fn of(options: &Options) -> Self {
        let Options { trust, caller, has_store, .. } = *options;
        Self { location: options.location(), env: options.env.clone(), trust, has_store, caller }
    }
}

pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Service {
    pub folders: Folders,
    /// With the agent's variables. Those that need trust are there only if the agent has it, since
    /// they could steer the git that a request runs.
    pub env: Env,
    /// With all of the agent's variables, for a request that runs nothing.
    pub whole_env: Env,
    /// Set if sessions and users' data are in the host's store.
    pub store: Option<Replica>,
    subject: Subject,
    warn: Warn,
}

/// An agent that a request has read.
struct Inspected {
    /// With the version, if one was asked for.
    folders: Folders,
    source: Source,
    /// The error is an `agent.yaml` that cannot be read.
    agent: Result<Agent, Problem>,
}

impl Service {
    /// Writes nothing, and needs no agent that loads.
    pub fn open(subject: Subject, env: Env, warn: Warn) -> Result<Self> {
        let folders = Folders::resolve(&subject.location, subject.caller, &env)?;
        let trust = subject.trust.for_agent(&folders);
        let variables = FolderEnv::read(env, &folders, false, subject.caller, trust);
        variables.problems.iter().for_each(|problem| warn(&problem.to_string()));
        let whole_env = variables.trusted.clone();
        Ok(Self {
            env: variables.without_asking(&folders, trust),
            whole_env,
            store: None,
            folders,
            subject,
            warn,
        })
    }

    /// For the agent of a session, which gives the warnings itself.
    pub fn of_session(options: &Options, env: &Env) -> Result<Self> {
        Self::open(Subject::of(options), env.clone(), Arc::new(|_| {}))
    }

    /// The options of a session with this agent, in this workspace.
    pub fn options(&self) -> Options {
        let Subject { location, env, trust, caller, has_store } = self.subject.clone();
        Options { env, trust, caller, has_store, ..Options::at(location) }
    }

    fn journals(&self) -> Box<dyn JournalStore> {
        match self.store.clone() {
            Some(store) => Box::new(store),
            None => Box::new(SessionStore::of(&self.folders.home.state)),
        }
    }

    /// Fetches an agent that was given by URL, unless it is here.
    pub async fn fetch_agent(&self) -> Result<()> {
        let home = &self.folders.home;
        if let Some(origin) = home.origin.as_ref().filter(|origin| origin.cached().is_none()) {
            install::fetch(origin, home, &self.env).await.kind(ErrorKind::Unavailable)?;
        }
        Ok(())
    }

    /// Fails if the agent's folder is not there.
    pub fn check_folder(&self) -> Result<()> {
        let Folders { home, choice, .. } = &self.folders;
        match choice {
            _ if home.dir.is_dir() => Ok(()),
            _ if home.origin.is_some() => Err(ErrorKind::NotFound
                .error(format!("{} is not fetched yet. Run it once, or update it.", home.name()))),
            Choice::HomeAgent => {
                let cause =
                    "There is no agent here, and your home agent is only made by its first run";
                Err(ErrorKind::NotFound.error(cause).with_hint(Hint::CreateAgent))
            }
            _ => folders::check_folder("The agent folder", &home.dir),
        }
    }

    fn check_agent(&self) -> Result<()> {
        self.check_folder()?;
        let home = &self.folders.home;
        if home.has_manifest() || self.subject.location.reference.is_some() {
            return Ok(());
        }
        let cause = format!("There is no agent.yaml in {}", home.dir.display());
        Err(ErrorKind::NotFound.error(cause).with_hint(Hint::CreateAgent))
    }

    /// Reads the agent. It runs nothing of the agent's and fetches no source.
    fn inspect(&self, env: &Env) -> Result<Inspected> {
        self.check_agent()?;
        let mut folders = self.folders.clone();
        let source = folders.open_source(self.subject.location.reference.as_deref(), &self.env)?;
        let environment = self.subject.env.as_deref().or(env.get("GITAGENT_ENV"));
        let context = LoadContext { environment, ..LoadContext::of(&folders.home, env) };
        let mut agent = Agent::load(source.clone(), context);
        if let Ok(agent) = &mut agent {
            agent.join_project(&folders, env);
        }
        Ok(Inspected { folders, source, agent })
    }

    fn mask(&self, text: &str) -> String {
        self.env.secrets().mask(text).into_owned()
    }
}
