//! The serialisable description of a VM and its repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::env::Env;
use crate::git::Network;
use crate::protocol::Result;
use crate::remote::{self, Access, Relay};
use crate::sandbox::Options;

/// Everything needed to control a VM. JavaScript keeps a copy, so that another process can save the
/// work if this one dies. It contains the token and the environment, so it is never written to
/// disk.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub(super) id: String,
    pub(super) branch: String,
    /// The clone in the VM.
    pub(super) repo_path: String,
    pub(super) options: Options,
    address: String,
    /// The query's environment, which may differ from the process's.
    vars: HashMap<String, String>,
    dir: PathBuf,
    home: PathBuf,
    /// The folder of the relay on this machine. Set once the VM has its clone.
    pub(super) folder: Option<PathBuf>,
}

impl State {
    /// Finds the repository and names the branch. Nothing is started.
    pub(super) async fn new(options: &Options, dir: &Path, env: &Env) -> Result<Self> {
        let origin = ["config", "--get", "remote.origin.url"];
        let address = match options.repository.clone().filter(|it| !it.trim().is_empty()) {
            Some(address) => address,
            None => Network::new(dir, env).run(&origin).await.map_err(|_| {
                format!(
                    "The e2b sandbox needs a repository to clone, and {} has no origin. Add one, \
                     or name the sandbox's repository.",
                    dir.display()
                )
            })?,
        };
        let mut state = Self {
            id: uuid::Uuid::new_v4().to_string(),
            branch: remote::session_branch(options.session.as_deref())?,
            repo_path: String::new(),
            options: options.clone(),
            address,
            vars: env.vars().map(|(name, value)| (name.into(), value.into())).collect(),
            dir: dir.into(),
            home: env.home().into(),
            folder: None,
        };
        state.repo_path = format!("/home/user/{}", state.access_and_env()?.0.name());
        Ok(state)
    }

    pub(super) fn access_and_env(&self) -> Result<(Access, Env)> {
        let mut env = Env::new(self.vars.clone(), self.dir.clone(), self.home.clone());
        let access = Access::new(&self.address, self.options.token.as_deref(), &env)?;
        env.conceal(access.secrets().chain(self.options.secrets()));
        Ok((access, env))
    }

    pub(super) fn relay(&self, folder: &Path) -> Result<Relay> {
        let (access, env) = self.access_and_env()?;
        Ok(Relay::at(folder, access, self.branch.clone(), env))
    }
}
