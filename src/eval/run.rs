//! One run: a fresh workspace and memory, the case's conversation, and its checks.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::case::Case;
use super::checks::Evidence;
use super::conversation::{Conversation, converse};
use super::report::{Run, Status};
use super::runner::Runner;
use super::transcript;
use super::version::Version;
use crate::files::{off_thread, text};
use crate::folders::Folders;
use crate::git;
use crate::protocol::{Error, ErrorContext, ErrorKind, Message, Result};
use crate::session::{Options, TestRecord, TestRun};

/// A case on a version.
#[derive(Clone)]
pub(super) struct Trial {
    pub version: Arc<Version>,
    pub judge: Arc<Version>,
    pub case: Arc<Case>,
    /// Trials with one key can use each other's runs.
    pub key: String,
}

impl Trial {
    pub fn new(
        runner: &Runner,
        version: &Arc<Version>,
        judge: &Arc<Version>,
        case: &Arc<Case>,
    ) -> Self {
        let model = Some(&judge.checked.model).filter(|_| case.needs_judge());
        let model = model.map(|it| format!("{} {}", it.label(), it.base_url)).unwrap_or_default();
        let is_confined = runner.sandbox.is_some();
        let key = text::digest(&format!(
            "{} {} {} {is_confined} {model}",
            version.key, case.name, case.digest
        ));
        Self { version: version.clone(), judge: judge.clone(), case: case.clone(), key }
    }

    /// Makes one run in the new folder `root`, and gives it with its transcript. `None` if it was
    /// stopped, by the user or by the budget.
    pub async fn run(&self, runner: &Runner, root: &Path) -> Option<(Run, String)> {
        let (mut run, mut conversation) = (Run::default(), String::new());
        match self.attempt(runner, root, &mut run, &mut conversation).await {
            Ok(()) => {}
            Err(_) if runner.cancel.is_cancelled() => return None,
            Err(error) if error.kind == ErrorKind::Budget && runner.budget.is_spent() => {
                return None;
            }
            Err(error) => {
                let cause = runner.mask(&error.text(runner.services.wording));
                (run.status, run.cause) = (Status::Error, Some(cause));
            }
        }
        let version =
            format!("{}, {}", self.version.draft.label, self.version.checked.model.label());
        let whole = transcript::whole(&self.case.name, &version, &run, &conversation);
        Some((run, runner.mask(&whole)))
    }

    async fn attempt(
        &self,
        runner: &Runner,
        root: &Path,
        run: &mut Run,
        conversation: &mut String,
    ) -> Result<()> {
        let Self { version, judge, case, .. } = self;
        let (copied, at, place) = (version.clone(), root.to_owned(), runner.place.clone());
        let is_confined = runner.sandbox.is_some();
        let copy = off_thread(move || copied.copy_for_run(&at, &place, is_confined)).await;
        let folders = runner.folders_in(&copy.context("The run could not be set up")?, root);
        let (trial, places) = (self.clone(), folders.clone());
        off_thread(move || trial.set_up(&places)).await.context("The run could not be set up")?;
        let test = Arc::new(TestRun {
            mocks: case.mocks.clone(),
            allowed: case.allowed.clone(),
            expected: case.tool_names().into_iter().map(str::to_owned).collect(),
            refusal: runner.refusal.clone(),
            ..TestRun::new(folders.clone(), runner.budget.clone())
        });
        let (sandbox, max_turns) = (runner.sandbox.clone(), case.max_turns);
        let options =
            Options { sandbox, max_turns, ..runner.session_options(version, test.clone()) };
        let start = Instant::now();
        let Conversation { messages, answer, costs } =
            converse(options, runner.services.clone(), &case.prompts, &runner.cancel).await;
        let TestRecord { calls, notes, fault, .. } = std::mem::take(&mut *test.record.lock());
        *conversation = transcript::of_messages(&messages);
        *run = Run {
            notes,
            calls: calls.len(),
            tokens: costs
                .model_usage
                .values()
                .fold(0, |sum, it| sum.saturating_add(it.usage.total_tokens)),
            cost_usd: costs.total_cost_usd,
            cost_unknown: costs.cost_unknown,
            duration_ms: start.elapsed().as_millis() as u64,
            ..Run::default()
        };
        let answer = match fault.map_or(answer, Err) {
            Ok(reply) => reply.content,
            Err(error) if is_agents_fault(&error, runner) => {
                (run.status, run.cause) = (Status::Failed, Some(error.message));
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let turns = messages.iter().filter(|it| matches!(it, Message::Assistant(_))).count();
        let (folders, prompts, answer, calls, figures) =
            (&folders, &*case.prompts, &*answer, &*calls, &run.clone());
        let evidence = Evidence {
            runner,
            version,
            judge,
            folders,
            prompts,
            answer,
            conversation,
            calls,
            turns,
            run: figures,
        };
        for assertion in &case.assertions {
            run.checks.push(evidence.check(assertion).await?);
        }
        run.status =
            if run.checks.iter().all(|it| it.passed) { Status::Passed } else { Status::Failed };
        Ok(())
    }

    /// It blocks.
    fn set_up(&self, Folders { home, workspace, .. }: &Folders) -> Result<()> {
        let Self { version, case, .. } = self;
        if let Some(committed) = &case.committed {
            committed.write(workspace)?;
            git::commit_as_new_repository(workspace)?;
        }
        // A link of the commit stays inside the workspace, so these cannot be led out of it.
        case.files.write(workspace)?;
        version.memory.write(&home.learning)?;
        if let Some(memory) = &case.memory {
            let file = home.learning.join(&version.layers[0]);
            fs::create_dir_all(file.parent().unwrap_or(&home.learning))?;
            fs::write(file, memory)?;
        }
        Ok(())
    }
}

/// Whether a user would have been left without an answer by the agent itself.
fn is_agents_fault(error: &Error, runner: &Runner) -> bool {
    use ErrorKind::{Blocked, Budget, ContextOverflow, NoAnswer, NotFound, TurnLimit};
    matches!(error.kind, TurnLimit | NoAnswer | Blocked | ContextOverflow | NotFound)
        || (error.kind == Budget && !runner.budget.is_spent())
}
