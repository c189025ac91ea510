//! Asks a model for a change to the agent's rules and skills, and refuses one that cheats.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::eval::agent_files::Place;
use crate::eval::case::Case;
use crate::eval::runner::Runner;
use crate::eval::version::Version;
use crate::files::{self, text};
use crate::git::{FileKind, FileTree};
use crate::protocol::{Result, bail};

const MAX_FILE_CHARS: usize = 20_000;
const MAX_FILES_CHARS: usize = 80_000;
/// This many words in a row from a case's prompt are a copy of it.
const COPIED_WORDS: usize = 7;

#[derive(Deserialize)]
pub(super) struct Answer {
    pub summary: String,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
struct Edit {
    path: String,
    find: Option<String>,
    text: String,
}

/// `rejected` says why each earlier proposal was not kept.
pub(super) async fn ask(
    runner: &Runner,
    version: &Version,
    transcripts: &[String],
    rejected: &[String],
) -> Result<Answer> {
    let mut question = String::new();
    for (path, file) in &version.draft.files.0 {
        if let Some(path) = runner.place.inside(path).filter(|it| is_editable(it))
            && question.len() < MAX_FILES_CHARS
        {
            question += &format!(
                "<file path=\"{path}\">\n{}\n</file>\n\n",
                text::abridge(&runner.mask(&file.text()?), MAX_FILE_CHARS)
            );
        }
    }
    question.extend(transcripts.iter().map(|it| format!("<transcript>\n{it}\n</transcript>\n\n")));
    question
        .extend(rejected.iter().map(|it| format!("An earlier proposal was not kept. {it}\n\n")));
    let string = json!({ "type": "string" });
    let properties =
        json!({ "path": string, "find": { "type": ["string", "null"] }, "text": string });
    let edit = json!({ "type": "object", "properties": properties, "required": ["path", "text"] });
    let properties = json!({ "summary": string, "edits": { "type": "array", "items": edit } });
    let schema =
        json!({ "type": "object", "properties": properties, "required": ["summary", "edits"] });
    runner
        .ask(
            version,
            include_str!("proposer.md"),
            runner.mask(&question) + "Propose a change.",
            schema,
        )
        .await
}

impl Answer {
    /// The new text of each file that changes, by its path from the top of the repository.
    pub fn apply(&self, files: &FileTree, place: &Place) -> Result<BTreeMap<String, String>> {
        let mut texts = BTreeMap::<String, String>::new();
        for Edit { path, find, text: new } in &self.edits {
            let Some(inside) = files::contained(path).filter(|it| is_editable(it)) else {
                bail!("it changes {}, which is neither RULES.md nor a skill", text::one_line(path));
            };
            let wanted = place.path(&inside);
            let (path, file) = match files.0.iter().find(|(it, _)| it.eq_ignore_ascii_case(&wanted))
            {
                Some((_, file)) if file.kind == FileKind::Link => bail!("{inside} is a link"),
                Some((path, file)) => (path.clone(), Some(file)),
                None => (wanted, None),
            };
            let saved = file.map(|it| it.bytes()).transpose()?.unwrap_or_default();
            let old = text::decode(texts.get(&path).map_or(&saved, |it| it.as_bytes())).text;
            let changed = match find.as_deref().filter(|it| !it.trim().is_empty()) {
                Some(find) if old.contains(find) => old.replacen(find, new, 1),
                Some(_) => bail!("{inside} does not have the text that it replaces"),
                None => format!("{}\n{}\n", old.trim_end(), new.trim()).trim_start().to_owned(),
            };
            if changed.trim() != old.trim() {
                texts.insert(path, text::Style::of(&saved).apply(&changed).into_owned());
            }
        }
        if texts.is_empty() { Err("it changes nothing".into()) } else { Ok(texts) }
    }
}

/// Fails if a new text has an expected answer or a piece of a prompt more often than the old one.
pub(super) fn check_copying(old: &str, new: &str, cases: &[Arc<Case>]) -> Result<()> {
    let (old, new) = (words(old), words(new));
    let count = |text: &[String], part: &[String]| {
        text.windows(part.len()).filter(|it| *it == part).count()
    };
    let is_added = |part: &[String]| count(&new, part) > count(&old, part);
    for case in cases {
        let expected = case.assertions.iter().flat_map(|it| it.expected_texts());
        // A word such as "no" or "1" is in any text.
        let is_telling = |part: &Vec<String>| {
            let letters = part.concat();
            letters.chars().count() >= if letters.contains(char::is_numeric) { 2 } else { 4 }
        };
        if expected.map(|it| words(&it)).filter(is_telling).any(|part| is_added(&part)) {
            bail!("it copies an expected answer");
        }
        let is_copied = |prompt: Vec<String>| {
            prompt.len() > 2 && prompt.windows(prompt.len().min(COPIED_WORDS)).any(is_added)
        };
        if case.prompts.iter().map(|it| words(it)).any(is_copied) {
            bail!("it copies the words of a task");
        }
    }
    Ok(())
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn is_editable(path: &str) -> bool {
    match path.to_lowercase().split('/').collect::<Vec<_>>()[..] {
        ["rules.md"] => true,
        ["skills", name, "skill.md"] => {
            name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        }
        _ => false,
    }
}
