//! Where tools read, write and run. Paths are as the model gave them, and errors are worded for it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::env::{Env, Secrets};
use crate::files;
use crate::process::{self, Children, Finished, Job, Streams};

/// The largest file that a tool holds in memory.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Workspace {
    pub dir: PathBuf,
    pub env: Env,
    pub secrets: Secrets,
    pub children: Children,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parents {
    Create,
    MustExist,
}

pub struct Script<'a> {
    /// The program and its arguments. No shell reads them.
    pub argv: &'a [String],
    pub cwd: &'a Path,
    pub input: Vec<u8>,
    pub timeout: Duration,
    /// How many of each stream's last bytes are kept.
    pub keep: usize,
}

impl Workspace {
    pub fn new(dir: PathBuf, env: Env) -> Self {
        Self { dir, secrets: env.secrets(), env, children: Children::default() }
    }

    fn locate(&self, path: &str) -> PathBuf {
        self.env.resolve(&self.dir, path)
    }

    pub fn open(&self, path: &str) -> Result<File, String> {
        files::open(&self.locate(path)).map_err(|error| files::describe(&error, path))
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        files::read(&self.locate(path), MAX_FILE_BYTES)
            .map_err(|error| files::describe(&error, path))
    }

    pub fn write(&self, path: &str, bytes: &[u8], parents: Parents) -> Result<(), String> {
        let file = self.locate(path);
        let write = || {
            files::check_size(bytes.len() as u64, MAX_FILE_BYTES)?;
            if parents == Parents::Create {
                fs::create_dir_all(file.parent().unwrap_or(Path::new("/")))?;
            }
            files::replace(&file, bytes)
        };
        write().map_err(|error| files::describe(&error, path))
    }

    /// Runs a tool's script or other program, with stdout and stderr apart.
    pub async fn run(&self, script: Script<'_>) -> std::io::Result<Finished> {
        let Script { argv, cwd, input, timeout, keep } = script;
        let [program, args @ ..] = argv else {
            return Err(std::io::ErrorKind::InvalidInput.into());
        };
        let mut command = process::command(program, cwd, &self.env);
        command.args(args).env("PWD", cwd);
        process::run(Job { command, input, timeout, streams: Streams::Apart, keep }, &self.children)
            .await
    }

    /// Runs a shell command, keeping the last `keep` bytes of its output.
    pub async fn shell(
        &self,
        script: &str,
        timeout: Duration,
        keep: usize,
    ) -> Result<Finished, String> {
        let mut command = process::command("/bin/sh", &self.dir, &self.env);
        command.args(["-c", "--", script]).env("PWD", &self.dir);
        let job = Job { command, input: Vec::new(), timeout, streams: Streams::Merged, keep };
        let finished = process::run(job, &self.children).await;
        finished.map_err(|error| {
            format!("The command could not be started: {}", files::describe(&error, "sh"))
        })
    }
}
