//! Turns a stored session into a case. It blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::agent_files::CASES_FOLDER;
use crate::agent::{Agent, Runner, ToolNames};
use crate::env::{Env, may_hold_secrets};
use crate::files::{self, StateDir, text, yaml};
use crate::folders::Folders;
use crate::journal::{Entry, Log};
use crate::protocol::{Call, CallResult, ErrorContext, FileAction, Object, Result, bail};
use crate::session;
use crate::source::Source;

const MAX_FILE_BYTES: usize = 200_000;
const MAX_FILES: usize = 200;
/// An answer up to this long is suggested as a text to look for.
const MAX_SHORT_ANSWER_CHARS: usize = 40;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalAddedCase"))]
pub struct AddedCase {
    pub name: String,
    /// From the agent's folder.
    pub file: String,
    /// What the case lacks, or may have wrong.
    pub warnings: Vec<String>,
}

/// `logs` has the session and then those of its sub-agents, and `folders` the workspace where it
/// worked.
pub fn add_case(
    logs: &[Log],
    name: Option<&str>,
    agent: &Agent,
    folders: &Folders,
    env: &Env,
) -> Result<AddedCase> {
    let (log, mut warnings) = (&logs[0], Vec::new());
    let said = log.current().filter_map(|line| match &line.entry {
        Entry::Prompt(prompt) | Entry::Steer(prompt) => Some(prompt),
        _ => None,
    });
    let said: Vec<_> = said.collect();
    let prompts: Vec<_> = said
        .iter()
        .map(|it| it.as_typed().into_owned())
        .filter(|it| !it.trim().is_empty())
        .collect();
    if said.iter().any(|prompt| !prompt.images.is_empty()) {
        warnings.push("A case cannot hold images, so those of the prompts are left out".into());
    }
    let mut case = match &prompts[..] {
        [] => bail!("The session has no prompt"),
        [prompt] => json!({ "prompt": prompt }),
        _ => json!({ "conversation": prompts }),
    };
    let calls: Vec<_> = logs.iter().flat_map(finished_calls).collect();
    let files = starting_files(log, &calls, folders, env, &mut warnings);
    let assertions = suggest(log, &calls, agent);
    for (key, part) in [("files", files), ("mock", mocks(log, &calls, agent))] {
        if !part.is_empty() {
            case[key] = part.into();
        }
    }
    case["assert"] = assertions.into();

    let secrets = env.secrets();
    let workspace = files::real_path(&folders.workspace);
    // A run has another workspace.
    clean(&mut case, &|text| {
        secrets.mask_with_tokens(&files::with_relative_paths(text, &workspace))
    });
    let id = text::one_line(&log.header()?.session);
    let body = serde_yaml::to_string(&case).map_err(|error| error.to_string())?;
    let body = format!(
        "# From the session {id}. The assertions are suggestions: keep those that matter.\n{body}"
    );
    let title = case.get("prompt").unwrap_or(&case["conversation"][0]).as_str().unwrap_or_default();
    let (name, file) = save(&folders.home.dir, name, title, &body)?;
    Ok(AddedCase { name, file, warnings })
}

fn finished_calls(log: &Log) -> Vec<(&Call, &CallResult)> {
    let (mut open, mut finished) = (HashMap::new(), Vec::new());
    for line in log.current() {
        match &line.entry {
            Entry::Reply(reply) => open = reply.calls().map(|call| (&call.id, call)).collect(),
            Entry::Result(result) => {
                finished.extend(open.remove(&result.call_id).map(|it| (it, result)))
            }
            _ => {}
        }
    }
    finished
}

