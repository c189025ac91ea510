//! `task_tracker`: tasks, their steps and their outcomes, which move the confidence of skills.

use std::time::Duration;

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
use crate::protocol::{Result, now};
use crate::tools::{Access, BuiltIn, Context, Output};

const MAX_MATCHES: usize = 5;
const MARKETPLACE: &str = "https://api.skillsmp.com/v1/search";
const MARKETPLACE_TIMEOUT: Duration = Duration::from_secs(5);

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

pub fn task_tracker(library: Library, http: Http) -> BuiltIn {
    let description = "Track a long task, and find skills for it.";
    let run = move |args, context| act(args, library.clone(), http.clone(), context);
    BuiltIn::new("task_tracker", description, Access::Bookkeeping, run).read_only_for(&["list"])
}

async fn act(args: Args, library: Library, http: Http, context: Context) -> Result<Output> {
    let text = match args.action {
        Action::Begin => begin(&args, library, &http, &context).await,
        Action::Update => context.blocking(move |context| update(&args, context)).await,
        Action::End => context.blocking(move |context| end(&args, &library, context)).await,
        Action::List => context.blocking(list).await,
    };
    text.map(Output::from)
}

async fn begin(args: &Args, library: Library, http: &Http, context: &Context) -> Result<String> {
    let objective = required(&args.objective, "objective", "begin")?;
    let objective = context.workspace.secrets.mask_with_tokens(objective);
    let wanted = objective.clone();
    let (mut text, matches) =
        context.blocking(move |context| start(&wanted, &library, context)).await?;
    let Some(mut matches) = matches else { return Ok(text) };
    if context.workspace.allows_network() {
        let search = search_marketplace(http, &objective, &context.workspace.env);
        let found = tokio::time::timeout(MARKETPLACE_TIMEOUT, search).await;
        matches.extend(found.ok().flatten().unwrap_or_default());
    }
    matches.truncate(MAX_MATCHES);
    let Some((best, others)) = matches.split_first() else {
        return Ok(text + "\n\nNo matching skills found.");
    };
    text += &format!("\n\nRead this skill and follow it:\n{best}");
    if !others.is_empty() {
        text += &format!("\n\nAlso matching:\n{}", others.join("\n"));
    }
    Ok(text)
}

/// `None` without an API key, or if the request fails.
async fn search_marketplace(http: &Http, objective: &str, env: &Env) -> Option<Vec<String>> {
    let key = env.get("SKILLSMP_API_KEY")?;
    let url = url::Url::parse_with_params(MARKETPLACE, [("q", objective)]).ok()?;
    let mut request = reqwest::Request::new(reqwest::Method::GET, url);
    request.headers_mut().insert("authorization", format!("Bearer {key}").parse().ok()?);
    let mut response = http.send(request, env).await.ok()?.error_for_status().ok()?;
    let body: Value =
        serde_json::from_slice(&http::read_up_to(&mut response, 1 << 20).await).ok()?;
    let line = |found: &Value| {
        let (name, about) = (found["name"].as_str()?, found["description"].as_str().unwrap_or(""));
        Some(text::one_line(&format!("- {name}: {about} [marketplace]")))
    };
    Some(body["results"].as_array()?.iter().filter_map(line).collect())
}

/// Returns the first lines of the result and, for a new task, the skills that match it.
fn start(
    objective: &str,
    library: &Library,
    context: &Context,
) -> Result<(String, Option<Vec<String>>)> {
    let (text, is_new) = Tasks::change(&context.home.state, &context.workspace.secrets, |tasks| {
        let is_it = |task: &&mut Task| task.status == "active" && task.objective == objective;
        if let Some(Task { id, attempts, .. }) = tasks.tasks.iter_mut().find(is_it) {
            *attempts += 1;
            let text = format!("Resuming task {id} (attempt #{attempts})\nObjective: {objective}");
            return Ok((text, false));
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
    if !is_new {
        return Ok((text, None));
    }
    let skills = super::skills(library, context);
    let matches = keywords::matching(objective, &skills).into_iter();
    Ok((text, Some(matches.map(|skill| skill.listing() + " [local]").collect())))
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
    let why = reason.as_deref().unwrap_or("not specified");
    let verdict = match outcome {
        "success" => format!("Task {id} completed successfully ({steps} steps)."),
        _ => format!("Task {id} {outcome}. Reason: {why}."),
    };
    let hint = match outcome {
        "success" if is_routine => "It was routine, so there is nothing to evaluate or keep.",
        "success" => {
            "To keep it as a skill, evaluate it with skill_learner, and crystallize it if it is worthy."
        }
        _ => "To retry, begin with the same objective and try another way.",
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
    let line =
        |task: &Task| format!("\n- {}: \"{}\" ({})", task.id, task.objective, task.progress());
    let lines: String = tasks.active().map(line).collect();
    Ok(if lines.is_empty() { "No active tasks.".into() } else { format!("Active tasks:{lines}") })
}
