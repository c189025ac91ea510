//! Runs one script hook, and reads its verdict from its output and its exit code.

use std::time::Duration;

use serde_json::Value;

use super::Verdict;
use super::claude_code::HookMessages;
use crate::agent::HookEntry;
use crate::files::text;
use crate::process::{self, Ending, Job};
use crate::protocol::{Error, HookKind, Result, bail};
use crate::workspace::Workspace;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Allowed in addition to the input's size, since a `modify` verdict prints the input back.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Hooks written for Claude Code expect its longer default timeout.
const CLAUDE_CODE_TIMEOUT: Duration = Duration::from_secs(60);
/// The exit code with which a Claude Code hook blocks. The reason is on stderr.
const CLAUDE_CODE_BLOCK: i32 = 2;
pub(super) const MAX_MESSAGE_CHARS: usize = 10_000;

pub(super) async fn run(
    entry: &HookEntry,
    argv: &[String],
    input: &Value,
    workspace: &Workspace,
) -> Result<(Verdict, HookMessages)> {
    let mut argv = argv.to_vec();
    // Claude Code runs a shell line in bash.
    if entry.is_claude_code
        && entry.launch.as_ref().is_ok_and(|launch| launch.script.is_none())
        && let Some(bash) = process::lookup::bash(&workspace.env).first()
    {
        argv[0] = bash.to_string_lossy().into_owned();
    }
    let cwd = entry.cwd.as_ref().unwrap_or(&workspace.dir);
    let unstarted = |error| format!("{} could not be started: {error}", argv[0]);
    let mut command = process::program(&argv, cwd, &workspace.env).map_err(unstarted)?;
    command.env("PWD", cwd);
    if entry.is_claude_code {
        command.env("CLAUDE_PROJECT_DIR", &workspace.dir).env("CLAUDE_PLUGIN_ROOT", cwd);
    }
    let default_timeout = if entry.is_claude_code { CLAUDE_CODE_TIMEOUT } else { TIMEOUT };
    let (input, timeout) =
        (input.to_string().into_bytes(), entry.timeout.unwrap_or(default_timeout));
    let keep = MAX_OUTPUT_BYTES + 2 * input.len();
    let job = Job { input, ..Job::new(command, timeout, keep) };
    let finished = process::run(job, &workspace.children).await.map_err(unstarted)?;

    let stdout = text::decode(&finished.stdout.bytes).text;
    let stderr =
        workspace.secrets.mask(&String::from_utf8_lossy(&finished.stderr.bytes)).into_owned();
    let stderr = Some(stderr.trim()).filter(|text| !text.is_empty());
    let verdict = match (finished.ending, Verdict::printed(&stdout)) {
        (_, Ok(refusal)) if refusal.refuses() => refusal,
        // In Claude Code nothing blocks the start of a session.
        (Ending::Exited(CLAUDE_CODE_BLOCK), _)
            if entry.is_claude_code && entry.kind != HookKind::SessionStart =>
        {
            let reason = stderr.map(|text| text::abridge(text, MAX_MESSAGE_CHARS).into_owned());
            return Ok((Verdict::Block(reason), HookMessages::default()));
        }
        (Ending::Exited(0), _) if finished.stdout.truncated => {
            bail!("it printed too much for its verdict to be found");
        }
        (Ending::Exited(0), verdict) => verdict?,
        (Ending::Exited(code), _) => {
            let complaint =
                stderr.map(|text| format!(": {}", text::one_line(text::tail(text, 500))));
            let complaint = complaint.unwrap_or_default();
            bail!("it exited with code {code}{complaint}");
        }
        (Ending::Signalled(signal), _) => bail!("it was killed by {signal}"),
        (Ending::TimedOut, _) => return Err(timed_out(timeout)),
    };
    let messages = entry.is_claude_code.then(|| HookMessages::printed(entry.kind, &stdout));
    Ok((verdict, messages.unwrap_or_default()))
}

pub(super) fn timed_out(limit: Duration) -> Error {
    format!("it timed out after {} s", limit.as_secs_f64()).into()
}
