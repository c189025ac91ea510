//! Gathers each kind of part from the agent, its parents and its dependencies. The nearest of a
//! name shadows the rest.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::findings::{Findings, Severity};
use super::inheritance::{Generation, Mount};
use super::knowledge::{self, Document, Example};
use super::root::{PartFolder, YAML, shadow, stem};
use super::skills::{self, Library, Skill, SkillFolder};
use super::sub_agents::{self, SubAgent};
use super::tool_files::{self, ToolFile};
use super::workflows::{self, Workflow};
use crate::source::Problem;

const STANDARD_FOLDERS: [&str; 6] =
    ["tools", "skills", "knowledge", "workflows", "agents", "examples"];

pub(super) struct Family<'a> {
    pub generations: &'a [Generation],
    pub mounts: &'a [Mount],
}

impl Family<'_> {
    fn shelves(&self, kind: &str) -> Vec<PartFolder> {
        let inherited =
            self.generations.iter().filter_map(|generation| generation.root.shelf(kind));
        inherited.chain(self.mounts.iter().filter_map(|mount| mount.shelf(kind))).collect()
    }

    fn gather<T>(
        &self,
        kind: &str,
        findings: &mut Findings,
        discover: fn(&PartFolder, &mut Findings) -> Vec<T>,
    ) -> Vec<T> {
        self.shelves(kind).iter().flat_map(|shelf| discover(shelf, findings)).collect()
    }

    /// A manifest's `skills:` chooses among the skills beside that manifest.
    pub fn library(&self) -> Library {
        let mut shelves = Vec::new();
        for Generation { root, document, .. } in self.generations {
            let only: Vec<_> = document.known.skills.iter().filter_map(skills::selected).collect();
            for folder in skills::FOLDERS {
                // The agent's own `skills/` may appear when it learns its first skill.
                let to_come = (root.is_own() && folder == "skills")
                    .then(|| PartFolder { root: root.clone(), folder: folder.into() });
                shelves.extend(
                    root.shelf(folder)
                        .or(to_come)
                        .map(|shelf| SkillFolder { shelf, only: only.clone() }),
                );
            }
        }
        let mounted = self.mounts.iter().filter_map(|mount| mount.shelf("skills"));
        shelves.extend(mounted.map(|shelf| SkillFolder { shelf, only: Vec::new() }));
        Library(shelves)
    }

    pub fn check_selection(&self, skills: &[Skill], findings: &mut Findings) {
        let own = &self.generations[0];
        let known: HashSet<_> = skills.iter().flat_map(Skill::names).collect();
        for name in own.manifest().skills.iter().filter_map(skills::selected) {
            if !known.contains(&name.to_ascii_lowercase())
                && !own.root.dir.join("skills").join(&name).join("SKILL.md").exists()
            {
                let problem =
                    own.problem(&name, format!("`skills` names \"{name}\", which does not exist"));
                findings.add(
                    Severity::Error,
                    problem,
                    format!("Create skills/{name}/SKILL.md, or take it off the list."),
                );
            }
        }
    }

    pub fn tools(&self, findings: &mut Findings) -> Vec<ToolFile> {
        let mut tools = Vec::new();
        for generation in self.generations {
            let root = &generation.root;
            let shelf = root
                .shelf("tools")
                .unwrap_or(PartFolder { root: root.clone(), folder: "tools".into() });
            tools.extend(tool_files::discover(&shelf, findings));
            tools.extend(listed_tools(generation, &shelf, findings));
        }
        for shelf in self.mounts.iter().filter_map(|mount| mount.shelf("tools")) {
            tools.extend(tool_files::discover(&shelf, findings));
        }
        one_of_each_name(tools, findings)
    }

    pub fn knowledge(&self, findings: &mut Findings) -> Vec<Document> {
        let mut documents = self.gather("knowledge", findings, knowledge::documents);
        let mut paths = HashSet::new();
        documents.retain(|document| paths.insert(document.path.clone()));
        documents
    }

    pub fn examples(&self, findings: &mut Findings) -> Vec<Example> {
        let mut examples = self.gather("examples", findings, knowledge::examples);
        shadow(&mut examples, |example| &example.name);
        examples
    }

    pub fn workflows(&self, findings: &mut Findings) -> Vec<Workflow> {
        let mut workflows = self.gather("workflows", findings, workflows::discover);
        shadow(&mut workflows, |workflow| &workflow.name);
        workflows
    }

    pub fn sub_agents(&self, findings: &mut Findings) -> Vec<SubAgent> {
        let is_one_agent = |shelf: &PartFolder| {
            shelf.folder.is_empty() && matches!(shelf.root.find_yaml("agent"), Ok(Some(_)))
        };
        let mut agents = Vec::new();
        for shelf in self.shelves("agents") {
            match is_one_agent(&shelf) {
                true => agents.extend(sub_agents::read(&shelf.root, "", findings)),
                false => agents.extend(sub_agents::discover(&shelf, findings)),
            }
        }
        shadow(&mut agents, |agent| &agent.name);
        for Generation { root, file, document, .. } in self.generations.iter().rev() {
            sub_agents::configure(&mut agents, root, file, &document.known, findings);
        }
        shadow(&mut agents, |agent| &agent.name);
        agents
    }

    /// Where each dependency's files appear, and where they are.
    pub fn readable(&self) -> Vec<(String, PathBuf)> {
        let place = |mount: &Mount| {
            let inner = mount
                .shelf(&mount.path)
                .filter(|_| STANDARD_FOLDERS.contains(&mount.path.as_str()));
            (
                mount.path.clone(),
                inner.map_or(mount.root.dir.clone(), |shelf| shelf.root.dir.join(shelf.folder)),
            )
        };
        self.mounts.iter().map(place).collect()
    }
}

