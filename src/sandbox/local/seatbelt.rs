//! The jail on macOS: each command runs under one Seatbelt profile, in which later rules win.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;

use super::AccessRules;
use super::links::ResolvedPath;
use crate::env::Env;
use crate::process::{self, Children, Ending, Job, Streams};
use crate::protocol::Result;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub struct Jail {
    /// Paths are parameters, so that no name can be read as part of the profile.
    parameters: Vec<String>,
    profile: String,
    /// The files that the profile hides.
    hidden: BTreeSet<PathBuf>,
    home: PathBuf,
    temp: PathBuf,
    _scratch: TempDir,
}

impl Jail {
    /// Each jail has new folders.
    pub const FIXED_FOLDERS: Option<[&str; 2]> = None;

    pub async fn start(rules: &AccessRules, host_env: &Env) -> Result<Self> {
        let start = async {
            let jail = Self::new(rules, host_env)?;
            let command = jail.command(&["/usr/bin/true".into()], &rules.dir, &Env::default())?;
            let (input, timeout) = (Vec::new(), Duration::from_secs(30));
            let job = Job { command, input, timeout, streams: Streams::Merged, keep: 4096 };
            let finished = process::run(job, &Children::default()).await?;
            match finished.ending {
                Ending::Exited(0) => Ok(jail),
                _ => Err(io::Error::other(String::from_utf8_lossy(&finished.stdout.bytes).trim())),
            }
        };
        start.await.map_err(|error| {
            format!(
                "{error}. It needs macOS's {PROGRAM}, which does not run inside another sandbox. \
                 Or use e2b, by setting E2B_API_KEY."
            )
            .into()
        })
    }

    fn new(rules: &AccessRules, host_env: &Env) -> io::Result<Self> {
        let scratch = TempDir::with_prefix_in("gitagent-", host_env.temp())?;
        let root = scratch.path().canonicalize()?;
        let (home, temp) = (root.join("home"), root.join("tmp"));
        [&home, &temp].into_iter().try_for_each(fs::create_dir)?;
        let (parameters, profile, hidden) = Default::default();
        let mut jail = Self { parameters, profile, hidden, home, temp, _scratch: scratch };
        jail.write_profile(rules)?;
        Ok(jail)
    }

    fn write_profile(&mut self, rules: &AccessRules) -> io::Result<()> {
        let hidden = rules.hidden();
        let (mut profile, mut parameters) = (include_str!("seatbelt.sb").to_owned(), Vec::new());
        let mut rule = |verdict: &str, filter: &str, path: &Path| {
            let name = format!("PATH_{}", parameters.len());
            parameters.push(format!("-D{name}={}", ResolvedPath::to(path).end.display()));
            writeln!(profile, "({verdict} ({filter} (param \"{name}\")))").map_err(io::Error::other)
        };
        for folder in &rules.system {
            rule("allow file-read*", "subpath", folder)?;
        }
        for folder in &rules.covered {
            rule("deny file-read-data", "subpath", folder)?;
        }
        for path in &rules.readable_extras {
            rule("allow file-read* file-read-data", "subpath", path)?;
        }
        for folder in [&rules.dir, &self.home, &self.temp] {
            rule("allow file-read* file-read-data file-write*", "subpath", folder)?;
        }
        for folder in rules.pinned().iter().chain([&rules.dir]) {
            rule("deny file-write-unlink", "literal", folder)?;
        }
        for path in &rules.read_only {
            rule("deny file-write* file-link", "subpath", path)?;
        }
        for file in &hidden {
            rule("deny file-read-data file-write* file-link", "literal", file)?;
        }
        if rules.network {
            profile += include_str!("seatbelt-network.sb");
        }
        (self.parameters, self.profile, self.hidden) = (parameters, profile, hidden);
        Ok(())
    }

    /// `HOME` and `TMPDIR` inside.
    pub fn private_folders(&self) -> [&Path; 2] {
        [&self.home, &self.temp]
    }

    /// The rules name paths, so only a new file to hide makes them out of date.
    pub fn is_intact(&self, rules: &AccessRules) -> bool {
        self.hidden == rules.hidden()
    }

    pub async fn repair(&mut self, rules: &AccessRules) -> io::Result<()> {
        self.write_profile(rules)
    }

    pub fn command(&self, argv: &[String], cwd: &Path, env: &Env) -> io::Result<Command> {
        let mut command = process::command(PROGRAM, cwd, env);
        command.args(["-p", &self.profile]).args(&self.parameters).arg("--").args(argv);
        Ok(command)
    }

    /// Nothing to do: the commands are the session's children, and there is no other process.
    pub async fn stop(&mut self) {}
}
