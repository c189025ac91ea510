//! The system prompt. It holds no clock or counter, so that providers can cache it.

use std::path::Path;

use super::{Agent, Compliance, ProjectNote, Skill};
use crate::env::Env;
use crate::files::yaml::Loose;

/// With more, the prompt lists none, and the model searches them.
pub const MAX_LISTED_SKILLS: usize = 100;
const CLOUD_VARIABLES: [&str; 3] = ["KUBERNETES_SERVICE_HOST", "RENDER", "FLY_APP_NAME"];

/// What the prompt says beyond the agent's own definition.
pub struct PromptContext<'a> {
    pub dir: &'a Path,
    /// The folder of the agent's files, if the workspace is not the agent's own.
    pub agent_dir: Option<&'a Path>,
    pub env: &'a Env,
    /// The names of the available tools. The prompt mentions no others.
    pub tools: &'a [&'a str],
    pub memory: Option<MemoryView>,
    pub skills: &'a [Skill],
    /// False for a file that a sandbox hides. A tool may have linked to one, or listed one.
    pub may_show: &'a dyn Fn(&str) -> bool,
}

impl PromptContext<'_> {
    fn offers(&self, tool: &str) -> bool {
        self.tools.contains(&tool)
    }
}

pub struct MemoryView {
    pub path: String,
    /// Empty when nothing is remembered yet.
    pub text: String,
    pub other_layers: Vec<String>,
    /// The text of the layer that belongs to this workspace.
    pub project: Option<String>,
    /// For one user of many, what the agent itself remembers.
    pub shared: String,
}

impl Agent {
    pub fn system_prompt(&self, context: &PromptContext) -> String {
        let manifest = &self.manifest;
        let head = format!("# {} v{}\n{}", manifest.name, manifest.version, manifest.description);
        let mut sections = vec![head];
        sections.extend(self.documents.iter().cloned());
        let notes = self.project_notes.iter().filter(|note| (context.may_show)(&note.file));
        sections.extend(notes.map(ProjectNote::section));
        let shared = context.memory.iter().map(|it| it.shared.clone()).filter(|it| !it.is_empty());
        sections.push(titled(
            "# Shared memory\n\nThis holds for all your users, and you cannot change it:",
            shared,
        ));
        let memory = context.memory.as_ref().filter(|memory| (context.may_show)(&memory.path));
        sections.extend(memory.map(|memory| memory_section(memory, context)));
        let project = context.memory.as_ref().and_then(|memory| memory.project.as_ref());
        sections.extend(project.map(|project| project_memory_section(project, context)));
        let examples = self.examples.iter().map(|it| format!("## {}\n\n{}\n", it.name, it.content));
        sections.extend([
            self.knowledge_section(context),
            Self::skills_section(context),
            self.workflows_section(context),
            self.sub_agents_section(context),
            titled("# Examples", examples),
        ]);
        for plugin in self.plugins.iter().filter(|plugin| !plugin.prompt.is_empty()) {
            let name = plugin.manifest.field(&["name"]).text().unwrap_or_default();
            sections.push(format!("# Plugin: {name}\n\n{}", plugin.prompt));
        }
        sections.extend([self.compliance_section(), self.workspace_section(context)]);
        // The results of `task_tracker` say what comes next, so the prompt need not.
        if context.offers("task_tracker") {
            sections.push(include_str!("prompts/learning.md").into());
        }
        let filled: Vec<_> =
            sections.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        filled.join("\n\n")
    }

    fn knowledge_section(&self, context: &PromptContext) -> String {
        let visible = self.knowledge.iter().filter(|document| (context.may_show)(&document.shown));
        let inlined = visible.filter_map(|document| {
            Some(format!("## {}\n\n{}\n", document.shown, document.content.as_ref()?))
        });
        let listed =
            self.knowledge.iter().filter(|it| it.content.is_none() && context.offers("read"));
        let listed = listed.map(|it| {
            let notes = [&[format!("{} priority", it.priority)], &it.tags[..]].concat().join(", ");
            item(&it.shown, &notes, it.description.as_deref().unwrap_or(""))
        });
        let listed = titled("Fetch these with `read` when they bear on the task:", listed);
        titled("# Knowledge", inlined.chain(Some(listed).filter(|text| !text.is_empty())))
    }

    fn skills_section(context: &PromptContext) -> String {
        let title = include_str!("prompts/skills.md").trim_end();
        let skills = context.skills.iter().filter(|skill| !skill.is_user_only);
        match skills.clone().count() {
            _ if !context.offers("read") => String::new(),
            count if count <= MAX_LISTED_SKILLS => {
                let visible = skills.filter(|skill| (context.may_show)(&skill.shown));
                titled(title, visible.map(Skill::listing))
            }
            count if context.offers("skill_search") => {
                format!("{title} You have {count} skills: find them with `skill_search`.")
            }
            _ => String::new(),
        }
    }

