//! The VM itself. The e2b SDK is JavaScript, so each action is a request to the host:
//! `js/sandbox/e2b.js` is the other side.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::{Value, json};

use super::state::State;
use crate::files::{self, text};
use crate::git::branch::WorkTree;
use crate::host::{Host, Request};
use crate::process::{Captured, Ending, Finished, Streams};
use crate::protocol::Result;
use crate::workspace::{Script, UNATTENDED};

/// Limits for Gitagent's own commands in the VM.
const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_PRINTED: usize = 32 << 20;

pub(super) struct Vm {
    pub state: State,
    pub host: Arc<dyn Host>,
}

impl Vm {
    pub fn request(&self, action: &'static str, args: Value) -> Request {
        Request::Vm { vm: self.state.id.clone(), action, args }
    }

    pub async fn ask(&self, action: &'static str, args: Value) -> Result<()> {
        self.host.ask(self.request(action, args)).await.map(drop)
    }

    /// `action` is `upload` or `download`.
    pub async fn copy(&self, action: &'static str, here: &Path, there: &str) -> Result<()> {
        self.ask(action, json!({ "here": here.to_string_lossy(), "there": there })).await
    }

    pub async fn run(&self, script: Script<'_>, streams: Streams) -> io::Result<Finished> {
        #[derive(Deserialize)]
        struct Ran {
            /// `None` after a timeout.
            code: Option<i32>,
            stdout: String,
            stderr: String,
        }
        let Script { argv, cwd, input, timeout, keep } = script;
        let variables = UNATTENDED.iter().map(|(name, value)| format!("{name}={value}"));
        let argv: Vec<_> =
            ["env".into()].into_iter().chain(variables).chain(argv.to_vec()).collect();
        let args = json!({
            "argv": argv,
            "cwd": files::os::slashed(cwd),
            "input": BASE64.encode(input),
            "seconds": timeout.as_secs_f64(),
            "merged": streams.is_merged(),
            // One extra byte reveals whether the output was truncated.
            "keep": keep + 1,
        });
        let ran: Ran =
            self.host.ask_for(self.request("run", args)).await.map_err(io::Error::other)?;
        let captured = |encoded: &str| {
            let bytes = BASE64.decode(encoded).map_err(io::Error::other)?;
            io::Result::Ok(Captured::new(bytes, keep))
        };
        Ok(Finished {
            ending: ran.code.map_or(Ending::TimedOut, Ending::Exited),
            stdout: captured(&ran.stdout)?,
            stderr: captured(&ran.stderr)?,
        })
    }

    /// What a command of our own printed, without its last newline.
    pub async fn output(&self, cwd: &str, argv: &[&str], input: &str) -> Result<String> {
        let words: Vec<_> = argv.iter().map(|word| (*word).to_owned()).collect();
        let (cwd, input) = (Path::new(cwd), input.as_bytes().to_vec());
        let script = Script { argv: &words, cwd, input, timeout: TIMEOUT, keep: MAX_PRINTED };
        let Finished { ending, stdout, stderr } = self.run(script, Streams::Apart).await?;
        let cause = match ending {
            Ending::Exited(0) => {
                let printed = stdout.bytes.len() + usize::from(stdout.truncated);
                files::check_size(printed as u64, MAX_PRINTED as u64)?;
                return Ok(String::from_utf8_lossy(&stdout.bytes).trim_end_matches('\n').into());
            }
            Ending::TimedOut => format!("{} did not finish in {} s", argv[0], TIMEOUT.as_secs()),
            _ if stderr.bytes.is_empty() => format!("{} failed", argv[0]),
            _ => {
                let printed = String::from_utf8_lossy(&stderr.bytes);
                text::one_line(printed.split("\n\n").next().unwrap_or_default())
            }
        };
        Err(cause.into())
    }

    pub async fn is_responsive(&self) -> bool {
        self.output("/", &["true"], "").await.is_ok()
    }
}

#[async_trait]
impl WorkTree for Vm {
    fn branch(&self) -> &str {
        &self.state.branch
    }

    async fn git(&self, args: &[&str]) -> Result<String> {
        self.output(&self.state.repo_path, &[&["git"], args].concat(), "").await
    }

    async fn has_files(&self, folder: &str) -> bool {
        let list = ["sh", "-c", r#"[ ! -d "./$0" ] || ls -A "./$0""#, folder];
        !self.output(&self.state.repo_path, &list, "").await.is_ok_and(|names| names.is_empty())
    }

    async fn read_text(&self, file: &str) -> Option<String> {
        self.output(&self.state.repo_path, &["cat", "--", file], "").await.ok()
    }
}

/// A name for a file on its way into or out of the VM.
pub(super) fn temporary_file() -> String {
    format!("/tmp/gitagent-{}", uuid::Uuid::new_v4())
}
