//! A sandbox on another machine has only the workspace's repository. An agent that lives elsewhere
//! is copied there, so that the scripts of its tools and skills can run.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Script, Workspace};
use crate::files::{self, os};
use crate::process::{self, Ending, Finished, Job};

/// The variable that tells scripts and commands where the agent's files are.
pub const AGENT_DIR: &str = "GITAGENT_AGENT_DIR";
const FOLDER: &str = ".gitagent-agent";
const MAX_BYTES: usize = 256 << 20;
const TIMEOUT: Duration = Duration::from_secs(600);
const PACK: [&str; 7] =
    ["tar", "--exclude=.git", "--exclude=.gitagent", "--exclude=.env*", "-czf", "-", "."];

impl Workspace {
    /// Leaves out the agent's history, state and `.env` files.
    pub async fn copy_agent(&mut self, dir: &Path) -> io::Result<()> {
        let Some(sandbox) = self.sandbox.as_ref().filter(|it| it.is_remote()) else {
            return Ok(());
        };
        let copy = sandbox.home().join(FOLDER);
        let command = process::program(&PACK.map(String::from), dir, &self.env)?;
        let job = Job::new(command, TIMEOUT, MAX_BYTES);
        let archive = succeeded(process::run(job, &self.children).await?)?.stdout;
        let size = archive.bytes.len() + usize::from(archive.truncated);
        files::check_size(size as u64, MAX_BYTES as u64)?;

        let unpack = r#"mkdir -p "$1" && tar -xzf - -C "$1""#;
        let argv = &["/bin/sh", "-c", unpack, "sh", &os::slashed(&copy)].map(String::from);
        let script = Script {
            argv,
            cwd: Path::new("/"),
            input: archive.bytes,
            timeout: TIMEOUT,
            keep: 4096,
        };
        succeeded(self.run(script).await?)?;
        self.agent_copy = Some((PathBuf::from(dir), copy));
        Ok(())
    }

    /// Rewrites `argv` to use the agent's copy in the sandbox.
    pub(super) fn command_as_reached(&self, argv: &[String]) -> Vec<String> {
        let copy = self.agent_copy.iter().map(|(_, copy)| os::slashed(copy));
        let variable = copy.flat_map(|copy| ["env".into(), format!("{AGENT_DIR}={copy}")]);
        variable.chain(argv.iter().map(|word| self.as_reached(word))).collect()
    }

    /// Replaces the agent's host path in `text` with the path of its copy in the sandbox.
    pub fn as_reached(&self, text: &str) -> String {
        match &self.agent_copy {
            Some((dir, copy)) => text.replace(&*dir.to_string_lossy(), &os::slashed(copy)),
            None => text.to_owned(),
        }
    }
}

fn succeeded(finished: Finished) -> io::Result<Finished> {
    match finished.ending {
        Ending::Exited(0) => Ok(finished),
        _ => Err(io::Error::other(String::from_utf8_lossy(&finished.stderr.bytes).trim())),
    }
}
