//! Where tools read, write and run. Paths are as the model gave them, and errors are worded for it.
//! Reading and writing block, so they belong on a blocking thread.

mod agent_copy;
mod env_files;
mod fence;
mod isolation;
mod observer;
mod outputs;
mod pending;
mod replaced;
mod sandboxed_io;
mod secrets;
mod shell;
mod write;

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

pub use agent_copy::AGENT_DIR;
pub use env_files::{EnvFileFinder, is_package_folder};
pub use isolation::{Intent, Isolation, Script};
pub use observer::FileObserver;
pub use pending::Pending;
pub use shell::UNATTENDED;
pub use write::{Parents, Written};

use crate::env::{Env, Secrets};
use crate::files;
use crate::process::{self, Children, Finished, Job, Streams};
use crate::protocol::Result;

/// The largest file that a tool holds in memory.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Workspace {
    /// On this machine, even when tools act on another.
    pub dir: PathBuf,
    /// For what runs on this machine. A sandbox has variables of its own.
    pub env: Env,
    pub secrets: Secrets,
    pub children: Children,
    /// Refreshes of MCP sign-ins, whose new tokens would be lost if the process left first.
    pub refreshes: Pending,
    /// The files and folders from which the host runs the agent's code.
    pub host_code: Vec<PathBuf>,
    sandbox: Option<Box<dyn Isolation>>,
    /// Set for one user's tools: what they can read outside `dir`.
    fence: Option<Vec<PathBuf>>,
    /// The agent's folder on the host, and its copy in a remote sandbox.
    agent_copy: Option<(PathBuf, PathBuf)>,
    observer: Arc<OnceLock<Weak<dyn FileObserver>>>,
    bash: OnceLock<Option<String>>,
    outputs: Mutex<outputs::Outputs>,
    has_searched_remote: AtomicBool,
}

pub struct Opened {
    pub size: u64,
    pub reader: Box<dyn Read>,
}

impl Workspace {
    pub fn new(dir: PathBuf, env: Env) -> Self {
        Self { dir, secrets: env.secrets(), env, ..Self::default() }
    }

    /// A workspace for another host folder, outside any sandbox. It shares this one's secrets and
    /// observer.
    pub fn on_host(&self, dir: &Path) -> Self {
        let (secrets, observer) = (self.secrets.clone(), self.observer.clone());
        Self { secrets, observer, ..Self::new(dir.to_owned(), self.env.clone()) }
    }

    /// This workspace if `dir` is its folder, and otherwise a workspace for `dir` on the host.
    pub fn reaching(self: &Arc<Self>, dir: &Path) -> Arc<Self> {
        if dir == self.dir { self.clone() } else { Arc::new(self.on_host(dir)) }
    }

    /// From now on tools read, write and run in `sandbox`.
    pub fn isolate(&mut self, sandbox: Box<dyn Isolation>) {
        self.sandbox = Some(sandbox);
    }

