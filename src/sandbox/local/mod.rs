//! The local sandbox. Tools work directly in the workspace and can use the system's programs, but
//! cannot change any file that the host later runs or takes settings from.

mod agent_files;
#[cfg(target_os = "linux")]
mod bubblewrap;
mod links;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
mod prompt_files;
mod reserve;
mod rules;
// Public so that every platform compiles it.
pub mod seatbelt;
mod variables;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;

pub use rules::AccessRules;

use super::{ActiveSandbox, Options};
use crate::env::Env;
use crate::files::off_thread;
use crate::folders::Folders;
use crate::git;
use crate::host::{Host, Request};
use crate::process::{self, Children, Finished, Job, Streams};
use crate::protocol::{ErrorContext, Result, SandboxInfo};
use crate::workspace::{AGENT_DIR, Intent, Isolation, Script, Workspace};
#[cfg(target_os = "linux")]
use bubblewrap::Jail;
use reserve::Reservations;
#[cfg(not(target_os = "linux"))]
use seatbelt::Jail;

const NOT_STARTED: &str = "The sandbox could not be started";

/// The paths of the running Node and of this package.
#[derive(Deserialize)]
struct Installation {
    node: PathBuf,
    package: PathBuf,
}

struct Local {
    rules: Arc<AccessRules>,
    host_env: Env,
    env: Env,
    home: PathBuf,
    /// Dropped before the reservations, which must outlast its processes.
    jail: tokio::sync::Mutex<JailState>,
    reservations: Mutex<Reservations>,
}

enum JailState {
    NotStarted,
    Running(Box<Jail>),
    Closed,
}

pub(super) async fn open(
    workspace: &mut Workspace,
    folders: &Folders,
    options: &Options,
    mut host_code: Vec<PathBuf>,
    host: &Arc<dyn Host>,
) -> Result<ActiveSandbox> {
    let installation: Installation = host.ask_for(Request::Installation).await?;
    let network = options.network.unwrap_or(false);
    // Like the host's code, the saved outputs are for tools to read and not to change.
    let no_folder = |error| format!("it needs a temporary folder: {error}. Set TMPDIR.");
    host_code.push(workspace.output_folder().map_err(no_folder).context(NOT_STARTED)?);
    host_code.extend_from_slice(workspace.shared_paths());
    let (dir, env, surveyed) = (workspace.dir.clone(), workspace.env.clone(), folders.clone());
    let survey = move || {
        let mut host_env = env;
        variables::drop_own_programs(&mut host_env, &dir);
        let git = git::control_files(&dir, &host_env)?;
        variables::disable_git_hooks(&mut host_env);
        let (rules, reservations) =
            AccessRules::compute(&surveyed, &host_env, &installation, git, host_code, network)?;
        prompt_files::check_prompt_files(&rules)?;
        Result::<_>::Ok((rules, reservations, host_env, installation))
    };
    let (rules, reservations, host_env, installation) =
        off_thread(survey).await.context(NOT_STARTED)?;

    // Many runs of a test call no tool, and whoever runs tests has tried the sandbox already.
    let can_wait = folders.home.copy.is_some();
    let (jail, private) = match Jail::FIXED_FOLDERS.filter(|_| can_wait) {
        Some(fixed) => (JailState::NotStarted, fixed.map(String::from)),
        None => {
            let jail = Jail::start(&rules, &host_env).await.context(NOT_STARTED)?;
            let private = jail.private_folders().map(|path| path.to_string_lossy().into_owned());
            (JailState::Running(jail.into()), private)
        }
    };
    let mut vars = variables::inherited(&workspace.env, &installation.node);
    vars.extend(["HOME", "TMPDIR"].map(String::from).into_iter().zip(private));
    vars.extend(workspace.env.get(AGENT_DIR).map(|dir| (AGENT_DIR.into(), dir.into())));
    vars.extend(options.envs.clone());
    let home = PathBuf::from(&vars["HOME"]);
    workspace.env = host_env.clone();
    workspace.isolate(Box::new(Local {
        env: Env::new(vars, rules.given_dir.clone(), home.clone()),
        rules: rules.into(),
        host_env,
        home,
        jail: jail.into(),
        reservations: reservations.into(),
    }));
    Ok(ActiveSandbox { info: SandboxInfo::Local { network }, provenance: None })
}

impl Local {
    /// Recreates missing placeholders, since a mount point must exist.
    fn reserve_read_only(&self) -> io::Result<()> {
        let mut reservations = self.reservations.lock();
        self.rules.read_only.iter().try_for_each(|path| reservations.reserve(path))
    }
}

#[async_trait]
impl Isolation for Local {
    fn working_dir(&self) -> &Path {
        &self.rules.given_dir
    }

    fn home(&self) -> &Path {
        &self.home
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn allows_network(&self) -> bool {
        self.rules.network
    }

    fn check(&self, path: &Path, intent: Intent) -> Result<()> {
        self.rules.check(path, intent)
    }

    async fn run(
        &self,
        script: Script<'_>,
        streams: Streams,
        children: &Children,
    ) -> io::Result<Finished> {
        let Script { argv, cwd, input, timeout, keep } = script;
        let command = self.command(argv, cwd).await?;
        let finished = process::run(Job { command, input, timeout, streams, keep }, children).await;
        self.reservations.lock().rename_case_variants();
        finished
    }

    async fn command(&self, argv: &[String], cwd: &Path) -> io::Result<Command> {
        let mut slot = self.jail.lock().await;
        if matches!(*slot, JailState::NotStarted) {
            let jail = Jail::start(&self.rules, &self.host_env).await.map_err(io::Error::other)?;
            *slot = JailState::Running(jail.into());
        }
        let JailState::Running(jail) = &mut *slot else {
            return Err(io::Error::other("the sandbox is closed"));
        };
        let rules = self.rules.clone();
        off_thread(move || rules.find_dotenvs()).await;
        if !jail.is_intact(&self.rules) {
            self.reserve_read_only()?;
            if jail.repair(&self.rules).await.is_err() {
                jail.stop().await;
                self.reserve_read_only()?;
                **jail =
                    Jail::start(&self.rules, &self.host_env).await.map_err(io::Error::other)?;
            }
        }
        let mut command = jail.command(argv, cwd, &self.env)?;
        command.env("PWD", cwd);
        Ok(command)
    }

    async fn close(&self) -> Result<Vec<String>> {
        let last = std::mem::replace(&mut *self.jail.lock().await, JailState::Closed);
        if let JailState::Running(mut jail) = last {
            jail.stop().await;
        }
        Ok(self.reservations.lock().release())
    }
}
