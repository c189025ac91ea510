//! What a separate workspace adds to an agent: its instructions and its skills.

use std::path::Path;

use super::Agent;
use super::root::Root;
use super::skills::{self, SkillFolder};
use crate::files;
use crate::git::config::repository_top;

/// In each folder, the first of these that exists counts.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

impl Agent {
    /// Reads each folder from the top of the workspace's repository down to the workspace, apart
    /// from the agent's own.
    pub fn join_workspace(&mut self, workspace: &Path, agent_dir: &Path) {
        let top = repository_top(workspace).unwrap_or(workspace);
        let folders = workspace.ancestors().take_while(|folder| folder.starts_with(top));
        for folder in folders.filter(|folder| !files::is_same_folder(folder, agent_dir)) {
            let root = Root::other(folder.to_owned(), workspace, "workspace".into());
            // A project may be untrusted, and its symbolic links could lead to the user's private files.
            let is_inside = |path: &str| {
                let real = files::real_path(&folder.join(path));
                files::is_within(&real, top) && !crate::env::is_dotenv(&real)
            };
            let mut found = INSTRUCTIONS.iter().filter_map(|name| root.find(name).ok()?);
            if let Some(path) = found.next().filter(|path| is_inside(path))
                && let Some(text) = root.prompt_text(&path, &mut self.findings)
            {
                self.project_notes.insert(0, (root.show(&path), text));
            }
            let part_folders = skills::FOLDERS.iter().filter_map(|name| root.part_folder(name));
            let part_folders = part_folders.filter(|part_folder| is_inside(&part_folder.folder));
            self.library.0.extend(part_folders.map(SkillFolder::unfiltered));
        }
        let mut findings = super::Findings::default();
        self.skills = self.library.discover(&mut findings);
        self.findings.add_new(findings);
    }
}
