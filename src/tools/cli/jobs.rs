//! Commands in the background, and the tool `job`, which lists, reads and stops them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::output::{OutputKind, format_output};
use crate::files::text;
use crate::process::{Ending, LiveOutput};
use crate::protocol::{Access, Result, bail};
use crate::tools::{BuiltIn, Context, Output};

const MAX_RUNNING: usize = 32;
/// Of the output that has not been read, this much is kept from each end.
const KEPT_BYTES: usize = 1 << 20;
/// Long enough for a command that cannot start to say so.
const START_WAIT: Duration = Duration::from_millis(300);
const MAX_WAIT: Duration = Duration::from_secs(600);
const NO_TIMEOUT: Duration = Duration::from_hours(365 * 24);

/// Those of one session. Dropping it stops them.
#[derive(Default)]
pub struct Jobs(Mutex<Vec<Arc<Job>>>);

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct JobInfo {
    pub id: usize,
    pub command: String,
    /// How it ended, such as `exited with code 0`. Null while it runs.
    pub ending: Option<String>,
}

struct Job {
    command: String,
    output: Arc<LiveOutput>,
    /// How it ended, once it has.
    ending: watch::Receiver<Option<String>>,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl Jobs {
    pub(super) async fn start(
        &self,
        command: String,
        timeout: Option<Duration>,
        context: &Context,
    ) -> Result<String> {
        if self.0.lock().iter().filter(|job| job.ending.borrow().is_none()).count() >= MAX_RUNNING {
            bail!("{MAX_RUNNING} jobs are running, which is the limit. Stop one first.");
        }
        let (output, stop) = (LiveOutput::new(KEPT_BYTES), CancellationToken::new());
        let (ended, ending) = watch::channel(None);
        let (workspace, script, live, stopped) =
            (context.workspace.clone(), command.clone(), output.clone(), stop.clone());
        tokio::spawn(async move {
            let running = workspace.shell(&script, timeout.unwrap_or(NO_TIMEOUT), 1, live);
            let how =
                match stopped.run_until_cancelled(running).await.map(|it| it.map(|it| it.ending)) {
                    None => "stopped".into(),
                    Some(Err(cause)) => format!("failed: {cause}"),
                    Some(Ok(Ending::Exited(code))) => format!("exited with code {code}"),
                    Some(Ok(Ending::Signalled(signal))) => format!("killed by {signal}"),
                    Some(Ok(Ending::TimedOut)) => "timed out".into(),
                };
            ended.send_replace(Some(how));
        });
        let _stop_on_drop = stop.clone().drop_guard();
        let job = Arc::new(Job { command, output, ending, stop, _stop_on_drop });
        let id = {
            let mut jobs = self.0.lock();
            jobs.push(job.clone());
            jobs.len()
        };
        job.read(id, START_WAIT, context).await
    }

    pub fn list(&self) -> Vec<JobInfo> {
        let describe = |(id, job): (usize, &Arc<Job>)| JobInfo {
            id,
            command: job.command.clone(),
            ending: job.ending.borrow().clone(),
        };
        (1..).zip(self.0.lock().iter()).map(describe).collect()
    }

    /// Does nothing if there is no such job.
    pub fn stop(&self, id: usize) {
        self.find(id).inspect(|job| job.stop.cancel());
    }

    fn find(&self, id: usize) -> Option<Arc<Job>> {
        self.0.lock().get(id.checked_sub(1)?).cloned()
    }

    fn describe(&self) -> String {
        let row = |JobInfo { id, command, ending }| {
            let state = ending.as_deref().unwrap_or("running");
            format!("Job {id} ({state}): {}", text::one_line(&command))
        };
        let rows: Vec<_> = self.list().into_iter().map(row).collect();
        if rows.is_empty() { "There are no jobs.".into() } else { rows.join("\n") }
    }
}

impl Job {
    /// Its state and its new output, after at most `wait` for it to end.
    async fn read(&self, id: usize, wait: Duration, context: &Context) -> Result<String> {
        let mut ending = self.ending.clone();
        let has_ended = tokio::time::timeout(wait, ending.wait_for(Option::is_some)).await.is_ok();
        let how = self.ending.borrow().clone().filter(|_| has_ended);
        let state = how.as_deref().unwrap_or("running");
        let output =
            format_output(self.output.take(has_ended), OutputKind::Terminal, context).await?;
        let output = if output.is_empty() { "(no new output)" } else { &output };
        Ok(format!("Job {id}: {state}\n{output}"))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    id: Option<f64>,
    /// Seconds
    wait: Option<f64>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Read,
    Stop,
}

pub fn job(jobs: Arc<Jobs>) -> BuiltIn {
    let run = move |args, context| act(args, jobs.clone(), context);
    BuiltIn::new("job", "List, read or stop background commands.", Access::Bookkeeping, run)
}

async fn act(Args { action, id, wait }: Args, jobs: Arc<Jobs>, context: Context) -> Result<Output> {
    if action == Action::List {
        return Ok(jobs.describe().into());
    }
    let id = id.unwrap_or_default() as usize;
    let Some(job) = jobs.find(id) else {
        bail!("id must be the number of a job.\n{}", jobs.describe())
    };
    let mut wait = Duration::try_from_secs_f64(wait.unwrap_or_default()).unwrap_or_default();
    if action == Action::Stop {
        job.stop.cancel();
        wait = MAX_WAIT;
    }
    job.read(id, wait.min(MAX_WAIT), &context).await.map(Output::from)
}
