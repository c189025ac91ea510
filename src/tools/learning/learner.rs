//! `skill_learner`: judges a finished task, and writes, reviews and removes skills.

use std::collections::HashSet;
use std::fs;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::keywords::{jaccard, keywords};
use super::required;
use super::routine::{teaches, text_teaches};
use super::skill_file::OwnSkill;
use super::tasks::{self, Task, Tasks};
use crate::agent::{Library, Skill, is_kebab};
use crate::files::{self, text};
use crate::memory::{self, NotCommitted};
use crate::protocol::{Result, bail, now};
use crate::tools::{Access, BuiltIn, Context, Output};

const FLAGGED_BELOW: f64 = 0.4;
/// A path, a UUID, or a PascalCase word of three parts: a step that has one fits only its own project.
const SPECIFIC: &str = r"(?-u)/[a-zA-Z][\w/.-]{5,}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|([A-Z][a-z]+){3,}";

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    task_id: Option<String>,
    skill_name: Option<String>,
    skill_description: Option<String>,
    instructions: Option<String>,
    #[serde(default)]
    override_heuristic: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Evaluate,
    Crystallize,
    Status,
    Review,
    Update,
    Delete,
}

pub fn skill_learner(library: Library) -> BuiltIn {
    let description = "Turn a tracked task into a skill, or change a skill.";
    let run = move |args: Args, context: &Context| act(&args, &library, context).map(Output::from);
    BuiltIn::blocking("skill_learner", description, Access::Changes, run)
        .read_only_for(&["evaluate", "status", "review"])
        .recording_own_changes()
}

impl Args {
    fn name(&self, action: &str) -> Result<&str> {
        let name =
            Some(required(&self.skill_name, "skill_name", action)?).filter(|it| is_kebab(it));
        Ok(name.ok_or("skill_name must be kebab-case, such as deploy-to-staging")?)
    }
}

fn act(args: &Args, library: &Library, context: &Context) -> Result<String> {
    match args.action {
        Action::Evaluate => {
            let mut tasks = Tasks::read(&context.home.state)?;
            let task = tasks.find(required(&args.task_id, "task_id", "evaluate")?)?;
            evaluate(task, &super::skills(library, context), args.override_heuristic)
        }
        Action::Crystallize => crystallize(args, library, context),
        Action::Status => Ok(status(&super::skills(library, context))),
        Action::Review => Ok(review(&super::skills(library, context))),
        Action::Update => {
            let (name, instructions) =
                (args.name("update")?, required(&args.instructions, "instructions", "update")?);
            let committed = OwnSkill::open(name, library, context)?.replace_body(instructions)?;
            Ok(report(name, "updated", committed))
        }
        Action::Delete => {
            let name = args.name("delete")?;
            Ok(match OwnSkill::open(name, library, context)?.delete()? {
                Ok(()) => format!("Skill \"{name}\" deleted."),
                failed => report(name, "deleted", failed),
            })
        }
    }
}

fn already_exists(name: &str) -> String {
    format!(
        "Skill \"{name}\" already exists. Choose another name, or change it with the update action."
    )
}

fn report(name: &str, done: &str, committed: Result<(), NotCommitted>) -> String {
    match committed {
        Ok(()) => format!("Skill \"{name}\" {done} and committed."),
        Err(cause) => format!("Skill \"{name}\" {done} but git commit failed: {cause}"),
    }
}

fn evaluate(task: &Task, skills: &[Skill], is_overridden: bool) -> Result<String> {
    if task.status != "succeeded" {
        let Task { id, status, .. } = task;
        return Ok(format!("Task {id} did not succeed (status: {status}), so it makes no skill."));
    }
    let words = |text: &str| keywords(text).into_iter().collect::<HashSet<_>>();
    let (objective, steps) = (words(&task.objective), task.steps.len());
    let specific = regex::Regex::new(SPECIFIC).map_err(|error| error.to_string())?;
    let specific_steps =
        task.steps.iter().filter(|step| specific.is_match(&step.description)).count();
    let is_novel =
        skills.iter().all(|skill| jaccard(&objective, &words(&skill.description)) <= 0.5);
    let checks = [
        ("Multi-step", steps >= 3),
        ("Non-trivial", steps >= 2),
        ("Novel", is_novel),
        ("Generalizable", specific_steps * 10 < steps.max(1) * 3),
    ];
    let passed = checks.iter().filter(|(_, passes)| *passes).count();
    let is_worthy = is_overridden || (teaches(task) && (passed >= 3 || (steps >= 3 && is_novel)));
    let verdict = |passes| if passes { "PASS" } else { "FAIL" };
    let lines = checks.map(|(check, passes)| format!("\n  {check}: {}", verdict(passes))).concat();
    let remark = if teaches(task) { "" } else { "\nIts steps are routine, and teach nothing." };
    let is = if is_worthy { "IS" } else { "is NOT" };
    Ok(format!("Task {is} worthy of becoming a skill.{lines}{remark}"))
}

