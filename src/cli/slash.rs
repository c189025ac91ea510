//! The REPL's commands: their names, and those that only show something.

use std::path::Path;
use std::sync::Arc;

use crate::agent::{Plugin, Skill};
use crate::env::Env;
use crate::files::yaml::{Loose, is_near_key};
use crate::folders::Project;
use crate::memory::{Memories, ProjectMemory};
use crate::protocol::Result;
use crate::session::Loaded;
use crate::tools::{Task, Tasks};
use crate::workspace::Workspace;

/// Each command as it is typed, and what it does.
const COMMANDS: &[(&str, &str)] = &[
    ("/skill:<name> [text]", "run a skill"),
    ("/skills", "list the skills"),
    ("/learned", "list the skills that have a confidence"),
    ("/tasks", "list the active tasks"),
    ("/plugins", "list the plugins"),
    ("/memory", "show the agent's memory"),
    ("/model [provider:id]", "show the model, or go on with another"),
    ("/effort [level]", "show or set how hard the model thinks"),
    ("/plan", "enter or leave plan mode, in which nothing is changed"),
    ("/permissions [mode]", "show the rules, or set a mode; `forget` takes back each \"always\""),
    ("/compact", "replace the older conversation with a summary"),
    ("/clear", "start the conversation afresh"),
    ("/diff", "show what this session changed"),
    ("/rewind [n|undo]", "list the prompts, or go back to before one"),
    ("/resume [words]", "pick an earlier session, and go on with it"),
    ("/cost", "show the tokens and cost of each model"),
    ("/help", "show this list"),
    ("/quit", "leave; so do /exit and Ctrl+D"),
];

const KEYS: &str = "Tab completes commands, skills and @paths. Ctrl+J starts a new line.
!command runs a shell command. An image whose path is in the line is attached, and Ctrl+V pastes one.
A line typed during a run steers it. Esc or Ctrl+C stops the run, and a second Ctrl+C leaves.";

fn names() -> impl Iterator<Item = &'static str> {
    let names = COMMANDS.iter().filter_map(|(usage, _)| usage.split(' ').next());
    names.filter(|name| !name.contains(':')).chain(["/exit"])
}

/// The line's first word, and the rest.
pub(super) fn split(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim()))
}

/// Whether the line has the form of a command, be it one that exists or not. A path has not: it has
/// a second slash or a dot, or it names something at the root, as `/tmp` does.
pub(super) fn is_command(line: &str) -> bool {
    let word = split(line).0;
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | ':');
    let is_name = word.strip_prefix('/').is_some_and(|name| name.chars().all(is_plain));
    let is_path = || word != "/" && Path::new(word.trim_end_matches(':')).exists();
    line.starts_with("/skill:") || names().any(|name| name == word) || (is_name && !is_path())
}

/// Whether the engine turns this command into a prompt: a skill, a command of the project,
/// or a server's prompt.
pub(super) fn is_prompt(line: &str, loaded: Option<&Loaded>) -> bool {
    let mut commands = loaded.into_iter().flat_map(|it| &it.agent.commands);
    let mut prompts = loaded.into_iter().flat_map(|it| &it.mcp_prompts);
    line.starts_with("/skill:")
        || commands.any(|it| it.arguments_in(line).is_some())
        || prompts.any(|it| it.arguments_in(line).is_some())
}

/// Why a line that has the form of a command did nothing.
pub(super) fn refusal(line: &str, loaded: Option<&Loaded>) -> String {
    let word = split(line).0;
    if names().any(|name| name == word) {
        return format!("{word} takes no text after it.");
    }
    let meant = loaded.map(words).unwrap_or_default().into_iter().find(|known| {
        is_near_key(word, known) || is_near_key(word, &known.replace("/skill:", "/"))
    });
    let hint = meant.map_or("/help lists them.".into(), |it| format!("Did you mean {it}?"));
    format!("There is no command {word}, so nothing was sent. {hint}")
}

