//! Runs the `git` program with no shell, in the C locale, and with prompts disabled.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use crate::env::Env;
use crate::files;
use crate::process::{self, Children, Ending, Job};
use crate::protocol::{Error, Result, bail};

const NETWORK_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_PRINTED: usize = 32 << 20;
/// A credential helper that answers from the environment, which other users cannot list.
const LOGIN_HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$GITAGENT_GIT_USER" "$GITAGENT_GIT_PASSWORD"; }; f"#;

/// Git sets these when it runs a hook. If Gitagent runs from one, they point at the wrong
/// repository.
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
    is_shielded: bool,
}

impl<'a> Git<'a> {
    pub fn new(dir: &Path, env: &'a Env) -> Self {
        Self { dir: dir.to_owned(), env, vars: Vec::new(), is_shielded: false }
    }

    /// For commands that lock the user's files. Signals to our process group do not reach them, so
    /// they finish and leave no stale lock.
    pub fn shielded(&self) -> Self {
        Self { is_shielded: true, ..self.clone() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.vars.push((name, value.into()));
        self
    }

    /// What the command printed, without its last newline.
    pub fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        self.feed(args, "")
    }

    pub fn feed(&self, args: impl IntoIterator<Item: AsRef<OsStr>>, input: &str) -> Result<String> {
        printed(self.output(args, input)?).map(|bytes| trimmed(&bytes))
    }

    pub fn bytes(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>> {
        printed(self.output(args, "")?)
    }

    /// Like [`Self::run`], but exit status 1 means `None`.
    pub fn look_up<const N: usize>(&self, args: [&str; N]) -> Result<Option<String>> {
        match self.output(args, "")? {
            output if output.status.code() == Some(1) => Ok(None),
            output => Ok(Some(trimmed(&printed(output)?))),
        }
    }

    pub fn head(&self) -> Result<Option<String>> {
        self.look_up(["rev-parse", "--quiet", "--verify", "HEAD"])
    }

    fn output(&self, args: impl IntoIterator<Item: AsRef<OsStr>>, input: &str) -> Result<Output> {
        process::output(self.command(args), input.as_bytes()).map_err(not_installed)
    }

    fn command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = process::command(process::lookup::git(self.env), &self.dir, self.env);
        for name in REDIRECTS {
            command.env_remove(name);
        }
        if self.is_shielded {
            process::shield_from_signals(&mut command);
        }
        command.args(args).env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0");
        command.env("GIT_LITERAL_PATHSPECS", "1").envs(self.vars.iter().cloned());
        command
    }
}

/// Credentials for one `origin` (`https://host:port`), so that a redirect does not get them.
pub struct Login {
    pub origin: String,
    pub user: String,
    pub password: Option<String>,
}

/// Runs the commands that talk to a remote, which may take long or never answer.
#[derive(Clone)]
pub struct Network<'a> {
    git: Git<'a>,
    config: Vec<(String, String)>,
    timeout: Duration,
}

impl<'a> Network<'a> {
    pub fn new(dir: &Path, env: &'a Env) -> Self {
        let git = Git::new(dir, env).with("GCM_INTERACTIVE", "never");
        let git = git.with("SSH_ASKPASS", "").with("SSH_ASKPASS_REQUIRE", "never");
        Self { git, config: Vec::new(), timeout: NETWORK_TIMEOUT }
            .config("protocol.ext.allow", "never")
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.git = self.git.with(name, value);
        self
    }

    /// Adds a setting through the environment, so that it is neither stored nor visible in the
    /// arguments.
    pub fn config(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    /// Sets the timeout of each command.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// With a password, the user's credential helpers are bypassed, since they would store it.
    /// Without one, they are tried first.
    pub fn login(mut self, login: Option<&Login>) -> Self {
        let Some(Login { origin, user, password }) = login else { return self };
        let helper = format!("credential.{origin}.helper");
        self = match password {
            Some(_) => self.config(&helper, ""),
            None => self.config(format!("credential.{origin}.username"), user),
        };
        self.config(helper, LOGIN_HELPER)
            .with("GITAGENT_GIT_USER", user)
            .with("GITAGENT_GIT_PASSWORD", password.as_deref().unwrap_or_default())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.git.command(args);
        let inherited = self.git.env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok());
        let first: usize = inherited.map_or(0, |count: u16| count.into());
        for (index, (key, value)) in (first..).zip(&self.config) {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.env("GIT_CONFIG_COUNT", (first + self.config.len()).to_string());
        command
    }

    /// What the command printed, without its last newline. Dropping the future kills git and all
    /// that it started.
    pub async fn run(&self, args: &[&str]) -> Result<String> {
        let job = Job::new(self.command(args), self.timeout, MAX_PRINTED);
        let done = process::run(job, &Children::default()).await.map_err(not_installed)?;
        let ending = match done.ending {
            Ending::Exited(0) => {
                let printed = done.stdout.bytes.len() + usize::from(done.stdout.truncated);
                files::check_size(printed as u64, MAX_PRINTED as u64)?;
                return Ok(trimmed(&done.stdout.bytes));
            }
            Ending::TimedOut => {
                bail!(Unavailable, "git did not finish in {} s", self.timeout.as_secs_f64());
            }
            Ending::Exited(code) => format!("exit status: {code}"),
            Ending::Signalled(signal) => signal,
        };
        Err(failure(&done.stderr.bytes, &ending))
    }

    /// Runs `clone` or `fetch` for the last commit alone. A server of static files can only send
    /// the whole history.
    pub async fn run_shallow(&self, command: &str, args: &[&str]) -> Result<()> {
        match self.run(&[&[command, "--quiet", "--depth=1"], args].concat()).await {
            Err(error) if error.message.contains("does not support shallow") => {
                self.run(&[&[command, "--quiet"], args].concat()).await.map(drop)
            }
            result => result.map(drop),
        }
    }
}

fn not_installed(cause: std::io::Error) -> Error {
    format!("git could not be started ({cause}); install it and put it on PATH").into()
}

fn printed(Output { status, stdout, stderr }: Output) -> Result<Vec<u8>> {
    if status.success() { Ok(stdout) } else { Err(failure(&stderr, &status.to_string())) }
}

fn trimmed(stdout: &[u8]) -> String {
    String::from_utf8_lossy(stdout).trim_end_matches('\n').to_owned()
}

fn failure(stderr: &[u8], ending: &str) -> Error {
    let stderr = String::from_utf8_lossy(stderr);
    let mut causes: Vec<&str> = Vec::new();
    for line in stderr.lines().map(str::trim).take_while(|line| !line.starts_with("hint:")) {
        // The first paragraph has the cause. If it ends in a colon, the next has a command to run.
        if !line.is_empty() {
            causes.push(line.trim_start_matches("fatal: "));
        } else if !causes.last().is_some_and(|last| last.ends_with(':')) {
            break;
        }
    }
    let cause = causes.join(" ");
    if cause.is_empty() { format!("git ended with {ending}") } else { cause }.into()
}