    fn workflows_section(&self, context: &PromptContext) -> String {
        let listed = self.workflows.iter().filter(|_| context.offers("read")).map(|workflow| {
            let kind = if workflow.steps.is_empty() { "" } else { ", a flow of steps" };
            item(&workflow.name, &format!("{}{kind}", workflow.file_path), &workflow.description)
        });
        titled(
            "# Workflows\n\nTo follow one, `read` its file. The user starts a flow by writing @ and its name.",
            listed,
        )
    }

    fn sub_agents_section(&self, context: &PromptContext) -> String {
        let listed = self.sub_agents.iter().map(|agent| {
            let delegation = &agent.settings.delegation;
            let mut line =
                item(&agent.name, &format!("{} {}", agent.kind, agent.path), &agent.description);
            if !delegation.triggers.is_empty() {
                line += &format!(" (for: {})", delegation.triggers.join(", "));
            }
            if delegation.is("explicit") {
                line += " (only when the user names it)";
            }
            line
        });
        let how = match &self.delegation {
            _ if !context.offers("delegate") => return String::new(),
            mode if mode.is("explicit") => {
                "Use `delegate` only for a sub-agent that the user names."
            }
            mode if mode.is("router") => {
                "Hand a task over with `delegate`; a router chooses who gets it."
            }
            _ => "Hand a task to one with `delegate` when it suits the task better than you.",
        };
        titled(&format!("# Sub-agents\n\n{how} It sees only the task that you give it."), listed)
    }

    fn compliance_section(&self) -> String {
        let Compliance { frameworks, checks, .. } = &self.compliance;
        let frameworks = (!frameworks.is_empty())
            .then(|| format!("You work under these frameworks: {}.", frameworks.join(", ")));
        let checks = checks.iter().map(|check| format!("- Check: {check}"));
        titled("# Compliance", frameworks.into_iter().chain(checks))
    }

    fn workspace_section(&self, context: &PromptContext) -> String {
        let dir = context.dir.to_string_lossy();
        let mut text = include_str!("prompts/workspace.md").trim_end().replace("{dir}", &dir);
        if let Some(agent_dir) = context.agent_dir {
            let own = include_str!("prompts/own-files.md").trim_end();
            text += &format!(" {}", own.replace("{dir}", &agent_dir.to_string_lossy()));
        } else if self.has_manifest {
            text += " Put new artefacts in `workspace/` unless the user names a place; changes to the project's own files go where those files are.";
        }
        if context.offers("cli") {
            text += &format!(" {}", include_str!("prompts/working.md").trim_end());
        }
        for (path, _) in
            self.mounts.iter().filter(|(path, _)| path.contains('/') && context.offers("read"))
        {
            text += &format!(" A dependency's files can be fetched with `read` under `{path}/`.");
        }
        let env = context.env;
        if env.get("GITAGENT_CLOUD").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || CLOUD_VARIABLES.iter().any(|name| env.get(name).is_some())
        {
            text += " This machine has no desktop, so launch nothing: write the file and give its path.";
        }
        text
    }
}

fn memory_section(memory: &MemoryView, context: &PromptContext) -> String {
    let remembered = format!("You remember:\n\n{}", memory.text);
    if !context.offers("memory") {
        return if memory.text.is_empty() { String::new() } else { remembered };
    }
    let mut text = include_str!("prompts/memory.md").trim_end().replace("{path}", &memory.path);
    if !memory.other_layers.is_empty() {
        text += &format!(" Other layers, by `layer`: {}.", memory.other_layers.join(", "));
    }
    match memory.text.is_empty() {
        true => text + " You have no memories yet.",
        false => text + "\n\n" + &remembered,
    }
}

fn project_memory_section(project: &str, context: &PromptContext) -> String {
    let mut parts = Vec::new();
    if context.offers("memory") && (context.agent_dir.is_some() || !project.is_empty()) {
        parts.push(include_str!("prompts/project-memory.md").trim_end().to_owned());
    }
    if !project.is_empty() {
        parts.push(format!("Of this project you remember:\n\n{project}"));
    }
    parts.join("\n\n")
}

impl ProjectNote {
    pub fn section(&self) -> String {
        format!("# Project notes ({})\n\n{}", self.file, self.text)
    }
}

impl Skill {
    pub fn listing(&self) -> String {
        let confidence = self.confidence.map(|confidence| format!(", confidence {confidence}"));
        item(&self.name, &(self.shown.clone() + &confidence.unwrap_or_default()), &self.description)
    }
}

fn item(name: &str, notes: &str, description: &str) -> String {
    format!("- {name} ({notes}){}{description}", if description.is_empty() { "" } else { ": " })
}

/// Empty if there are no lines.
fn titled(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { String::new() } else { format!("{title}\n\n{}", lines.join("\n")) }
}