/// The files that the session read, changed or named in a command, as they were before it.
fn starting_files(
    log: &Log,
    calls: &[(&Call, &CallResult)],
    folders: &Folders,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Object {
    let changed = session::files_before(log, folders, MAX_FILE_BYTES, env);
    let changed = changed.inspect_err(|it| {
        warnings.push(format!("The files that it changed are not known as they were: {it}"))
    });
    let mut known: BTreeMap<_, _> = changed.unwrap_or_default();
    let mut others = Vec::new();
    for (call, result) in
        calls.iter().filter(|(_, result)| !result.is_error || result.name == "cli")
    {
        match result.file.as_deref() {
            Some(file)
                if let FileAction::Read { first: 1, last, total } = file.action
                    && last >= total =>
            {
                known
                    .entry(file.path.clone())
                    .or_insert_with(|| Some(result.content.clone().into()));
            }
            Some(file) => others.push(file.path.clone()),
            // These find or name files, and the journal does not have their text.
            None if matches!(&*call.name, "cli" | "grep" | "glob") => {
                let found = (call.name != "cli").then_some(result.content.as_str());
                let texts = call.args.values().filter_map(Value::as_str).chain(found);
                let words = texts.flat_map(|it| {
                    it.split(|c: char| c.is_whitespace() || "\"'`;|&<>():=,".contains(c))
                });
                others.extend(words.filter_map(files::contained));
            }
            None => {}
        }
    }
    let ended = log.lines().last().and_then(|line| line.time.parse::<jiff::Timestamp>().ok());
    for path in others {
        let file = folders.workspace.join(&path);
        if known.contains_key(&path)
            || !is_wanted(&path, folders)
            || !file.is_file()
            || !files::is_within(&file, &folders.workspace)
        {
            continue;
        }
        let modified =
            file.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.try_into().ok());
        if modified > ended {
            warnings.push(format!(
                "{path} has changed since the session, and the case has it as it is now"
            ));
        }
        // A file that is too large is reported below, like a binary one.
        known.insert(path, files::read(&file, MAX_FILE_BYTES as u64).unwrap_or(Some(vec![0])));
    }
    let mut files = Object::new();
    for (path, bytes) in known.into_iter().filter(|(path, _)| is_wanted(path, folders)) {
        match bytes.map(String::from_utf8) {
            None => {}
            Some(Ok(text)) if !text.contains('\0') && files.len() < MAX_FILES => {
                drop(files.insert(path, text.into()))
            }
            Some(_) => warnings.push(format!(
                "{path} is left out, since it is binary or past the limits. Put it in a `folder`"
            )),
        }
    }
    files
}

/// A run gets the agent's own files from the version that is tested, and never the cases.
fn is_wanted(path: &str, folders: &Folders) -> bool {
    let own = folders.workspace.join(path);
    let first = own
        .strip_prefix(&folders.home.dir)
        .ok()
        .and_then(|it| it.iter().next())
        .unwrap_or_default();
    files::contained(path).is_some()
        && !may_hold_secrets(path)
        && !path.split('/').any(|part| part == ".git" || part == StateDir::NAME)
        && ![CASES_FOLDER, "memory", "skills", "knowledge"]
            .iter()
            .any(|it| first.eq_ignore_ascii_case(it))
}

/// The results of all tools but the built-in ones that stay inside, and the agent's scripts.
fn mocks(log: &Log, calls: &[(&Call, &CallResult)], agent: &Agent) -> Object {
    let declared = |name: &str| agent.all_tools().find(|tool| tool.name == name);
    let is_built_in = |name| ToolNames::new([], false).check(name).is_none();
    let setups = log.current().filter_map(|line| match &line.entry {
        Entry::Setup(setup) => Some(&setup.tools),
        _ => None,
    });
    let offered: Vec<_> = setups.flatten().collect();
    let mut mocks = Object::new();
    for (Call { name, args, .. }, result) in calls {
        let spec = offered.iter().find(|tool| tool["name"] == **name);
        let description = match declared(name).map(|tool| &tool.runner) {
            Some(Runner::Script { .. }) => continue,
            Some(_) => None,
            None if name == "web_fetch" => None,
            None if is_built_in(name) || (spec.is_none() && result.is_error) => continue,
            None => spec,
        };
        let mock = mocks.entry(name).or_insert_with(|| match description {
            Some(spec) => json!({ "description": spec["description"], "parameters": spec["parameters"], "calls": [] }),
            None => json!({ "calls": [] }),
        });
        let answer = json!({ "args": args, (if result.is_error { "error" } else { "result" }): result.content });
        mock["calls"].as_array_mut().into_iter().for_each(|calls| calls.push(answer.clone()));
    }
    // A model seldom writes the same arguments twice, so a tool's only answer is given for any.
    for calls in mocks.values_mut().filter_map(|mock| mock["calls"].as_array_mut()) {
        if let [Value::Object(only)] = &mut calls[..] {
            only.shift_remove("args");
        }
    }
    mocks
}

