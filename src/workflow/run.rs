//! Runs a workflow's steps in order, with their conditions, approvals and retries.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::definition::{Definition, OnFailure, Step, Work};
use super::progress::{Progress, StepResult};
use super::step::{Task, read_outputs};
use super::stored_run::StoredRun;
use super::template::{fill, holds};
use crate::env::Secrets;
use crate::folders::Folders;
use crate::protocol::{Error, ErrorContext, ErrorKind, Hint, Message, Object, Prompt, Result};
use crate::session::{self, Command, Options, OutputFormat, Purpose, Services};

/// After this long, what the steps found is too likely to be out of date.
const FRESH_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Receives a run's messages and progress notes, and answers its requests for approval.
#[async_trait]
pub trait Observer: Send + Sync {
    fn on_message(&self, message: &Message);

    fn note(&self, text: &str);

    /// Also hears of the steps that an earlier run finished.
    fn on_step(&self, _step: &StepResult) {}

    /// An error gives the reason for the refusal.
    async fn approve(&self, details: &str) -> Result<()>;
}

pub struct Runner<'a> {
    pub folders: &'a Folders,
    pub stored: Option<StoredRun<'a>>,
    /// For each step's session.
    pub options: Options,
    pub services: Services,
    pub secrets: Secrets,
    pub observer: &'a dyn Observer,
    pub cancel: CancellationToken,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WorkflowResult"))]
pub struct Completed {
    pub steps: Vec<StepResult>,
    /// The outputs that the workflow declares.
    #[cfg_attr(test, ts(type = "Record<string, unknown>"))]
    pub outputs: Value,
}

/// Where a run starts if the last run with the same inputs did not finish.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Where the last run stopped, unless that was over a day ago.
    ResumeIfFresh,
    Resume,
    Over,
}

