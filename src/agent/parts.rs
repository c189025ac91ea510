//! Gathers each kind of part from the agent, its parents and its dependencies. When two have the
//! same name, the one nearest to the agent wins.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::findings::Findings;
use super::inheritance::{ManifestFile, Mount};
use super::root::{PartFolder, dedup_by_name};
use super::skills::{self, Library, Skill, SkillFolder};
use super::sub_agents::{self, SubAgent};
use super::tool_files::{self, ToolFile};
use crate::source::Problem;
use crate::source::path::{YAML, has_extension, parent};

const STANDARD_FOLDERS: [&str; 6] =
    ["tools", "skills", "knowledge", "workflows", "agents", "examples"];

pub(super) struct PartSources<'a> {
    pub chain: &'a [ManifestFile],
    pub mounts: &'a [Mount],
}

impl PartSources<'_> {
    fn part_folders(&self, kind: &str) -> Vec<PartFolder> {
        let inherited = self.chain.iter().filter_map(|member| member.root.part_folder(kind));
        inherited.chain(self.mounts.iter().filter_map(|mount| mount.part_folder(kind))).collect()
    }

    pub fn gather<T>(
        &self,
        kind: &str,
        findings: &mut Findings,
        discover: fn(&PartFolder, &mut Findings) -> Vec<T>,
    ) -> Vec<T> {
        self.part_folders(kind).iter().flat_map(|folder| discover(folder, findings)).collect()
    }

    /// A manifest's `skills:` chooses among the skills beside that manifest.
    pub fn library(&self) -> Library {
        let mut part_folders = Vec::new();
        for ManifestFile { root, document, .. } in self.chain {
            let only: Vec<_> = document.known.skills.iter().filter_map(skills::selected).collect();
            for folder in skills::FOLDERS {
                // The agent's own `skills/` may appear when it learns its first skill.
                let not_yet_created = (root.is_own() && folder == "skills")
                    .then(|| PartFolder { root: root.clone(), folder: folder.into() });
                let found = root.part_folder(folder).or(not_yet_created);
                part_folders
                    .extend(found.map(|it| SkillFolder { part_folder: it, only: only.clone() }));
            }
        }
        let mounted = self.mounts.iter().filter_map(|mount| mount.part_folder("skills"));
        part_folders.extend(mounted.map(SkillFolder::unfiltered));
        Library(part_folders)
    }

    pub fn check_selection(&self, skills: &[Skill], findings: &mut Findings) {
        let own = &self.chain[0];
        let known: HashSet<_> = skills.iter().flat_map(Skill::names).collect();
        for name in own.manifest().skills.iter().filter_map(skills::selected) {
            if !known.contains(&name.to_ascii_lowercase())
                && !own.root.dir.join("skills").join(&name).join("SKILL.md").exists()
            {
                let problem =
                    own.problem(&name, format!("`skills` names \"{name}\", which does not exist"));
                let fix = format!("Create skills/{name}/SKILL.md, or take it off the list.");
                findings.error(problem, fix);
            }
        }
    }

    pub fn tools(&self, findings: &mut Findings) -> Vec<ToolFile> {
        let mut tools = Vec::new();
        for member in self.chain {
            let root = &member.root;
            let absent = || PartFolder { root: root.clone(), folder: "tools".into() };
            let part_folder = root.part_folder("tools").unwrap_or_else(absent);
            tools.extend(tool_files::discover(&part_folder, findings));
            tools.extend(listed_tools(member, &part_folder, findings));
        }
        for part_folder in self.mounts.iter().filter_map(|mount| mount.part_folder("tools")) {
            tools.extend(tool_files::discover(&part_folder, findings));
        }
        dedup_tools(tools, findings)
    }

    pub fn sub_agents(&self, findings: &mut Findings) -> Vec<SubAgent> {
        let is_one_agent = |part_folder: &PartFolder| {
            part_folder.folder.is_empty()
                && matches!(part_folder.root.find_yaml("agent"), Ok(Some(_)))
        };
        let mut agents = Vec::new();
        for part_folder in self.part_folders("agents") {
            match is_one_agent(&part_folder) {
                true => agents.extend(sub_agents::read(&part_folder.root, "", findings)),
                false => agents.extend(sub_agents::discover(&part_folder, findings)),
            }
        }
        dedup_by_name(&mut agents, |agent| &agent.name);
        for member in self.chain.iter().rev() {
            sub_agents::configure(&mut agents, member, findings);
        }
        dedup_by_name(&mut agents, |agent| &agent.name);
        agents
    }

    /// For each dependency, its mount path and its folder on disk.
    pub fn mount_paths(&self) -> Vec<(String, PathBuf)> {
        let place = |mount: &Mount| {
            let Mount { root, path } = mount;
            let inner =
                mount.part_folder(path).filter(|_| STANDARD_FOLDERS.contains(&path.as_str()));
            (path.clone(), inner.map_or(root.dir.clone(), |inner| root.dir.join(inner.folder)))
        };
        self.mounts.iter().map(place).collect()
    }
}

/// The tool files that a manifest's `tools:` names, except those in its own `tools/`.
fn listed_tools(member: &ManifestFile, own: &PartFolder, findings: &mut Findings) -> Vec<ToolFile> {
    let root = &member.root;
    let listed = member.manifest().tools.iter().flatten().filter_map(|item| item.path.clone());
    let mut tools = Vec::new();
    let mut seen = HashSet::new();
    for written in listed.filter(|written| has_extension(written, YAML)) {
        match root.locate(&["", "tools"], &written) {
            Ok(path) if parent(&path) == own.folder || !seen.insert(path.clone()) => {}
            Ok(path) => {
                let part_folder = PartFolder { root: root.clone(), folder: parent(&path).into() };
                tools.extend(tool_files::read(&part_folder, &path, findings));
            }
            Err(why) => findings.error(
                member.problem(&written, format!("the tool file \"{written}\" {why}")),
                "Correct the path, or take it off the list.",
            ),
        }
    }
    tools
}

/// Keeps the tool nearest to the agent. Within one folder, a later file replaces an earlier one.
fn dedup_tools(tools: Vec<ToolFile>, findings: &mut Findings) -> Vec<ToolFile> {
    let (mut kept, mut places) = (Vec::<ToolFile>::new(), HashMap::new());
    for tool in tools {
        let place = *places.entry(tool.name.clone()).or_insert(kept.len());
        let Some(earlier) = kept.get_mut(place) else {
            kept.push(tool);
            continue;
        };
        if earlier.origin == tool.origin && parent(&earlier.file) == parent(&tool.file) {
            let ToolFile { file, name, .. } = &tool;
            let cause = format!("{file} has the same name, \"{name}\", and replaces it");
            let problem = Problem::new(&earlier.file, cause);
            findings.warn(problem, "Rename one of the two tools.");
            *earlier = tool;
        }
    }
    kept
}

impl Mount {
    /// What this dependency adds to the agent's folder `kind`.
    fn part_folder(&self, kind: &str) -> Option<PartFolder> {
        let whole = || PartFolder { root: self.root.clone(), folder: String::new() };
        match self.path.split_once('/') {
            Some(("agents", _)) => (kind == "agents").then(whole),
            _ if self.path.split('/').next() == Some(kind) => {
                self.root.part_folder(kind).or_else(|| Some(whole()))
            }
            None if STANDARD_FOLDERS.contains(&self.path.as_str()) => None,
            _ => self.root.part_folder(kind).filter(|_| kind == "skills" || kind == "tools"),
        }
    }
}
