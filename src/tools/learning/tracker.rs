//! `task_tracker`: tasks, their steps and their outcomes, which move the confidence of skills.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::routine::teaches;
use super::skill_file::OwnSkill;
use super::tasks::{Step, Task, Tasks};
use super::{keywords, required};
use crate::agent::Library;
use crate::env::Env;
use crate::files::text;
use crate::http::{self, Http};
use crate::protocol::{Object, Result, ToolSpec, now};
use crate::tools::{self, Access, Context, Output, Tool};

const MAX_MATCHES: usize = 5;
const MARKETPLACE: &str = "https://api.skillsmp.com/v1/search";
const MARKETPLACE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct TaskTracker {
    library: Library,
    http: Http,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    objective: Option<String>,
    task_id: Option<String>,
    step: Option<String>,
    #[schemars(extend("enum" = ["success", "failure", "partial"]))]
    outcome: Option<String>,
    failure_reason: Option<String>,
    skill_used: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Begin,
    Update,
    End,
    List,
}

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    tools::spec_of::<Args>("task_tracker", "Track a long task, and find skills for it.")
});

impl TaskTracker {
    pub fn new(library: Library, http: Http) -> Self {
        Self { library, http }
    }

    async fn begin(&self, objective: String, context: &Context) -> Result<String> {
        let (library, wanted) = (self.library.clone(), objective.clone());
        let (mut text, matches) =
            context.blocking(move |context| start(&wanted, &library, context)).await?;
        let Some(mut matches) = matches else { return Ok(text) };
        if context.workspace.allows_network() {
            let found = tokio::time::timeout(
                MARKETPLACE_TIMEOUT,
                self.search_marketplace(&objective, &context.workspace.env),
            )
            .await;
            matches.extend(found.ok().flatten().unwrap_or_default());
        }
        matches.truncate(MAX_MATCHES);
        match matches.split_first() {
            None => text += "\n\nNo matching skills found.",
            Some((best, [])) => text += &format!("\n\nRead this skill and follow it:\n{best}"),
            Some((best, others)) => {
                text += &format!(
                    "\n\nRead this skill and follow it:\n{best}\n\nAlso matching:\n{}",
                    others.join("\n")
                )
            }
        }
        Ok(text)
    }

    /// `None` without an API key, or if the request fails.
    async fn search_marketplace(&self, objective: &str, env: &Env) -> Option<Vec<String>> {
        let key = env.get("SKILLSMP_API_KEY")?;
        let url = url::Url::parse_with_params(MARKETPLACE, [("q", objective)]).ok()?;
        let mut request = reqwest::Request::new(reqwest::Method::GET, url);
        request.headers_mut().insert("authorization", format!("Bearer {key}").parse().ok()?);
        let mut response = self.http.send(request, env).await.ok()?.error_for_status().ok()?;
        let body: Value =
            serde_json::from_slice(&http::read_up_to(&mut response, 1 << 20).await).ok()?;
        let line = |found: &Value| {
            Some(text::one_line(&format!(
                "- {}: {} [marketplace]",
                found["name"].as_str()?,
                found["description"].as_str().unwrap_or("")
            )))
        };
        Some(body["results"].as_array()?.iter().filter_map(line).collect())
    }
}

#[async_trait]
impl Tool for TaskTracker {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn access(&self, args: &Object) -> Access {
        if args.get("action").is_some_and(|action| action == "list") {
            Access::ReadOnly
        } else {
            Access::Bookkeeping
        }
    }

    async fn call(&self, args: Object, context: &Context) -> Result<Output> {
        let args: Args = tools::arguments(&SPEC, args)?;
        let library = self.library.clone();
        let text = match args.action {
            Action::Begin => {
                let objective = required(&args.objective, "objective", "begin")?;
                self.begin(context.workspace.secrets.mask_with_tokens(objective), context).await
            }
            Action::Update => context.blocking(move |context| update(&args, context)).await,
            Action::End => context.blocking(move |context| end(&args, &library, context)).await,
            Action::List => context.blocking(list).await,
        };
        text.map(Output::from)
    }
}