    /// Tools act on another machine, so nothing that is written to `dir` reaches them.
    pub fn is_remote(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.is_remote())
    }

    pub fn allows_network(&self) -> bool {
        self.sandbox.as_ref().is_none_or(|sandbox| sandbox.allows_network())
    }

    /// Where tools' relative paths start.
    pub fn working_dir(&self) -> &Path {
        self.sandbox.as_ref().map_or(&self.dir, |sandbox| sandbox.working_dir())
    }

    /// For a tool that writes from the host: would a command be allowed to change this path?
    pub fn check_write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check(path.as_ref(), Intent::Write)
    }

    /// For a tool that reads from the host: would a command be allowed to see this path?
    pub fn check_read(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check(path.as_ref(), Intent::Read)
    }

    /// `None` if there is no sandbox to run it in.
    pub async fn confined_command(
        &self,
        argv: &[String],
        cwd: &Path,
    ) -> Option<io::Result<std::process::Command>> {
        Some(self.sandbox.as_ref()?.command(argv, cwd).await)
    }

    /// For the agent's own files, which are on this machine. A command in a local sandbox could
    /// have made one a link to something that it may not read.
    pub fn check_host_read(&self, path: impl AsRef<Path>) -> Result<()> {
        if self.is_remote() { Ok(()) } else { self.check_read(path) }
    }

    /// Whether there are files that tools may not reach.
    pub fn is_confined(&self) -> bool {
        self.sandbox.is_some() || self.fence.is_some()
    }

    fn check(&self, path: &Path, intent: Intent) -> Result<()> {
        if !self.is_confined() {
            return Ok(());
        }
        let whole = self.env.resolve(&self.dir, path);
        let checked = self.check_fence(&whole, intent).and_then(|()| {
            self.sandbox.as_ref().map_or(Ok(()), |sandbox| sandbox.check(&whole, intent))
        });
        checked.map_err(|cause| format!("EACCES: {cause}, '{}'", path.display()).into())
    }

    /// Where a tool's path leads. A sandbox checks it by itself, as the file is opened.
    pub fn reach(&self, path: &str, intent: Intent) -> Result<PathBuf> {
        if self.sandbox.is_none() {
            self.check(path.as_ref(), intent)?;
        }
        Ok(self.locate(path))
    }

    fn locate(&self, path: &str) -> PathBuf {
        match (&self.sandbox, Path::new(path).strip_prefix("~")) {
            (Some(sandbox), Ok(rest)) => sandbox.home().join(rest),
            _ => self.env.resolve(self.working_dir(), path),
        }
    }

    pub fn open(&self, path: &str) -> Result<Opened> {
        let file = self.reach(path, Intent::Read)?;
        let open = || {
            if self.sandbox.is_some() {
                let bytes = self.read_in_sandbox(&file)?.ok_or(io::ErrorKind::NotFound)?;
                let size = bytes.len() as u64;
                return Ok(Opened { size, reader: Box::new(Cursor::new(bytes)) });
            }
            let file = files::open(&file)?;
            Ok(Opened { size: file.metadata()?.len(), reader: Box::new(file) })
        };
        open().map_err(|error| self.explain(&error, path, Intent::Read).into())
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let file = self.reach(path, Intent::Read)?;
        let bytes = match self.sandbox {
            Some(_) => self.read_in_sandbox(&file),
            None => files::read(&file, MAX_FILE_BYTES),
        };
        bytes.map_err(|error| self.explain(&error, path, Intent::Read).into())
    }

    /// The canonical name of a file: symlinks are resolved, and it is relative if inside the
    /// working folder and absolute otherwise.
    pub fn identify(&self, path: &str) -> String {
        let resolve = |path: &Path| match self.is_remote() {
            true => path.components().collect(),
            false => files::real_path(path),
        };
        let file = resolve(&self.locate(path));
        files::os::slashed(file.strip_prefix(resolve(self.working_dir())).unwrap_or(&file))
    }

    /// Describes an error, adding the sandbox's rule if one caused it.
    fn explain(&self, error: &io::Error, path: &str, intent: Intent) -> String {
        let local = self.sandbox.as_ref().filter(|sandbox| !sandbox.is_remote());
        match local.map(|sandbox| sandbox.check(&self.locate(path), intent)) {
            Some(Err(rule)) => format!("{} ({rule})", files::describe(error, path)),
            _ => files::describe(error, path),
        }
    }

    /// Runs a tool's script or another program, capturing stdout and stderr separately.
    pub async fn run(&self, script: Script<'_>) -> io::Result<Finished> {
        self.launch(script, Streams::Apart).await
    }

    async fn launch(&self, script: Script<'_>, streams: Streams) -> io::Result<Finished> {
        if script.argv.is_empty() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        if let Some(sandbox) = &self.sandbox {
            let argv = self.command_as_reached(script.argv);
            let cwd = PathBuf::from(self.as_reached(&script.cwd.to_string_lossy()));
            let script = Script { argv: &argv, cwd: &cwd, ..script };
            return sandbox.run(script, streams, &self.children).await;
        }
        let Script { argv, cwd, input, timeout, keep } = script;
        let mut command = process::program(argv, cwd, &self.env)?;
        command.env("PWD", cwd).envs(UNATTENDED);
        process::run(Job { command, input, timeout, streams, keep }, &self.children).await
    }

    /// Kills the children and ends the sandbox. Returns warnings, or says what became of work that
    /// could not be saved.
    pub async fn close(&self) -> Result<Vec<String>> {
        if self.children.has_spawned() {
            // Finding strays reads the variables of every process on the machine.
            let children = self.children.clone();
            files::off_thread(move || children.kill_all()).await;
        }
        let closed = match &self.sandbox {
            Some(sandbox) => sandbox.close().await,
            None => Ok(Vec::new()),
        };
        self.remove_outputs().await;
        closed
    }
}
