//! The three folders of a run. The *agent* is the definition and its memory, the *workspace* is
//! where tools act, and the *state* holds journals, snapshots and caches. Finding them writes
//! nothing.

mod home;
mod project;
mod search;
mod user;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use home::{AgentCopy, AgentHome, User};
pub use project::Project;
pub use search::{Choice, split_version};
pub use user::user_key;

use crate::env::{Env, Precedence};
use crate::files::{self, StateDir};
use crate::git::config::repository_top;
use crate::protocol::{ErrorKind, Hint, Result};
use crate::source::{Problem, Source};
use search::Search;

pub const MCP_FILE: &str = ".mcp.json";

/// What the user said about the folders.
#[derive(Debug, Default, Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(default, rename_all = "camelCase")]
pub struct Location {
    /// The agent: a folder, or a git URL with an optional `#ref`.
    pub agent: Option<String>,
    /// The workspace, where tools act. Default: `dir`, else the current folder.
    pub cwd: Option<PathBuf>,
    /// The folder for journals, snapshots and caches. Default: the agent's `.gitagent/`.
    pub state_dir: Option<PathBuf>,
    /// Both the agent and the workspace. `agent` and `cwd` win over it.
    pub dir: Option<PathBuf>,
    /// Takes the agent as this commit, branch or tag has it.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Whose private memory, skills, sessions and files are meant.
    pub user: Option<String>,
    /// Stands in for that user's folder while a store holds their data.
    #[serde(skip)]
    pub user_folder: Option<PathBuf>,
    /// `false` keeps the agent's own memory from that user.
    #[serde(skip)]
    pub shared_memory: Option<bool>,
}

/// Who asks. A person at the command line gets more help than a program does.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    #[default]
    Sdk,
    Command,
    /// The command, on behalf of an editor or another agent.
    Server,
}

