//! What the agent is given to read: `knowledge/index.yaml` and `examples/`.

use serde::Serialize;
use serde_json::Value;

use super::findings::Findings;
use super::root::PartFolder;
use crate::files::text;
use crate::files::yaml::Loose;
use crate::source::Problem;
use crate::source::path::stem;

#[derive(Debug, Clone, Serialize)]
pub struct Document {
    /// As written in the index.
    pub path: String,
    pub tags: Vec<String>,
    pub priority: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The text of an `always_load` document.
    #[serde(skip)]
    pub content: Option<String>,
    /// The path that the model is told to read.
    #[serde(skip)]
    pub shown: String,
    #[serde(skip)]
    pub origin: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Example {
    pub name: String,
    pub content: String,
}

/// In the index's order.
pub(super) fn documents(part_folder: &PartFolder, findings: &mut Findings) -> Vec<Document> {
    let root = &part_folder.root;
    let Some(found) = findings.or_skip(root.yaml_at(&part_folder.join("index"))) else {
        return Vec::new();
    };
    let Some((index_path, index)) = found else {
        if !part_folder.names(findings).is_empty() {
            let cause = "is missing, so the model is told of none of these files";
            let problem = Problem::new(&root.show(&part_folder.join("index.yaml")), cause);
            findings.advise(problem, "Create it, with `entries:` and a `- path: …` for each file.");
        }
        return Vec::new();
    };
    let listed = index.field(&["entries", "documents", "files", "sources"]);
    let entries = if index.is_array() { &index } else { listed };
    let read = |entry: &Value| {
        let mut skip = |needle: &str, cause: String| {
            let fix = "Give the path of a file, from the knowledge folder.";
            findings.error(root.problem(&index_path, needle, cause), fix);
        };
        let Some(path) = entry.field(&["path", "file"]).text().or(entry.text()) else {
            skip("", "an entry has no `path`".into());
            return None;
        };
        let found = root.locate(&[&part_folder.folder, ""], &path);
        let found = found.map_err(|why| skip(&path, format!("\"{path}\" {why}"))).ok()?;
        let is_inlined =
            entry.field(&["always_load"]).flag() == Some(true) && !root.source.is_folder(&found);
        let written = entry.field(&["priority"]);
        let priority = priority(written).unwrap_or_else(|| {
            let cause =
                format!("the priority {written} of \"{path}\" is not known, so it is medium");
            let problem = root.problem(&index_path, &path, cause);
            findings.warn(problem, "Write high, medium or low.");
            "medium"
        });
        Some(Document {
            path,
            tags: entry.field(&["tags"]).texts(),
            priority,
            description: entry.field(&["description"]).text().map(|text| text::one_line(&text)),
            content: if is_inlined { Some(root.prompt_text(&found, findings)?) } else { None },
            shown: root.show(&found),
            origin: root.origin.clone(),
        })
    };
    entries.items().iter().filter(|entry| !entry.is_null()).filter_map(read).collect()
}

/// `None` for a value that is not a priority.
fn priority(written: &Value) -> Option<&'static str> {
    match written.word().as_deref() {
        None if written.is_null() || written.is_string() => Some("medium"),
        Some("high" | "critical" | "0" | "1") => Some("high"),
        Some("medium" | "normal") => Some("medium"),
        Some("low") => Some("low"),
        _ => written.number().map(|rank| if rank > 2.0 { "low" } else { "medium" }),
    }
}

pub(super) fn examples(part_folder: &PartFolder, findings: &mut Findings) -> Vec<Example> {
    let names = part_folder.names(findings);
    let read = |file: &String| {
        let name = stem(file, &["md"])?.to_owned();
        let content = part_folder.root.prompt_text(&part_folder.join(file), findings)?;
        Some(Example { name, content })
    };
    names.iter().filter_map(read).collect()
}