fn suggest(log: &Log, calls: &[(&Call, &CallResult)], agent: &Agent) -> Vec<Value> {
    let mut assertions = Vec::new();
    for (call, result) in calls.iter().filter(|(_, result)| !result.is_error) {
        let file = result.file.as_deref();
        let skill = file.and_then(|file| {
            agent.skills.iter().find(|it| {
                file.path.ends_with(&format!("/{}/SKILL.md", files::name_of(&it.directory)))
            })
        });
        let assertion = match (file, skill) {
            (_, Some(skill)) => json!({ "type": "skill-used", "value": skill.name }),
            (Some(file), _)
                if let Some(change) = &result.change
                    && files::contained(&file.path).is_some()
                    && !may_hold_secrets(&file.path) =>
            {
                let lines = change.hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
                let added = lines
                    .filter_map(|line| line.strip_prefix('+'))
                    .map(str::trim)
                    .find(|it| it.len() > 3);
                // A later edit may have taken an earlier one back.
                assertions.retain(|it: &Value| it["path"] != file.path);
                match added.filter(|_| !change.is_new) {
                    Some(line) => {
                        json!({ "type": "file-contains", "path": file.path, "value": line })
                    }
                    None => json!({ "type": "file-exists", "path": file.path }),
                }
            }
            _ if matches!(&*call.name, "task_tracker" | "skill_learner") => continue,
            _ => json!({ "type": "trajectory:tool-used", "value": call.name }),
        };
        if !assertions.contains(&assertion) {
            assertions.push(assertion);
        }
    }
    let replies = log.current().filter_map(|line| match &line.entry {
        Entry::Reply(reply) => Some(reply.text()),
        _ => None,
    });
    let replies: Vec<_> = replies.collect();
    let answer = replies.last().map_or("", |it| it.trim().trim_end_matches(['.', '!']));
    if (1..=MAX_SHORT_ANSWER_CHARS).contains(&answer.chars().count()) {
        assertions.push(json!({ "type": "icontains", "value": answer }));
    }
    assertions.push(json!({ "type": "turns", "threshold": replies.len().max(1) * 2 }));
    assertions
}

fn clean(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| clean(item, change)),
        Value::Object(map) => {
            map.values_mut().for_each(|item| clean(item, change));
            *map =
                std::mem::take(map).into_iter().map(|(key, item)| (change(&key), item)).collect();
        }
        _ => {}
    }
}

/// Gives the case's name and its file. It replaces no file.
fn save(dir: &Path, name: Option<&str>, prompt: &str, body: &str) -> Result<(String, String)> {
    let source = Source::Folder(dir.into());
    let folder = source.find(CASES_FOLDER)?.unwrap_or_else(|| CASES_FOLDER.into());
    let name = name.map(|it| it.trim().trim_end_matches(".yaml"));
    if name.is_some_and(|it| {
        !it.starts_with(char::is_alphanumeric)
            || it.contains(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
    }) {
        bail!(Usage, "A case's name may have letters, digits, - and _");
    }
    let words = prompt.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug = text::head(&words.take(5).collect::<Vec<_>>().join("-"), 50).to_lowercase();
    let first = name.unwrap_or(if slug.is_empty() { "case" } else { &slug });
    std::fs::create_dir_all(dir.join(&folder)).context(&folder)?;
    let others = (2..).map(|count| format!("{first}-{count}")).take_while(|_| name.is_none());
    for name in std::iter::once(first.to_owned()).chain(others) {
        let (file, is_free) = (
            format!("{folder}/{name}.yaml"),
            source.find_yaml(&format!("{folder}/{name}"))?.is_none(),
        );
        let path = dir.join(&file);
        if is_free && yaml::write(&path, body, |bytes| files::create(&path, bytes))? {
            return Ok((name, file));
        }
    }
    bail!(Conflict, "There is a case \"{first}\" already")
}
