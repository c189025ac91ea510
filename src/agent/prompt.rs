//! The system prompt. It is built once for a session and holds no clock or counter, so that
//! providers can cache it.

use std::path::Path;

use super::Agent;
use crate::env::Env;

const CLOUD_VARIABLES: [&str; 3] = ["KUBERNETES_SERVICE_HOST", "RENDER", "FLY_APP_NAME"];

/// What the prompt says beyond the agent's own definition.
pub struct Surroundings<'a> {
    pub dir: &'a Path,
    pub env: &'a Env,
    /// The names of the tools on offer: the prompt speaks of no other.
    pub tools: &'a [&'a str],
    pub memory: Option<MemoryView<'a>>,
}

pub struct MemoryView<'a> {
    pub path: &'a str,
    /// Empty when nothing is remembered yet.
    pub text: String,
    pub other_layers: Vec<&'a str>,
}

impl Agent {
    pub fn system_prompt(&self, around: &Surroundings) -> String {
        let manifest = &self.manifest;
        let head = format!("# {} v{}\n{}", manifest.name, manifest.version, manifest.description);
        let mut sections = vec![head];
        sections.extend(self.documents.iter().cloned());
        sections.extend(around.memory.as_ref().map(|memory| memory_section(memory, around)));
        sections.push(self.workspace_section(around));
        let filled: Vec<_> =
            sections.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        filled.join("\n\n")
    }

    fn workspace_section(&self, around: &Surroundings) -> String {
        let dir = around.dir.to_string_lossy();
        let mut text = include_str!("prompts/workspace.md").trim_end().replace("{dir}", &dir);
        if self.has_manifest {
            text += " Put new artefacts in `workspace/` unless the user names a place; changes to the project's own files go where those files are.";
        }
        let env = around.env;
        if env.get("GITAGENT_CLOUD").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || CLOUD_VARIABLES.iter().any(|name| env.get(name).is_some())
        {
            text += " This machine has no desktop, so launch nothing: write the file and give its path.";
        }
        text
    }
}

fn memory_section(memory: &MemoryView, around: &Surroundings) -> String {
    let remembered = format!("You remember:\n\n{}", memory.text);
    if !around.tools.contains(&"memory") {
        return if memory.text.is_empty() { String::new() } else { remembered };
    }
    let mut text = include_str!("prompts/memory.md").trim_end().replace("{path}", memory.path);
    if !memory.other_layers.is_empty() {
        text += &format!(" Other layers, by `layer`: {}.", memory.other_layers.join(", "));
    }
    if memory.text.is_empty() {
        text + " You have no memories yet, so get to know the user as you work."
    } else {
        text + "\n\n" + &remembered
    }
}