/// The tool files that a manifest's `tools:` names, but for those on its own shelf.
fn listed_tools(
    generation: &Generation,
    own: &PartFolder,
    findings: &mut Findings,
) -> Vec<ToolFile> {
    let root = &generation.root;
    let listed = generation.manifest().tools.iter().flatten().filter_map(|item| item.path.clone());
    let mut tools = Vec::new();
    let mut met = HashSet::new();
    for written in listed.filter(|written| stem(written, YAML).is_some()) {
        match root.locate(&["", "tools"], &written) {
            Ok(path) if folder_of(&path) == own.folder || !met.insert(path.clone()) => {}
            Ok(path) => {
                let shelf = PartFolder { root: root.clone(), folder: folder_of(&path).into() };
                tools.extend(tool_files::read(&shelf, &path, findings));
            }
            Err(why) => findings.add(
                Severity::Error,
                generation.problem(&written, format!("the tool file \"{written}\" {why}")),
                "Correct the path, or take it off the list.",
            ),
        }
    }
    tools
}

/// The nearest stays, except that in one folder the later file replaces the earlier.
fn one_of_each_name(tools: Vec<ToolFile>, findings: &mut Findings) -> Vec<ToolFile> {
    let (mut kept, mut places) = (Vec::<ToolFile>::new(), HashMap::new());
    for tool in tools {
        let place = *places.entry(tool.name.clone()).or_insert(kept.len());
        let Some(earlier) = kept.get_mut(place) else {
            kept.push(tool);
            continue;
        };
        if earlier.origin == tool.origin && folder_of(&earlier.file) == folder_of(&tool.file) {
            let ToolFile { file, name, .. } = &tool;
            let cause = format!("{file} has the same name, \"{name}\", and replaces it");
            let problem = Problem::new(&earlier.file, cause);
            findings.add(Severity::Warning, problem, "Rename one of the two tools.");
            *earlier = tool;
        }
    }
    kept
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Mount {
    /// What this dependency adds to the agent's folder `kind`.
    fn shelf(&self, kind: &str) -> Option<PartFolder> {
        let whole = || PartFolder { root: self.root.clone(), folder: String::new() };
        match self.path.split_once('/') {
            None if self.path == kind => self.root.shelf(kind).or_else(|| Some(whole())),
            None if STANDARD_FOLDERS.contains(&self.path.as_str()) => None,
            Some(("agents", _)) => (kind == "agents").then(whole),
            Some((folder, _)) if folder == kind => self.root.shelf(kind).or_else(|| Some(whole())),
            _ => self.root.shelf(kind).filter(|_| kind == "skills" || kind == "tools"),
        }
    }
}