/// Returns the first lines of the result and, for a new task, the skills that match it.
fn start(
    objective: &str,
    library: &Library,
    context: &Context,
) -> Result<(String, Option<Vec<String>>)> {
    let (text, is_new) = Tasks::change(&context.home.state, &context.workspace.secrets, |tasks| {
        if let Some(task) = tasks
            .tasks
            .iter_mut()
            .find(|task| task.status == "active" && task.objective == objective)
        {
            task.attempts += 1;
            return Ok((
                format!(
                    "Resuming task {} (attempt #{})\nObjective: {objective}",
                    task.id, task.attempts
                ),
                false,
            ));
        }
        let (id, failures) = (uuid::Uuid::new_v4().to_string(), tasks.failures(objective));
        let attempts = failures.len() as u64 + 1;
        let mut text = format!("Task started: {id}\nObjective: {objective}");
        if attempts > 1 {
            text += &format!("\nAttempt #{attempts}. Try another way than these, which failed:");
            text.extend(failures.iter().map(|task| {
                format!("\n- {}", task.failure_reason.as_deref().unwrap_or("not specified"))
            }));
        }
        tasks.tasks.push(Task {
            id,
            objective: objective.into(),
            attempts,
            status: "active".into(),
            started_at: now(),
            ..Task::default()
        });
        Ok((text, true))
    })?;
    let matches = || {
        keywords::matching(objective, &super::skills(library, context))
            .iter()
            .map(|skill| skill.listing() + " [local]")
            .collect()
    };
    Ok((text, is_new.then(matches)))
}

fn update(args: &Args, context: &Context) -> Result<String> {
    let (id, step) =
        (required(&args.task_id, "task_id", "update")?, required(&args.step, "step", "update")?);
    Tasks::change(&context.home.state, &context.workspace.secrets, |tasks| {
        let steps = &mut tasks.find_active(id)?.steps;
        steps.push(Step { description: step.into(), timestamp: now(), ..Step::default() });
        Ok(format!("Step {} recorded: {step}", steps.len()))
    })
}

fn end(args: &Args, library: &Library, context: &Context) -> Result<String> {
    let (id, outcome) =
        (required(&args.task_id, "task_id", "end")?, required(&args.outcome, "outcome", "end")?);
    let [reason, skill] = [&args.failure_reason, &args.skill_used]
        .map(|text| text.clone().filter(|text| !text.trim().is_empty()));
    let (steps, is_routine) =
        Tasks::change(&context.home.state, &context.workspace.secrets, |tasks| {
            let task = tasks.find_active(id)?;
            task.status = if outcome == "success" { "succeeded" } else { "failed" }.into();
            (task.outcome, task.ended_at) = (Some(outcome.into()), Some(now()));
            (task.failure_reason, task.skill_used) = (reason.clone(), skill.clone());
            Ok((task.steps.len(), !teaches(task)))
        })?;
    let (verdict, hint) = match outcome {
        "success" => (
            format!("Task {id} completed successfully ({steps} steps)."),
            match is_routine {
                true => "It was routine, so there is nothing to evaluate or keep.",
                false => {
                    "To keep it as a skill, evaluate it with skill_learner, and crystallize it if it is worthy."
                }
            },
        ),
        _ => (
            format!(
                "Task {id} {outcome}. Reason: {}.",
                reason.as_deref().unwrap_or("not specified")
            ),
            "To retry, begin with the same objective and try another way.",
        ),
    };
    let reinforced = skill.map(|name| {
        let done = OwnSkill::open(&name, library, context)
            .and_then(|skill| skill.reinforce(outcome, reason.as_deref()));
        done.unwrap_or_else(|cause| format!("Could not update skill \"{name}\" stats: {cause}"))
            + "\n"
    });
    Ok(format!("{verdict}\n{}{hint}", reinforced.unwrap_or_default()))
}

fn list(context: &Context) -> Result<String> {
    let tasks = Tasks::read(&context.home.state)?;
    let line = |task: &Task| {
        format!(
            "\n- {}: \"{}\" ({} steps, attempt #{})",
            task.id,
            task.objective,
            task.steps.len(),
            task.attempts
        )
    };
    let lines: String = tasks.active().map(line).collect();
    Ok(if lines.is_empty() { "No active tasks.".into() } else { format!("Active tasks:{lines}") })
}
