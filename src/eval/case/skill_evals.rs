//! Reads a skill's `evals/evals.json`, in the format of Anthropic's skill-creator.

use serde_json::{Value, json};

use super::assertion::Assertion;
use super::definition::{Case, Surroundings};
use crate::agent::Skill;
use crate::eval::agent_files::starting_files;
use crate::files::yaml::{self, Loose};
use crate::files::{self, os, text};
use crate::git::{FileSource, FileTree};
use crate::protocol::{ErrorContext, Result, bail};
use crate::source::Problem;
use crate::source::path::join;

pub(super) fn read(skill: &Skill, around: &Surroundings) -> Result<Vec<Case>, Problem> {
    let Ok(folder) = skill.directory.strip_prefix(around.dir).map(os::slashed) else {
        return Ok(Vec::new());
    };
    let found = around.source.text(&join(&folder, "evals/evals.json"), yaml::MAX_BYTES)?;
    let Some((path, decoded)) = found else { return Ok(Vec::new()) };
    let whole: Value = serde_json::from_str(&decoded.text).map_err(|error| {
        Problem::new(&path, format!("is not JSON: {error}")).at(Some(error.line()))
    })?;
    let entries = if whole.is_array() { &whole } else { whole.field(&["evals"]) };
    if !entries.is_array() {
        return Err(Problem::new(&path, "has no list `evals`"));
    }
    let case = |(index, entry): (usize, &Value)| {
        let id = entry.field(&["id"]).text().unwrap_or_else(|| (index + 1).to_string());
        let case = define(entry, skill).context(format!("eval {id}"));
        let case = case.map_err(|error| Problem::new(&path, error.message))?;
        Ok(Case { name: format!("{}/{id}", skill.name), file: path.clone(), ..case })
    };
    entries.items().iter().enumerate().map(case).collect()
}

fn define(entry: &Value, skill: &Skill) -> Result<Case> {
    let mut prompt = entry.field(&["prompt", "query"]).text().ok_or("it has no `prompt`")?;
    let expected = entry.field(&["expected_output"]).text();
    let sentence = |it: &Value| it.text().or_else(|| it.field(&["text", "description"]).text());
    let listed = entry.field(&["expectations", "assertions"]).items();
    let mut goals: Vec<_> = listed.iter().filter_map(sentence).collect();
    goals.extend(expected.clone().filter(|_| goals.is_empty()));
    let goals =
        goals.iter().map(|goal| json!({ "type": "trajectory:goal-success", "value": goal }));
    let trigger = entry.field(&["should_trigger"]).flag().map(|is_due| {
        json!({ "type": if is_due { "skill-used" } else { "not-skill-used" }, "value": skill.name })
    });
    let assertions =
        goals.chain(trigger).map(|it| Assertion::parse(&it)).collect::<Result<Vec<_>>>()?;
    if assertions.is_empty() {
        bail!("it has no `expectations`, `expected_output` or `should_trigger`");
    }
    let (source, mut files) = (FileSource::Folder(skill.directory.clone()), FileTree::default());
    for name in entry.field(&["files"]).texts() {
        let found =
            files::contained(&name).map(|path| starting_files(&source, &path)).transpose()?;
        let found = found.filter(|found| !found.0.is_empty());
        files.0.extend(found.ok_or(format!("the skill has no file \"{name}\""))?.0);
    }
    files.0.retain(|path, _| !path.eq_ignore_ascii_case("evals/evals.json"));
    if !files.0.is_empty() {
        prompt += &format!("\n\nInput files: {}", entry.field(&["files"]).texts().join(", "));
    }
    Ok(Case {
        description: expected.unwrap_or_default(),
        prompts: vec![prompt],
        digest: text::digest(&format!("{} {entry}{}", skill.name, files.digest())),
        files,
        repeat: 1,
        threshold: 1.0,
        assertions,
        ..Case::default()
    })
}
