//! Runs `git`: arguments as a list, messages in one locale, and never a prompt.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;

use super::GitError;
use crate::env::Env;
use crate::process;

/// Set when Gitagent itself runs from a git hook, where they would point at another repository.
const REDIRECTS: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

#[derive(Clone)]
pub(super) struct Git<'a> {
    dir: PathBuf,
    env: &'a Env,
    vars: Vec<(&'static str, OsString)>,
}

impl<'a> Git<'a> {
    pub fn new(dir: &Path, env: &'a Env) -> Self {
        Self { dir: dir.to_owned(), env, vars: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.vars.push((name, value.into()));
        self
    }

    /// What the command printed, without its last newline.
    pub fn run<A: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = A>,
    ) -> Result<String, GitError> {
        self.feed(args, "")
    }

    pub fn feed<A: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = A>,
        input: &str,
    ) -> Result<String, GitError> {
        printed(self.output(args, input)?)
    }

    /// For commands that answer "none" with exit status 1.
    pub fn look_up<const N: usize>(&self, args: [&str; N]) -> Result<Option<String>, GitError> {
        match self.output(args, "")? {
            output if output.status.code() == Some(1) => Ok(None),
            output => printed(output).map(Some),
        }
    }

    pub fn head(&self) -> Result<Option<String>, GitError> {
        self.look_up(["rev-parse", "--quiet", "--verify", "HEAD"])
    }

    fn output<A: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = A>,
        input: &str,
    ) -> Result<Output, GitError> {
        let mut command = process::command("git", &self.dir, self.env);
        for name in REDIRECTS {
            command.env_remove(name);
        }
        command.args(args).env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0");
        command.env("GIT_LITERAL_PATHSPECS", "1").envs(self.vars.iter().cloned());
        process::output(command, input.as_bytes()).map_err(GitError::NotInstalled)
    }
}

fn printed(output: Output) -> Result<String, GitError> {
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let causes = stderr.lines().take_while(|line| !line.is_empty() && !line.starts_with("hint:"));
    let cause = causes.map(|line| line.trim_start_matches("fatal: ")).collect::<Vec<_>>().join(" ");
    Err(GitError::Failed(if cause.is_empty() {
        format!("git ended with {}", output.status)
    } else {
        cause
    }))
}
