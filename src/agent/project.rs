//! What a project and the user's home folder add to an agent: instructions, skills, and the
//! sub-agents and commands that were written for Claude Code.

use std::path::Path;
use std::sync::Arc;

use super::commands::{self, ProjectCommand};
use super::root::{PartFolder, Root, dedup_by_name};
use super::skills::{self, SkillFolder};
use super::{Agent, Findings, SubAgent, sub_agents};
use crate::env::{Env, is_dotenv};
use crate::files;
use crate::folders::Folders;
use crate::git::config::repository_top;
use crate::source::path::has_extension;
use crate::workspace::is_package_folder;

/// In each folder, the first of these that exists counts.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
pub const CLAUDE_FOLDER: &str = ".claude";

/// A file of instructions.
#[derive(Debug, Clone)]
pub struct ProjectNote {
    /// From the workspace, if it is inside.
    pub file: String,
    pub text: String,
}

/// The parts of a project that join the agent once the project is trusted.
#[derive(Debug, Default)]
pub struct ProjectParts {
    pub sub_agents: Vec<SubAgent>,
    pub commands: Vec<ProjectCommand>,
}

/// One folder of a project.
struct ProjectFolder<'a> {
    root: Arc<Root>,
    top: &'a Path,
}

impl Agent {
    /// Reads each folder from the workspace up to the top of its repository.
    pub fn join_project(&mut self, Folders { home, workspace, .. }: &Folders, env: &Env) {
        let top = repository_top(workspace).unwrap_or(workspace);
        let earlier_folders = self.library.0.len();
        for dir in workspace.ancestors().take_while(|dir| dir.starts_with(top)) {
            let is_agent = files::is_same_folder(dir, &home.dir);
            if is_agent && home.version.is_some() {
                continue;
            }
            let folder = ProjectFolder::new(dir, workspace, top);
            // The agent's own `AGENTS.md` is among its documents already.
            let path = folder.instructions().filter(|(name, _)| !is_agent || *name != "AGENTS.md");
            let note = path.and_then(|(_, path)| folder.note(&path, &mut self.findings));
            self.project_notes.splice(..0, note);
            if !is_agent && *workspace != home.dir {
                let skills = skills::FOLDERS.iter().filter_map(|name| folder.part_folder(name));
                self.library.0.extend(skills.map(SkillFolder::unfiltered));
            }
            folder.add_claude_parts(&mut self.project_parts, &mut self.findings);
        }
        let ProjectParts { sub_agents, commands } = &mut self.project_parts;
        sub_agents.retain(|it| !self.sub_agents.iter().any(|own| own.is_called(&it.name)));
        dedup_by_name(sub_agents, |it| &it.name);
        dedup_by_name(commands, |it| &it.name);

        if home.version.is_none() && home.copy.is_none() && home.user.is_none() {
            let user = Root::other(env.home().join(".agents"), workspace, "user".into());
            self.library.0.extend(user.part_folder("skills").map(SkillFolder::unfiltered));
        }
        if self.library.0.len() > earlier_folders {
            let mut findings = Findings::default();
            self.skills = self.library.discover(&mut findings);
            self.findings.add_new(findings);
        }
    }

    pub fn trust_project(&mut self) {
        let ProjectParts { sub_agents, commands } = std::mem::take(&mut self.project_parts);
        self.sub_agents.extend(sub_agents);
        self.commands = commands;
    }
}

impl ProjectParts {
    /// For the question on trust.
    pub fn names(&self) -> Vec<String> {
        let sub_agents = self.sub_agents.iter().map(|it| format!("sub-agent {}", it.name));
        sub_agents.chain(self.commands.iter().map(|it| format!("command /{}", it.name))).collect()
    }
}

/// The instructions of `dir`, a folder below the workspace. A package's are not the user's.
pub fn subfolder_note(workspace: &Path, dir: &Path) -> Option<ProjectNote> {
    if dir.iter().any(is_package_folder) {
        return None;
    }
    let folder = ProjectFolder::new(&workspace.join(dir), workspace, workspace);
    folder.note(&folder.instructions()?.1, &mut Findings::default())
}

impl<'a> ProjectFolder<'a> {
    fn new(dir: &Path, workspace: &Path, top: &'a Path) -> Self {
        Self { root: Root::other(dir.to_owned(), workspace, "workspace".into()), top }
    }

    /// A project may be untrusted, and its symbolic links could lead to the user's private files.
    fn holds(&self, path: &str) -> bool {
        let real = files::real_path(&self.root.dir.join(path));
        files::is_within(&real, self.top) && !is_dotenv(&real)
    }

    /// The documented name of its instructions, and their path.
    fn instructions(&self) -> Option<(&'static str, String)> {
        INSTRUCTIONS.into_iter().find_map(|name| Some((name, self.root.find(name).ok()??)))
    }

    fn note(&self, path: &str, findings: &mut Findings) -> Option<ProjectNote> {
        let text = self.holds(path).then(|| self.root.prompt_text(path, findings))??;
        (!text.is_empty()).then(|| ProjectNote { file: self.root.show(path), text })
    }

    fn part_folder(&self, name: &str) -> Option<PartFolder> {
        self.root.part_folder(name).filter(|it| self.holds(&it.folder))
    }

    fn add_claude_parts(&self, parts: &mut ProjectParts, findings: &mut Findings) {
        for path in self.markdown_files("agents", findings) {
            let found = sub_agents::read(&self.root, &path, findings);
            parts.sub_agents.extend(found.map(with_known_model));
        }
        for path in self.markdown_files("commands", findings) {
            parts.commands.extend(commands::read(&self.root, &path, findings));
        }
    }

    /// Those in that folder of `.claude`, and then those in its subfolders.
    fn markdown_files(&self, kind: &str, findings: &mut Findings) -> Vec<String> {
        let mut list = |folder: &PartFolder| -> (Vec<_>, Vec<_>) {
            let paths = folder.names(findings).into_iter().map(|name| folder.join(&name));
            paths.filter(|it| self.holds(it)).partition(|it| self.root.source.is_folder(it))
        };
        let top = self.part_folder(&format!("{CLAUDE_FOLDER}/{kind}"));
        let (folders, mut paths) = top.map(|top| list(&top)).unwrap_or_default();
        for folder in folders {
            paths.extend(list(&PartFolder { root: self.root.clone(), folder }).1);
        }
        paths.retain(|path| has_extension(path, &["md"]));
        paths
    }
}

/// Claude Code's short names, such as `sonnet`, name no provider, so the parent's model is used.
/// A project never chooses the address that prompts and keys are sent to.
fn with_known_model(mut sub_agent: SubAgent) -> SubAgent {
    let preferred = std::mem::take(&mut sub_agent.settings.model).preferred;
    sub_agent.settings.model.preferred =
        preferred.filter(|model| model.contains(':') && !model.contains("://"));
    sub_agent
}
