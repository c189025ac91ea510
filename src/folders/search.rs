//! Finds the agent that a name means, or the one for a workspace when none is named.

use std::fs;
use std::path::{Path, PathBuf};

use super::AgentHome;
use crate::env::{Env, Precedence};
use crate::files::{self, StateDir, text};
use crate::git::config::repository_top;
use crate::git::fetch::{has_known_scheme, without_credentials};
use crate::source::{self, Pinned};

const MAX_RECORD_BYTES: u64 = 64 << 10;

/// How the agent was chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// By `dir`.
    Dir,
    /// By `agent`, or by the variable for the home agent.
    Named,
    /// It is in or above the workspace, or the workspace is empty and may become one.
    Found,
    /// Nothing else applied. It may not exist yet.
    HomeAgent,
}

/// A source and the `#ref` after it.
pub fn split_version(written: &str) -> (&str, Option<&str>) {
    let parts = written.rsplit_once('#').map(|(source, version)| (source, Some(version)));
    let (source, version) = parts.unwrap_or((written, None));
    (source, version.filter(|version| !version.is_empty()))
}

pub(super) struct Search<'a> {
    /// The state folder, if the user named one.
    pub state: Option<&'a StateDir>,
    /// Wins over a URL's own `#ref`.
    pub version: Option<&'a str>,
    pub env: &'a Env,
}

impl Search<'_> {
    /// `written` is a folder, or a git URL or bare repository with an optional `#ref`.
    pub fn named(&self, written: &str) -> AgentHome {
        let Self { state, env, .. } = *self;
        let is_bare = |dir: &Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir();
        let whole = env.folder(Some(written.as_ref()));
        let (source, version) = split_version(written);
        let version = self.version.or(version);
        let local = env.folder(Some(source.as_ref()));
        let is_url = has_known_scheme(source) || (source.contains('@') && source.contains(':'));
        let source = match () {
            () if whole.is_dir() && !is_bare(&whole) => return AgentHome::at(&whole),
            () if is_url => source.trim_end_matches('/').to_owned(),
            () if local.is_dir() => local.to_string_lossy().into_owned(),
            () => return AgentHome::at(&whole),
        };
        // All versions of one agent share its state, and so what it has learned.
        let address = without_credentials(&source);
        let name = source::repository_name(&address).unwrap_or_else(|| "agent".into());
        let own = format!(".gitagent/agents/{name}-{}", text::digest(&address));
        let state = state.cloned().unwrap_or_else(|| StateDir::at(env.home().join(own)));
        let copy = text::digest(&format!("{address}#{}", version.unwrap_or_default()));
        let folder = state.join("fetched").join(copy).join(name);
        AgentHome::fetched(Pinned { folder, source, version: version.map(str::to_owned) }, state)
    }

    /// An empty folder becomes an agent only if it `may_scaffold`: an editor opens sessions unasked.
    pub fn for_workspace(&self, workspace: &Path, may_scaffold: bool) -> (AgentHome, Choice) {
        let env = self.env;
        let top = repository_top(workspace).unwrap_or(workspace);
        let above = workspace.ancestors().take_while(|folder| folder.starts_with(top));
        if let Some(home) = above.map(AgentHome::at).find(AgentHome::has_manifest) {
            return (home, Choice::Found);
        }
        // An empty folder inside a project is the project's, and an agent there would be committed to it.
        if may_scaffold
            && is_empty(workspace)
            && top == workspace
            && !files::is_same_folder(workspace, env.home())
        {
            return (AgentHome::at(workspace), Choice::Found);
        }
        let mut own = env.clone();
        source::add_dotenv(&mut own, None, Precedence::Files);
        if let Some(written) = own.get("GITAGENT_AGENT") {
            return (self.named(written.trim()), Choice::Named);
        }
        let installed = [Some(env.home().join("assistant")), advanced_setup(env)];
        let mut installed = installed.into_iter().flatten().map(|dir| AgentHome::at(&dir));
        let home = installed.find(AgentHome::has_manifest);
        let home = home.unwrap_or_else(|| AgentHome::at(&env.home().join(".gitagent/agent")));
        (home, Choice::HomeAgent)
    }
}

/// The Finder puts its file in every folder that it has shown.
fn is_empty(dir: &Path) -> bool {
    fs::read_dir(dir).is_ok_and(|all| all.flatten().all(|it| it.file_name() == ".DS_Store"))
}

/// The folder that the installer's advanced setup was last given.
fn advanced_setup(env: &Env) -> Option<PathBuf> {
    let record = files::read(&env.home().join(".gitagent/install"), MAX_RECORD_BYTES).ok()??;
    text::decode(&record).text.lines().find_map(|line| line.strip_prefix("folder=")).map(Into::into)
}
