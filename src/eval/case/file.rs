//! Reads one `evals/<name>.yaml`.

use serde::Deserialize;
use serde_json::Value;

use super::assertion::Assertion;
use super::definition::{Case, Surroundings};
use super::keys::check_keys;
use super::mocks;
use crate::eval::agent_files::starting_files;
use crate::eval::settings::MAX_RUNS;
use crate::files::yaml::{self, Count, Loose};
use crate::files::{self, text};
use crate::git::{FileKind, FileSource, FileTree, Revision, TreeFile};
use crate::protocol::{ErrorContext, Result, bail};
use crate::source::Problem;
use crate::source::path::{join, parent};

pub const CASE_KEYS: [&str; 14] = [
    "$schema",
    "description",
    "prompt",
    "conversation",
    "files",
    "folder",
    "commit",
    "memory",
    "mock",
    "allow",
    "repeat",
    "threshold",
    "max_turns",
    "assert",
];

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map with the keys `prompt:` and `assert:`")]
struct Written {
    description: String,
    prompt: Option<String>,
    conversation: Vec<String>,
    files: Value,
    folder: Option<String>,
    commit: Option<String>,
    mock: Value,
    allow: Vec<String>,
    repeat: Option<Count>,
    threshold: Option<f64>,
    max_turns: Option<Count>,
    assert: Vec<Assertion>,
}

pub(super) fn read(name: &str, path: &str, around: &Surroundings) -> Result<Case, Problem> {
    let yaml::Document { mut known, mut whole, .. } = around.source.yaml::<Written>(path)?;
    let text =
        around.source.text(path, yaml::MAX_BYTES)?.map(|(_, it)| it.text).unwrap_or_default();
    if whole.is_object() {
        let in_yaml = |error| Problem::in_yaml(path, error);
        keep_spellings(&mut whole, &yaml::parse_as_typed(&text).map_err(in_yaml)?);
        known = yaml::from_tree(&whole).map_err(in_yaml)?;
    }
    // Each error below starts with the key that it is about, or names it first in backticks.
    let located = |cause: String| {
        let key = cause.split('`').nth(1).unwrap_or_default().to_lowercase();
        let is_it = |line: &str| !key.is_empty() && line.to_lowercase().starts_with(&key);
        let line = text.lines().position(is_it);
        Problem::new(path, cause).at(line.map(|index| index + 1))
    };
    let case = define(known, &whole, parent(path), around).map_err(|it| located(it.message))?;
    Ok(Case { name: name.into(), file: path.into(), ..case })
}

/// Where a case gives a text, `2.50` must not become `2.5`.
fn keep_spellings(case: &mut Value, typed: &Value) {
    fn restore(value: &mut Value, typed: &Value) {
        if (value.is_number() || value.is_boolean()) && value.text() != typed.text() {
            value.clone_from(typed);
        }
    }
    for (key, value) in case.as_object_mut().into_iter().flatten() {
        let typed = &typed[key];
        if yaml::is_same_key(key, "files") {
            let files = value.as_object_mut().into_iter().flatten();
            files.for_each(|(name, content)| restore(content, &typed[name]));
        }
        let assertions = value.as_array_mut().filter(|_| yaml::is_same_key(key, "assert"));
        for (assertion, typed) in assertions.into_iter().flatten().zip(typed.items()) {
            // The list of an `equals` is JSON.
            let is_json =
                assertion.field(&["type"]).text().is_some_and(|it| it.ends_with("equals"));
            let fields = assertion.as_object_mut().into_iter().flatten();
            for (key, value) in fields.filter(|(key, _)| yaml::is_same_key(key, "value")) {
                restore(value, &typed[key]);
                let items = value.as_array_mut().filter(|_| !is_json).into_iter().flatten();
                items.zip(typed[key].items()).for_each(|(item, typed)| restore(item, typed));
            }
        }
    }
}

