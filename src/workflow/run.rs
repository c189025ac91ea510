//! Runs a workflow's steps in order, with their conditions, approvals and retries.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::definition::{Definition, OnFailure, Step, Work};
use super::progress::{Finished, Progress, fingerprint};
use super::step::{Task, read_outputs};
use super::template::{fill, holds};
use crate::env::Secrets;
use crate::folders::Folders;
use crate::protocol::{ABORTED, Error, Hint, Message, Object, Prompt, Result};
use crate::session::{self, Command, Options, OutputFormat, Purpose, Services};

/// Receives a run's messages and progress notes, and answers its requests for approval.
#[async_trait]
pub trait Observer: Send + Sync {
    fn on_message(&self, message: &Message);

    fn note(&self, text: &str);

    /// An error gives the reason for the refusal.
    async fn approve(&self, details: &str) -> Result<()>;
}

pub struct Runner<'a> {
    pub folders: &'a Folders,
    /// For each step's session.
    pub options: Options,
    pub services: Services,
    pub secrets: Secrets,
    pub observer: &'a dyn Observer,
    pub cancel: CancellationToken,
}

#[derive(Serialize)]
pub struct Completed {
    pub steps: Vec<Finished>,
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

/// Why a step did not finish.
enum StepError {
    Failed(String),
    /// A refusal or an abort, which ends the run whatever its error policy.
    Stopped(String),
}

impl Runner<'_> {
    pub async fn run(
        &self,
        name: &str,
        definition: &Definition,
        inputs: Object,
        start: Start,
    ) -> Result<Completed, Error> {
        let progress = Progress::open(self.folders, name, &inputs, self.secrets.clone())
            .map_err(|error| error.to_string())?;
        let mut steps = self.finished_steps(&progress, definition, start)?;
        let mut scope = json!({ "inputs": inputs, "steps": {} });
        steps.iter().for_each(|step| step.add_to_scope(&mut scope));

        for (index, step) in definition.steps.iter().enumerate().skip(steps.len()) {
            self.observer.note(&format!(
                "Step {} of {}: {}",
                index + 1,
                definition.steps.len(),
                step.id
            ));
            let finished = match self.run_step(step, &scope, &steps).await {
                Ok(finished) => finished,
                Err(StepError::Failed(cause))
                    if self.should_continue(definition.on_failure, step, &cause).await =>
                {
                    step.without_result("failed")
                }
                Err(StepError::Failed(cause) | StepError::Stopped(cause)) => {
                    return Err(format!(
                        "step \"{}\": {cause}\nRun the workflow again within a day to go on from that step.", step.id ).into());
                }
            };
            finished.add_to_scope(&mut scope);
            steps.push(finished);
            progress.save(&steps).map_err(|error| {
                format!("its progress could not be saved after step \"{}\": {error}", step.id)
            })?;
        }
        let outputs = fill(&definition.outputs.clone().into(), &scope)
            .map_err(|cause| format!("outputs: {cause}"))?;
        progress.clear().map_err(|error| error.to_string())?;
        Ok(Completed { steps, outputs })
    }

    /// The steps of the last run with these inputs that this one builds on.
    fn finished_steps(
        &self,
        progress: &Progress,
        definition: &Definition,
        start: Start,
    ) -> Result<Vec<Finished>, Error> {
        if start == Start::Over {
            progress.clear().map_err(|error| error.to_string())?;
        }
        let Some(mut earlier) = progress.read()? else { return Ok(Vec::new()) };
        let unchanged = earlier.steps.iter().zip(&definition.steps).take_while(|(done, step)| {
            done.id == step.id && done.fingerprint == fingerprint(&step.written)
        });
        earlier.steps.truncate(unchanged.count());
        let Some(Finished { id, .. }) = earlier.steps.last() else { return Ok(Vec::new()) };
        let date = earlier.time.strftime("%Y-%m-%d %H:%M UTC");
        if start == Start::Resume || earlier.is_fresh() {
            let note = format!("Going on after step \"{id}\", which finished on {date}");
            self.observer.note(&Hint::RestartWorkflow.after(&note, self.services.wording));
            return Ok(earlier.steps);
        }
        let note = format!("Starting over, since the last run's steps are from {date}");
        self.observer.note(&Hint::ResumeWorkflow.after(&note, self.services.wording));
        Ok(Vec::new())
    }

    async fn run_step(
        &self,
        step: &Step,
        scope: &Value,
        earlier: &[Finished],
    ) -> Result<Finished, StepError> {
        // An approval gate whose expressions fail must stop the run, or `skip` would bypass it.
        let is_gated = matches!(step.work, Work::Gate);
        let unresolved = |error: Error| {
            if is_gated {
                StepError::Stopped(error.message)
            } else {
                StepError::Failed(error.message)
            }
        };
        for condition in &step.conditions {
            if !holds(condition, scope).map_err(unresolved)? {
                self.observer.note(&format!("Skipped, since this does not hold: {condition}"));
                return Ok(step.without_result("skipped"));
            }
        }
        let task = Task::of(step, scope, earlier).map_err(unresolved)?;
        if is_gated || step.requires_approval {
            self.approve(&task.describe()).await.map_err(|it| StepError::Stopped(it.message))?;
        }
        if is_gated {
            return Ok(step.without_result("done"));
        }
        let mut failures = 0;
        loop {
            let cause = match self.perform(step, &task).await {
                Ok((output, outputs)) => {
                    return Ok(Finished { output, outputs, ..step.without_result("done") });
                }
                Err(_) if self.cancel.is_cancelled() => {
                    return Err(StepError::Stopped(ABORTED.into()));
                }
                Err(cause) => cause,
            };
            failures += 1;
            if failures >= step.attempts {
                return Err(StepError::Failed(cause.message));
            }
            self.observer.note(&format!("Attempt {} of {}", failures + 1, step.attempts));
            let pause = tokio::time::sleep(step.backoff.after(failures));
            self.cancel
                .run_until_cancelled(pause)
                .await
                .ok_or(StepError::Stopped(ABORTED.into()))?;
        }
    }

    /// The step's answer and outputs.
    async fn perform(&self, step: &Step, task: &Task) -> Result<(String, Object)> {
        let mut options = self.options.clone();
        let command = match task {
            Task::Prompt(text) => Command::Prompt { prompt: Prompt::text(text), echo: false },
            Task::Call { name, args } => Command::Call { name: name.clone(), args: args.clone() },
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
        let reply = reply.await.map_err(|error| error.message)?;
        let answer = result.unwrap_or(Ok(reply))?.trim().to_owned();
        read_outputs(step, &answer).map(|outputs| (answer, outputs))
    }

    async fn approve(&self, details: &str) -> Result<()> {
        self.cancel
            .run_until_cancelled(self.observer.approve(&self.secrets.mask(details)))
            .await
            .unwrap_or_else(|| Err(ABORTED.into()))
    }

    async fn should_continue(&self, policy: OnFailure, step: &Step, cause: &str) -> bool {
        let failed = format!("Step \"{}\" failed: {cause}", step.id);
        match policy {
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
    fn without_result(&self, status: &str) -> Finished {
        let outputs = self.outputs.keys().map(|name| (name.clone(), Value::Null)).collect();
        Finished {
            id: self.id.clone(),
            status: status.into(),
            output: String::new(),
            outputs,
            fingerprint: fingerprint(&self.written),
        }
    }
}

impl Finished {
    fn add_to_scope(&self, scope: &mut Value) {
        scope["steps"][&self.id] =
            json!({ "status": self.status, "output": self.output, "outputs": self.outputs });
    }
}
