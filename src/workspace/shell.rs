//! The shell that runs the model's commands.

use std::sync::Arc;
use std::time::Duration;

use super::{Script, Workspace};
use crate::files;
use crate::process::{Finished, LiveOutput, Streams, lookup};
use crate::protocol::Result;

/// Variables that stop git from opening an editor, a pager or a prompt, which nobody could answer.
/// They override git's settings. With `:` as the editor, git accepts a message or a rebase plan
/// unchanged.
pub const UNATTENDED: [(&str, &str); 7] = [
    ("GIT_EDITOR", ":"),
    ("GIT_SEQUENCE_EDITOR", ":"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

impl Workspace {
    /// Models write bash, so it is used wherever tools can reach one.
    fn bash(&self) -> Option<&str> {
        let find = || {
            // e2b runs every command through bash, so its VMs always have it.
            if self.is_remote() {
                return Some("/bin/bash".to_owned());
            }
            let mut found = lookup::bash(&self.env).into_iter();
            let file = match self.sandbox {
                // The sandbox may hide a link, and show the program that it leads to.
                Some(_) => {
                    found.map(|it| files::real_path(&it)).find(|it| self.check_read(it).is_ok())
                }
                None => found.next(),
            };
            Some(file?.to_string_lossy().into_owned())
        };
        self.bash.get_or_init(find).as_deref()
    }

    pub fn shell_name(&self) -> &'static str {
        if self.bash().is_some() { "bash" } else { "sh" }
    }

    /// Runs a shell command, keeping `keep` bytes from each end of its output. On another machine
    /// nothing comes to `live`.
    pub async fn shell(
        &self,
        script: &str,
        timeout: Duration,
        keep: usize,
        live: Arc<LiveOutput>,
    ) -> Result<Finished> {
        // Bash would read `.bashrc` if it found that it was started over SSH.
        let shell = self.bash().map_or(vec!["/bin/sh"], |bash| vec![bash, "--norc"]);
        let argv: Vec<_> =
            shell.into_iter().chain(["-c", "--", script]).map(String::from).collect();
        let (cwd, input) = (self.working_dir(), Vec::new());
        let script = Script { argv: &argv, cwd, input, timeout, keep };
        let finished = self.launch(script, Streams::Followed(live)).await.map_err(|error| {
            let cause = match error.get_ref() {
                Some(worded) => worded.to_string(),
                None => files::describe(&error, self.shell_name()),
            };
            format!("The command could not be started: {cause}")
        })?;
        self.find_remote_secrets().await;
        Ok(finished)
    }
}