fn define(written: Written, whole: &Value, folder: &str, around: &Surroundings) -> Result<Case> {
    check_keys(whole, &CASE_KEYS)?;
    let prompts = match (written.prompt, written.conversation) {
        (Some(prompt), rest) if rest.is_empty() => vec![prompt],
        (Some(_), _) => bail!("`conversation` and `prompt` are both set; keep one"),
        (None, none) if none.is_empty() => bail!("it has no `prompt` and no `conversation`"),
        (None, conversation) => conversation,
    };
    if written.assert.is_empty() {
        bail!("`assert` lists nothing, so the case could not fail");
    }
    let (repeat, threshold) =
        (written.repeat.map_or(1, Count::get), written.threshold.unwrap_or(1.0));
    if repeat > MAX_RUNS {
        bail!("`repeat` is over the limit of {MAX_RUNS}");
    }
    if threshold > 1.0 {
        bail!("`threshold` is the share of runs that must pass, from 0 to 1");
    }
    let committed =
        written.commit.map(|name| of_commit(&name, around).context("`commit`")).transpose()?;
    let mut files = FileTree::default();
    if let Some(name) = written.folder.or(written.files.as_str().map(str::to_owned)) {
        files = of_folder(&name, folder, around).context("`folder`")?;
    }
    if !written.files.is_string() {
        files.0.extend(inline(&written.files).context("`files`")?.0);
    }
    let mut counted = whole.as_object().cloned().unwrap_or_default();
    counted.retain(|key, _| {
        !["description", "repeat", "threshold"].iter().any(|it| yaml::is_same_key(it, key))
    });
    let trees = committed.iter().chain([&files]).map(FileTree::digest).collect::<String>();
    Ok(Case {
        description: written.description.trim().into(),
        prompts,
        committed,
        files,
        memory: memory(whole)?,
        mocks: mocks::read(&written.mock).context("`mock`")?,
        allowed: written.allow,
        repeat: repeat as usize,
        threshold,
        max_turns: written.max_turns.map(|count| count.0),
        assertions: written.assert,
        digest: text::digest(&format!("{}{trees}", Value::Object(counted))),
        ..Case::default()
    })
}

/// An empty text is a memory with nothing in it, so this cannot use `Loose::field`.
fn memory(whole: &Value) -> Result<Option<String>> {
    let mut keys = whole.as_object().into_iter().flatten();
    Ok(match keys.find(|(key, _)| yaml::is_same_key(key, "memory")).map(|(_, value)| value) {
        None | Some(Value::Null) => None,
        Some(Value::Array(items)) if items.iter().all(|it| !it.is_object() && !it.is_array()) => {
            Some(items.iter().filter_map(Loose::text).map(|it| format!("- {it}\n")).collect())
        }
        Some(Value::Array(_) | Value::Object(_)) => {
            bail!(
                "`memory` must be text or a list of texts. Put an entry that holds \": \" in quotes"
            )
        }
        Some(text) => Some(text.text().map(|text| text + "\n").unwrap_or_default()),
    })
}

fn inline(written: &Value) -> Result<FileTree> {
    let mut tree = FileTree::default();
    if !written.is_null() && !written.is_object() {
        bail!("expected a map from each path to its text");
    }
    for (name, content) in written.as_object().into_iter().flatten() {
        let is_gits = |path: &String| path.split('/').any(|it| it.eq_ignore_ascii_case(".git"));
        let Some(path) = files::contained(name).filter(|path| !is_gits(path)) else {
            bail!("\"{name}\" is not a path inside the workspace");
        };
        let text = match content {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(_) | Value::Object(_) => format!("{content:#}\n"),
            scalar => scalar.to_string(),
        };
        let kind = if text.starts_with("#!") { FileKind::Executable } else { FileKind::Plain };
        tree.0.insert(path, TreeFile::new(text.into_bytes(), kind)?);
    }
    Ok(tree)
}

/// `name` counts from the folder of the cases, or else from the agent's.
fn of_folder(
    name: &str,
    cases: &str,
    Surroundings { place, .. }: &Surroundings,
) -> Result<FileTree> {
    let candidates = [join(cases, name), name.into()].map(|it| files::contained(&place.path(&it)));
    let is_folder = |path: &String| {
        let folder = place.top.join(path);
        folder.is_dir() && !folder.is_symlink() && files::is_within(&folder, &place.top)
    };
    let Some(path) = candidates.into_iter().flatten().find(is_folder) else {
        bail!("there is no folder \"{name}\" in {cases}/ or in the agent's repository");
    };
    if path == place.path(cases) {
        bail!("a run may not read the cases, so put its files in a folder below {cases}/");
    }
    let found = starting_files(&FileSource::Folder(place.top.clone()), &path)?;
    Ok(FileTree(
        found.0.into_iter().map(|(it, file)| (it[path.len() + 1..].into(), file)).collect(),
    ))
}

/// A commit of the agent's repository, or else of the project's.
fn of_commit(name: &str, around: &Surroundings) -> Result<FileTree> {
    let revision =
        Revision::open(around.dir, name).or_else(|_| Revision::open(around.workspace, name));
    let revision = revision.map_err(|_| format!("there is no commit, branch or tag \"{name}\""))?;
    let mut tree = starting_files(&revision.files(), "")?;
    // The commit may be older than the agent, and have its cases all the same.
    let cases = around.place.path("evals/");
    tree.0.retain(|path, _| !path.starts_with(&cases));
    Ok(tree)
}