impl Runner<'_> {
    pub async fn run(
        &self,
        name: &str,
        definition: &Definition,
        inputs: Object,
        start: Start,
    ) -> Result<Completed> {
        let (progress, mut steps) = match &self.stored {
            Some(stored) => (None, stored.finished_steps(&definition.steps).await?),
            None => {
                let progress = Progress::open(self.folders, name, &inputs, self.secrets.clone())?;
                let steps = self.finished_steps(&progress, definition, start)?;
                (Some(progress), steps)
            }
        };
        let mut scope = json!({ "inputs": inputs, "steps": {} });
        for step in &steps {
            step.add_to_scope(&mut scope);
            self.observer.on_step(step);
        }
        for (index, step) in definition.steps.iter().enumerate().skip(steps.len()) {
            let (id, count) = (&step.id, definition.steps.len());
            self.observer.note(&format!("Step {} of {count}: {id}", index + 1));
            let finished = match self.run_step(step, &scope, &steps).await {
                Ok(finished) => finished,
                Err(cause) if self.should_continue(definition.on_failure, step, &cause).await => {
                    step.without_result("failed")
                }
                Err(cause) => {
                    let next = "Run the workflow again within a day to go on from that step.";
                    let kind =
                        if self.cancel.is_cancelled() { ErrorKind::Aborted } else { cause.kind };
                    return Err(kind.error(format!("step \"{id}\": {cause}\n{next}")));
                }
            };
            finished.add_to_scope(&mut scope);
            self.observer.on_step(&finished);
            steps.push(finished.clone());
            let saved = match &self.stored {
                Some(stored) => stored.save(index, finished, &self.secrets).await,
                None => progress
                    .iter()
                    .try_for_each(|it| it.save(&steps, &definition.steps))
                    .kind(ErrorKind::Storage),
            };
            saved.context(format!("its progress could not be saved after step \"{id}\""))?;
        }
        let outputs = fill(&definition.outputs.clone().into(), &scope).context("outputs")?;
        progress.iter().try_for_each(Progress::clear)?;
        Ok(Completed { steps, outputs })
    }

    /// The steps of the last run with these inputs that this one builds on.
    fn finished_steps(
        &self,
        progress: &Progress,
        definition: &Definition,
        start: Start,
    ) -> Result<Vec<StepResult>> {
        if start == Start::Over {
            progress.clear()?;
        }
        let Some((steps, saved)) = progress.read(&definition.steps)? else { return Ok(Vec::new()) };
        let Some(StepResult { id, .. }) = steps.last() else { return Ok(Vec::new()) };
        let date = saved.strftime("%Y-%m-%d %H:%M UTC");
        // A time far in the future came from a wrong clock, and also counts as stale.
        if start == Start::Resume || Timestamp::now().duration_since(saved).abs() <= FRESH_FOR {
            let note = format!("Going on after step \"{id}\", which finished on {date}");
            self.observer.note(&Hint::RestartWorkflow.after(&note, self.services.wording));
            return Ok(steps);
        }
        let note = format!("Starting over, since the last run's steps are from {date}");
        self.observer.note(&Hint::ResumeWorkflow.after(&note, self.services.wording));
        Ok(Vec::new())
    }

    async fn run_step(
        &self,
        step: &Step,
        scope: &Value,
        earlier: &[StepResult],
    ) -> Result<StepResult> {
        // An approval gate whose expressions fail must stop the run, or `skip` would bypass it.
        let is_gated = matches!(step.work, Work::Gate);
        let unresolved = if is_gated { ErrorKind::Blocked } else { ErrorKind::Failed };
        for condition in &step.conditions {
            if !holds(condition, scope).kind(unresolved)? {
                self.observer.note(&format!("Skipped, since this does not hold: {condition}"));
                return Ok(step.without_result("skipped"));
            }
        }
        let task = Task::of(step, scope, earlier).kind(unresolved)?;
        if is_gated || step.requires_approval {
            self.approve(&task.describe()).await?;
        }
        if is_gated {
            return Ok(step.without_result("done"));
        }
        let mut failures = 0;
        loop {
            let cause = match self.perform(step, &task, failures).await {
                Ok((output, outputs)) => {
                    return Ok(StepResult { output, outputs, ..step.without_result("done") });
                }
                Err(_) if self.cancel.is_cancelled() => return Err(Error::aborted()),
                Err(cause) if cause.kind != ErrorKind::Failed => return Err(cause),
                Err(cause) => cause,
            };
            failures += 1;
            if failures >= step.attempts {
                return Err(cause);
            }
            self.observer.note(&format!("Attempt {} of {}", failures + 1, step.attempts));
            let pause = tokio::time::sleep(step.backoff.after(failures));
            self.cancel.run_until_cancelled(pause).await.ok_or_else(Error::aborted)?;
        }
    }

    /// The step's answer and outputs. An error of any kind but `Failed` is not the step's own.
    async fn perform(&self, step: &Step, task: &Task, attempt: u32) -> Result<(String, Object)> {
        let mut options = self.options.clone();
        // A stored run finds the session of this attempt again, and goes on where that stopped.
        let id = self.stored.as_ref().map(|run| format!("{}/{}/{attempt}", run.id, step.id));
        (options.session_id, options.resume) = (id.clone(), id.clone());
        let command = match task {
            Task::Prompt(text) => {
                Command::Prompt { prompt: Prompt { id, ..Prompt::text(text) }, echo: false }
            }
            Task::Call { name, args } => {
                Command::Call { name: name.clone(), args: args.clone(), id: id.map(Into::into) }
            }
        };
        if matches!(step.work, Work::Tool(_)) {
            options.purpose = Purpose::CallsOnly;
        }
        if matches!(task, Task::Prompt(_)) && step.outputs.len() > 1 {
            let required: Vec<_> = step.outputs.keys().collect();
            let schema =
                json!({ "type": "object", "properties": step.outputs, "required": required });
            options.output_format = Some(OutputFormat::JsonSchema { schema });
        }
        let mut result = None;
        let on_message = |message: &Message| {
            self.observer.on_message(message);
            if let (Message::ToolResult { content, is_error, .. }, Task::Call { .. }) =
                (message, task)
            {
                result = Some(if *is_error { Err(content.clone()) } else { Ok(content.clone()) });
            }
        };
        let reply =
            session::run_once(options, self.services.clone(), command, &self.cancel, on_message);
        let reply = reply.await.map_err(|error| match error.kind {
            ErrorKind::Deferred => error,
            ErrorKind::Storage | ErrorKind::Conflict if self.stored.is_some() => error,
            _ => error.message.into(),
        })?;
        let answer = result.unwrap_or(Ok(reply))?.trim().to_owned();
        read_outputs(step, &answer).map(|outputs| (answer, outputs))
    }

    async fn approve(&self, details: &str) -> Result<()> {
        let details = self.secrets.mask(details);
        let answer = self.cancel.run_until_cancelled(self.observer.approve(&details)).await;
        answer.ok_or_else(Error::aborted)?.map_err(|it| ErrorKind::Blocked.error(it.message))
    }

    /// A refusal or an abort ends the run whatever its error policy.
    async fn should_continue(&self, policy: OnFailure, step: &Step, cause: &Error) -> bool {
        let failed = format!("Step \"{}\" failed: {cause}", step.id);
        match policy {
            _ if cause.kind != ErrorKind::Failed => false,
            OnFailure::Abort => false,
            OnFailure::Escalate => self
                .approve(&format!("{failed}\nThe workflow would go on without it."))
                .await
                .is_ok(),
            OnFailure::Skip => {
                self.observer.note(&format!("{failed}\nGoing on without it."));
                true
            }
        }
    }
}

impl Step {
    /// Its declared outputs are null, so that later steps can still name them.
    fn without_result(&self, status: &str) -> StepResult {
        let outputs = self.outputs.keys().map(|name| (name.clone(), Value::Null)).collect();
        StepResult { id: self.id.clone(), status: status.into(), output: String::new(), outputs }
    }
}

impl StepResult {
    fn add_to_scope(&self, scope: &mut Value) {
        scope["steps"][&self.id] =
            json!({ "status": self.status, "output": self.output, "outputs": self.outputs });
    }
}