/// What Tab completes.
pub(super) fn words(loaded: &Loaded) -> Vec<String> {
    let skills = loaded.agent.library.all().into_iter();
    let skills = skills.map(|skill| format!("/skill:{}", skill.name));
    let of_project = loaded.agent.commands.iter().map(|command| format!("/{}", command.name));
    let of_servers = loaded.mcp_prompts.iter().map(|prompt| format!("/{}", prompt.name));
    names().map(str::to_owned).chain(skills).chain(of_project).chain(of_servers).collect()
}

fn help(loaded: &Loaded) -> String {
    let row = |usage: &str, effect: &str| match usage.chars().count() < 22 || effect.is_empty() {
        true => format!("{usage:22}{effect:.100}\n"),
        false => format!("{usage}\n{:22}{effect:.100}\n", ""),
    };
    let rows = COMMANDS.iter().map(|(usage, effect)| row(usage, effect));
    let of_project = loaded.agent.commands.iter();
    let of_project = of_project.map(|it| row(&format!("/{}", it.name), &it.description));
    let of_servers = loaded.mcp_prompts.iter();
    let of_servers = of_servers.map(|it| row(&it.usage(), &it.description));
    rows.chain(of_project).chain(of_servers).collect::<String>() + KEYS
}

/// What the command shows, or `None` for a line that is for the model.
pub(super) fn show(line: &str, loaded: &Loaded) -> Option<Result<String>> {
    let skills = || loaded.agent.library.all().into_iter();
    let (lines, none): (Vec<_>, _) = match line {
        "/help" => return Some(Ok(help(loaded))),
        "/memory" => return Some(memory(loaded)),
        "/skills" => (skills().map(|skill| describe_skill(&skill)).collect(), "No skills."),
        "/learned" => (skills().filter_map(describe_learned).collect(), "No learned skills yet."),
        "/plugins" => (loaded.agent.plugins.iter().map(describe_plugin).collect(), "No plugins."),
        "/tasks" => match Tasks::read(&loaded.folders.home.state) {
            Ok(tasks) => (tasks.active().map(describe_task).collect(), "No active tasks."),
            Err(cause) => return Some(Err(cause)),
        },
        _ => return None,
    };
    Some(Ok(if lines.is_empty() { none.into() } else { lines.join("\n") }))
}

fn memory(Loaded { folders, .. }: &Loaded) -> Result<String> {
    let project = ProjectMemory::of(&folders.home, &Project::of(&folders.workspace));
    let workspace = Arc::new(Workspace::new(folders.workspace.clone(), Env::default()));
    let memories = Memories::open(&folders.home, &project, &[], &workspace);
    let excerpts =
        memories.and_then(|it| it.excerpts(usize::MAX - 1)).map_err(|it| it.to_string())?;
    let texts =
        excerpts.iter().zip(["", "Of this project:\n"]).filter(|((_, it), _)| !it.text.is_empty());
    let texts: Vec<_> = texts.map(|((_, it), heading)| format!("{heading}{}", it.text)).collect();
    Ok(if texts.is_empty() { "No memories yet.".into() } else { texts.join("\n\n") })
}

fn describe_skill(skill: &Skill) -> String {
    let confidence = skill.confidence.map(|confidence| format!(" (confidence {confidence})"));
    format!("{}: {}{}", skill.name, skill.description, confidence.unwrap_or_default())
}

fn describe_learned(skill: Skill) -> Option<String> {
    skill.confidence.map(|_| format!("{}: {}", skill.name, skill.stats()))
}

fn describe_task(task: &Task) -> String {
    format!("{:.8}  {} ({})", task.id, task.objective, task.progress())
}

fn describe_plugin(plugin: &Plugin) -> String {
    let field = |key| plugin.manifest.field(&[key]).text().unwrap_or_default();
    let parts = [
        (!plugin.tools.is_empty(), "tools"),
        (plugin.manifest.field(&["provides"]).field(&["skills"]).flag() == Some(true), "skills"),
        (!plugin.hooks.is_empty(), "hooks"),
        (!plugin.prompt.is_empty(), "prompt"),
        (plugin.entry.is_some(), "entry module"),
    ];
    let parts: Vec<_> = parts.into_iter().filter_map(|(has, part)| has.then_some(part)).collect();
    format!("{} v{}: {} [{}]", plugin.id, field("version"), field("description"), parts.join(", "))
}