impl Caller {
    pub fn precedence(self) -> Precedence {
        match self {
            Self::Sdk => Precedence::Host,
            Self::Command | Self::Server => Precedence::Files,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Folders {
    pub home: AgentHome,
    pub workspace: PathBuf,
    pub choice: Choice,
}

impl Folders {
    /// An agent that works in its own folder and keeps its state there.
    pub fn at(dir: PathBuf) -> Self {
        Self { home: AgentHome::at(&dir), workspace: dir, choice: Choice::Dir }
    }

    pub fn resolve(location: &Location, caller: Caller, env: &Env) -> Result<Self> {
        let given = |path: &Option<PathBuf>| {
            path.as_deref().filter(|it| !it.as_os_str().is_empty()).map(|it| env.folder(Some(it)))
        };
        let (dir, state) = (given(&location.dir), given(&location.state_dir).map(StateDir::at));
        let workspace = given(&location.cwd).or(dir.clone()).unwrap_or_else(|| env.folder(None));
        let agent = location.agent.as_deref().map(str::trim).filter(|it| !it.is_empty());
        let search = Search { state: state.as_ref(), version: location.reference.as_deref(), env };
        let (mut home, choice) = match (agent, dir) {
            (Some(agent), _) => (search.named(agent), Choice::Named),
            (None, Some(dir)) => (AgentHome::at(&dir), Choice::Dir),
            (None, None) if caller == Caller::Sdk => (AgentHome::at(&workspace), Choice::Found),
            (None, None) => search.for_workspace(&workspace, caller == Caller::Command),
        };
        if let Some(state) = state {
            home.use_state(state);
        }
        let is_same = files::is_same_folder(&home.dir, &workspace);
        let workspace = if is_same { home.dir.clone() } else { workspace };
        let folders = Self { home, workspace, choice };
        folders.check()?;
        match &location.user {
            Some(id) => folders.for_user(id, location),
            None => Ok(folders),
        }
    }

    /// The workspace is the user's own folder, unless `cwd` names one apart from the agent.
    fn for_user(self, id: &str, location: &Location) -> Result<Self> {
        let home = self.home.for_user(
            id,
            location.user_folder.as_deref(),
            location.shared_memory.unwrap_or(true),
        );
        let is_named = location.cwd.as_ref().is_some_and(|it| !it.as_os_str().is_empty());
        let own = home.user.as_ref().filter(|_| !is_named || !self.is_separate());
        if let Some(workspace) = own.map(|user| User::files_in(&user.folder)) {
            return Ok(Self { home, workspace, ..self });
        }
        if files::is_within(&home.dir, &self.workspace)
            || files::is_within(home.shared_state().path(), &self.workspace)
        {
            let workspace = self.workspace.display();
            return Err(ErrorKind::Usage.error(format!(
                "{workspace} holds the agent or its other users' data, so it cannot be a user's \
                 workspace. Leave cwd out, or name another folder."
            )));
        }
        Ok(Self { home, ..self })
    }

    /// The folder that a session works in if its journal names none.
    pub fn own_workspace(&self) -> PathBuf {
        let user = self.home.user.as_ref();
        user.map_or_else(|| self.home.dir.clone(), |user| User::files_in(&user.folder))
    }

    fn check(&self) -> Result<()> {
        let Self { home, workspace, .. } = self;
        if self.is_separate() {
            check_folder("The workspace", workspace)?;
        }
        let state = home.state.path();
        // The state folder has a `.gitignore` that hides all in it, and tools never search it.
        let agent = Some(&home.dir).filter(|_| home.origin.is_none());
        for folder in agent.into_iter().chain([workspace]) {
            if files::is_within(folder, state) {
                let (state, folder) = (state.display(), folder.display());
                let cause = format!("The state folder {state} holds {folder}");
                return Err(ErrorKind::Usage.error(cause).with_hint(Hint::NameStateDir));
            }
        }
        if home.state.has_files_of_others() && repository_top(state).is_some() {
            let state = state.display();
            let cause =
                format!("The state folder {state} holds other files, which git would then ignore");
            return Err(ErrorKind::Usage.error(cause).with_hint(Hint::NameStateDir));
        }
        Ok(())
    }

    /// Where the agent's files are read from: its folder, or with a `reference` that commit.
    pub fn open_source(&mut self, reference: Option<&str>, env: &Env) -> Result<Source> {
        let home = &self.home;
        let (state, origin, dir) = (home.shared_state(), &home.origin, home.running_dir());
        // A fetched agent was fetched at that reference, and has no other.
        let reference = reference.map(|name| if origin.is_some() { "HEAD" } else { name });
        let (source, version) = Source::open(dir, state, reference, env)?;
        self.home.version = version;
        Ok(source)
    }

    /// The folder of the workspace's nearest `.mcp.json`, and the servers that it names.
    pub fn workspace_servers(&self) -> Option<(&Path, Result<Value, Problem>)> {
        let top = repository_top(&self.workspace).unwrap_or(&self.workspace);
        let mut above = self.workspace.ancestors().take_while(|dir| dir.starts_with(top));
        let dir = above.find(|dir| dir.join(MCP_FILE).is_file())?;
        let file = Source::Folder(dir.into()).yaml_tree(MCP_FILE);
        Some((dir, file.map(|file| file["mcpServers"].clone())))
    }

    /// Whether tools act somewhere other than in the agent's own folder.
    pub fn is_separate(&self) -> bool {
        self.workspace != self.home.dir
    }

    /// The real path of a separate workspace. Records that belong to the agent's or the user's own folder name
    /// none, so that they follow that folder when it is moved.
    pub fn workspace_name(&self) -> Option<String> {
        (self.workspace != self.own_workspace())
            .then(|| files::real_path(&self.workspace).to_string_lossy().into_owned())
    }
}

/// `what` starts the error.
pub fn check_folder(what: &str, dir: &Path) -> Result<()> {
    if dir.is_dir() {
        return Ok(());
    }
    let state = if dir.exists() { "is not a folder" } else { "does not exist" };
    Err(ErrorKind::NotFound.error(format!("{what} {} {state}", dir.display())))
}