fn crystallize(args: &Args, library: &Library, context: &Context) -> Result<String> {
    let (id, name) =
        (required(&args.task_id, "task_id", "crystallize")?, args.name("crystallize")?);
    let description = required(&args.skill_description, "skill_description", "crystallize")?;
    context.home.check_learning("A skill")?;
    let workspace = context.learning();
    workspace.secrets.refuse_added(&format!("{name}\n{description}"), b"")?;
    let path = format!("skills/{name}/SKILL.md");
    let failed = |error| files::describe(&error, &path);
    workspace.check_write(&path)?;
    memory::check_checked_out(&workspace.dir, &path, &workspace.env)?;
    context.committer()?.restore()?;
    let _lock = tasks::lock(&context.home.state).map_err(failed)?;
    let mut tasks = Tasks::read(&context.home.state)?;
    let task = tasks.find(id)?.clone();
    if task.status != "succeeded" {
        bail!("Cannot crystallize failed task. Only a task that ended in success makes a skill.");
    }

    // A skill with no steps has only its description to teach with, until it is updated.
    let is_worth_keeping =
        teaches(&task) || (task.steps.is_empty() && text_teaches(&task, [description]));
    if !args.override_heuristic && !is_worth_keeping {
        bail!("No skill was made: the task's steps are routine, and would teach you nothing.");
    }
    let description = json!(text::one_line(description));
    let mut text = format!(
        "---\nname: {}\ndescription: {description}\nlearned_from: {}\nlearned_at: \"{}\"\nconfidence: 1\nusage_count: 0\nsuccess_count: 0\nfailure_count: 0\nnegative_examples: []\n---\n\n## Steps\n\n",
        serde_yaml::to_string(name).map_err(|error| error.to_string())?.trim_end(),
        json!(format!("task:{id}")),
        now(),
    );
    text.extend((1..).zip(&task.steps).map(|(n, step)| format!("{n}. {}\n", step.description)));
    text += &format!("\n## What Worked\n\nThese steps succeeded on attempt #{}.\n", task.attempts);
    let reasons = tasks.failures(&task.objective).into_iter().flat_map(|it| &it.failure_reason);
    let reasons: String = reasons.map(|reason| format!("- {reason}\n")).collect();
    if !reasons.is_empty() {
        text += &format!("\n## What Did NOT Work\n\n{reasons}");
    }

    let folder = workspace.dir.join("skills").join(name);
    let (file, text) = (folder.join("SKILL.md"), workspace.secrets.mask_with_tokens(&text));
    // The error is `None` if the file exists.
    let create = || {
        let created =
            fs::create_dir_all(&folder).and_then(|()| files::create(&file, text.as_bytes()));
        created.map_err(Some)?.then_some(()).ok_or(None)
    };
    let created = match library.find(name) {
        Some(_) => Err(None),
        None => workspace.changing(&file, Some(text.as_bytes()), create),
    };
    if let Err(error) = created {
        return Err(error.map_or_else(|| already_exists(name), failed).into());
    }
    let committed = context.commit(&path, &format!("Learn skill: {name}"));
    let path = files::os::slashed(file.strip_prefix(&context.workspace.dir).unwrap_or(&file));
    Ok(format!("{}\nPath: {path}", report(name, "crystallized", committed)))
}

fn status(skills: &[Skill]) -> String {
    let lines: String =
        skills.iter().map(|skill| format!("\n  {}: {}", skill.name, skill.stats())).collect();
    if lines.is_empty() { "No skills yet.".into() } else { format!("Skills:{lines}") }
}

fn review(skills: &[Skill]) -> String {
    let describe = |skill: &Skill| {
        let reasons: String =
            skill.negative_examples.iter().map(|reason| format!("\n    - {reason}")).collect();
        format!("\n  {}: {}{reasons}", skill.name, skill.stats())
    };
    let flagged = skills.iter().filter(|it| it.confidence.is_some_and(|it| it < FLAGGED_BELOW));
    match flagged.map(describe).collect::<String>() {
        lines if lines.is_empty() => "No flagged skills.".into(),
        lines => format!("Flagged skills (confidence < {FLAGGED_BELOW}):{lines}"),
    }
}
