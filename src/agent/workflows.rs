//! Lists the files of `workflows/`. The code that runs them is in `src/workflow/`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::findings::Findings;
use super::root::PartFolder;
use crate::files::text;
use crate::files::yaml::{Loose, frontmatter::Markdown};
use crate::source::path::{YAML, stem};

/// Serialises as the SDK's `WorkflowMetadata`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workflow {
    pub name: String,
    pub description: String,
    pub file_path: String,
    pub format: &'static str,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<FlowStep>,
    /// The whole of a YAML file.
    #[serde(skip)]
    pub definition: Value,
    #[serde(skip)]
    pub origin: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default, expecting = "a step with `skill:` and `prompt:`")]
pub struct FlowStep {
    skill: String,
    prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<String>,
}

pub(super) fn discover(part_folder: &PartFolder, findings: &mut Findings) -> Vec<Workflow> {
    let files = part_folder.names(findings);
    files.iter().filter_map(|file| read(part_folder, file, findings)).collect()
}

fn read(part_folder: &PartFolder, file: &str, findings: &mut Findings) -> Option<Workflow> {
    let (root, path) = (&part_folder.root, part_folder.join(file));
    let listed = |fields: &Value, name: String, fallback: Option<String>| Workflow {
        name,
        description: text::one_line(
            &fields.field(&["description"]).text().or(fallback).unwrap_or_default(),
        ),
        file_path: root.show(&path),
        format: "markdown",
        kind: None,
        steps: Vec::new(),
        definition: Value::Null,
        origin: root.origin.clone(),
    };
    if let Some(stem) = stem(file, &["md"]).filter(|stem| !stem.eq_ignore_ascii_case("readme")) {
        let (_, text) = root.text(&path, findings)?;
        let markdown = Markdown::split(&text);
        let fields = findings.or_skip(root.fields(&path, &markdown))?;
        let name = fields.field(&["name"]).text().unwrap_or_else(|| stem.to_owned());
        let title = markdown.first_heading().or_else(|| markdown.first_prose());
        return Some(listed(&fields, name, title));
    }

    stem(file, YAML)?;
    let definition = findings.or_skip(root.yaml(&path))?;
    let Some(name) = definition.field(&["name"]).text() else {
        let problem = root.problem(&path, "", "there is no `name`, so the workflow is not listed");
        findings.error(problem, "Add `name:`.");
        return None;
    };
    let step = |(_, step): (_, &Value)| FlowStep {
        skill: step.field(&["skill"]).text().unwrap_or_default(),
        prompt: step.field(&["prompt", "action", "description"]).as_str().unwrap_or("").into(),
        channel: step.field(&["channel"]).text(),
    };
    let steps: Vec<_> = definition.field(&["steps"]).named().into_iter().map(step).collect();
    let kind = Some(if steps.is_empty() { "basic" } else { "flow" });
    let listed = listed(&definition, name, None);
    Some(Workflow { format: "yaml", kind, steps, definition, ..listed })
}
