//! Loads an agent's definition into immutable values, and builds the system prompt from them.
//! Loading writes nothing, fetches nothing and runs nothing. It records each problem and continues.

mod commands;
mod compliance;
mod config;
mod findings;
mod hook_code;
mod hook_files;
mod hook_scope;
mod inheritance;
mod knowledge;
mod limits;
mod load_context;
mod manifest;
mod parts;
mod plugins;
mod project;
mod prompt;
mod root;
mod script;
mod skills;
mod sub_agents;
mod tool_files;
mod tool_names;
mod unknown_keys;
mod workflows;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use commands::ProjectCommand;
pub use compliance::Compliance;
pub use config::Config;
pub use findings::{Finding, Findings, Severity};
pub use hook_code::CodeFile;
pub use hook_files::HookEntry;
pub use inheritance::Remote;
pub use knowledge::{Document, Example};
pub use limits::looks_like_a_limit;
pub use load_context::LoadContext;
pub use manifest::{Delegation, Manifest, json_schema};
pub use plugins::{Plugin, read_manifest as read_plugin_manifest};
pub use project::{CLAUDE_FOLDER, ProjectNote, ProjectParts, subfolder_note};
pub use prompt::{MAX_LISTED_SKILLS, MemoryView, PromptContext};
pub use root::Root;
pub use script::Launch;
pub use skills::{Library, Skill, is_kebab};
pub use sub_agents::{Definition, SubAgent};
pub use tool_files::{Runner, ToolFile};
pub use tool_names::ToolNames;
pub use workflows::{FlowStep, Workflow};

use crate::files::yaml;
use crate::folders::AgentHome;
use crate::source::{Problem, Source};
use inheritance::{ManifestFile, Resolver};
use parts::PartSources;
use root::dedup_by_name;
use skills::SkillFolder;

/// The `SOUL.md` of a new agent.
pub const STOCK_SOUL: &str = include_str!("prompts/soul.md");
/// The subject of the commit that makes a new agent.
pub const SCAFFOLD_SUBJECT: &str = "Scaffold gitagent agent";

#[derive(Debug, Default)]
pub struct Agent {
    pub manifest: Manifest,
    /// All of `agent.yaml` after inheritance, as `manifest()` returns it.
    pub manifest_json: Value,
    /// False for the default agent, which stands in where a folder has no `agent.yaml`.
    pub has_manifest: bool,
    pub config: Config,
    pub compliance: Compliance,
    documents: Vec<String>,
    /// The project's instructions, from the top of its repository down to the workspace.
    pub project_notes: Vec<ProjectNote>,
    pub project_parts: ProjectParts,
    /// Those of the project, once it is trusted.
    pub commands: Vec<ProjectCommand>,
    /// Whether it has a `SOUL.md`, its own or inherited.
    pub has_soul: bool,
    /// The skills at the time of loading. `library` reads them again from disk.
    pub skills: Vec<Skill>,
    pub library: Library,
    pub tools: Vec<ToolFile>,
    /// The agent's own, then each parent's.
    pub hooks: Vec<HookEntry>,
    pub knowledge: Vec<Document>,
    pub examples: Vec<Example>,
    pub workflows: Vec<Workflow>,
    pub sub_agents: Vec<SubAgent>,
    pub delegation: Delegation,
    pub plugins: Vec<Plugin>,
    /// For each dependency, its mount path and its folder on disk.
    pub mounts: Vec<(String, PathBuf)>,
    /// The folders of its parents and dependencies.
    pub inherited: Vec<PathBuf>,
    /// Its git sources. An uncached one adds nothing until it is fetched and the agent is reloaded.
    pub remotes: Vec<Remote>,
    pub findings: Findings,
}

impl Agent {
    /// How deep sub-agents of sub-agents may go.
    pub const MAX_DEPTH: usize = 3;

    /// What its users may read of it. The folder of an agent may also be that of the server.
    pub fn shared_paths(&self, home: &AgentHome, workspace: &Path) -> Vec<PathBuf> {
        const SHARED: [&str; 6] =
            ["agents", "examples", "knowledge", "memory", "skills", "workflows"];
        let folders = [home.files_dir(), &home.learning].into_iter();
        let folders = folders.chain(self.inherited.iter().map(PathBuf::as_path));
        let mut paths: Vec<_> = folders.flat_map(|dir| SHARED.map(|name| dir.join(name))).collect();
        paths.push(home.state.join("replaced"));
        paths.extend(self.skills.iter().map(|skill| skill.directory.clone()));
        paths.extend(self.knowledge.iter().map(|document| workspace.join(&document.shown)));
        paths.extend(self.mounts.iter().map(|(_, folder)| folder.clone()));
        // What is in the workspace is the user's, and may be a link to anywhere.
        paths.retain(|path| !path.starts_with(workspace));
        paths
    }

    /// Fails only if `agent.yaml` cannot be read. Other faults are in `findings`, fatal ones too.
    pub fn load(source: Source, context: LoadContext) -> Result<Self, Problem> {
        let root = Root::own(source, context.dir, context.workspace);
        let file = root.find_yaml("agent")?;
        let document = file.as_deref().map(|file| Manifest::read(&root, file)).transpose()?;
        let mut document = document.unwrap_or_default();
        let mut agent =
            Self { has_manifest: file.is_some() || context.is_sub_agent(), ..Self::default() };
        let file = file.unwrap_or_else(|| "agent.yaml".into());
        let clone = context.home.origin.as_ref().map(|_| context.home.files_dir().to_owned());
        let own = ManifestFile { root: root.clone(), file, document: document.clone(), clone };
        let findings = &mut agent.findings;
        let config = Config::load(&root.source, context.environment);
        agent.config = findings.or_note(Severity::Fatal, config).unwrap_or_default();
        let mut resolver = Resolver { context, remotes: Vec::new(), findings };
        let chain = resolver.extends_chain(own);
        if chain.len() > 1 {
            document = Manifest::merge(chain.iter().rev().map(|it| &it.document))
                .map_err(|error| Problem::in_yaml(&chain[0].file, error))?;
        }
        let mounts = resolver.mounts(&chain);
        agent.plugins = plugins::discover(&mut resolver, &chain, &document.known);
        agent.remotes = resolver.remotes;
        let parents = chain[1..].iter().map(|parent| &parent.root);
        let roots = parents.chain(mounts.iter().map(|mount| &mount.root));
        agent.inherited = roots.map(|root| root.dir.clone()).collect();

        let folder = if context.is_sub_agent() { context.dir } else { &context.home.dir };
        let name = folder.file_name().map_or("agent".into(), |name| name.to_string_lossy());
        (agent.manifest, agent.manifest_json) = Manifest::complete(document, &name);
        root.with_cached_listing(|| {
            agent.gather(&PartSources { chain: &chain, mounts: &mounts }, context)
        });
        Ok(agent)
    }

    fn gather(&mut self, sources: &PartSources, context: LoadContext) {
        let findings = &mut self.findings;
        let own = &sources.chain[0];
        for name in ["SOUL.md", "RULES.md", "DUTIES.md", "AGENTS.md"] {
            // The rules of every ancestor apply. For the other documents, the nearest one wins.
            let texts = sources.chain.iter().filter_map(|member| member.root.text(name, findings));
            let mut texts =
                texts.map(|(_, text)| text.trim().to_owned()).filter(|text| !text.is_empty());
            match name {
                "RULES.md" => self.documents.extend(texts),
                "SOUL.md" => {
                    // A parent's soul wins over the unedited one that `init` wrote.
                    self.documents.extend(texts.min_by_key(|text| text == STOCK_SOUL.trim()));
                    self.has_soul = !self.documents.is_empty();
                }
                _ => self.documents.extend(texts.next()),
            }
        }
        self.library = sources.library();
        if context.home.learns_elsewhere()
            && context.home.memory_version().is_none()
            && !context.is_sub_agent()
        {
            let learned = &context.home.learning;
            let root = Root::own(Source::Folder(learned.clone()), learned, context.workspace);
            let part_folder = root::PartFolder { root, folder: "skills".into() };
            self.library.0.insert(0, SkillFolder::unfiltered(part_folder));
        }
        let of_plugins = self.plugins.iter().filter_map(|plugin| plugin.skills.clone());
        self.library.0.extend(of_plugins.map(SkillFolder::unfiltered));
        self.skills = self.library.discover(findings);
        // In a project without `agent.yaml`, folders such as `tools/` and `hooks/` mean something else.
        if !self.has_manifest {
            return;
        }
        let is_sub_agent = context.is_sub_agent();
        // A sub-agent may list its parent's skills.
        if !is_sub_agent && self.remotes.iter().all(|remote| remote.cached.is_some()) {
            sources.check_selection(&self.skills, findings);
        }
        for member in sources.chain {
            unknown_keys::check(member, is_sub_agent && member.root.is_own(), findings);
        }
        self.compliance = Compliance::load(own, &self.manifest, findings);
        self.tools = sources.tools(findings);
        let hooks = sources.chain.iter().flat_map(|it| hook_files::discover(&it.root, findings));
        self.hooks = hooks.collect();
        self.knowledge = sources.gather("knowledge", findings, knowledge::documents);
        let mut paths = HashSet::new();
        self.knowledge.retain(|document| paths.insert(document.path.clone()));
        self.examples = sources.gather("examples", findings, knowledge::examples);
        dedup_by_name(&mut self.examples, |example| &example.name);
        self.workflows = sources.gather("workflows", findings, workflows::discover);
        dedup_by_name(&mut self.workflows, |workflow| &workflow.name);
        self.sub_agents = sources.sub_agents(findings);
        self.delegation = sub_agents::delegation(own, &self.manifest, findings);
        self.mounts = sources.mount_paths();
    }

    /// Builds a sub-agent that is defined by a single file.
    pub fn of_instructions(name: &str, description: &str, instructions: &str) -> Self {
        let mut document = yaml::Document::<Manifest>::default();
        document.known.description = description.to_owned();
        let (manifest, manifest_json) = Manifest::complete(document, name);
        let documents = vec![instructions.to_owned()];
        Self { manifest, manifest_json, has_manifest: true, documents, ..Self::default() }
    }

    /// An agent with this one's model settings, and nothing else.
    pub fn into_model_only(self) -> Self {
        let mut agent = Self::default();
        (agent.manifest.name, agent.manifest.model) = (self.manifest.name, self.manifest.model);
        agent
    }

    /// Adds the parent's skills after a sub-agent's own, and applies the parent's compliance rules.
    pub fn inherit(
        &mut self,
        Self { library, compliance, project_notes, has_manifest, .. }: &Self,
    ) {
        // The default agent keeps no files, and so neither do its sub-agents.
        self.has_manifest &= has_manifest;
        self.project_notes.clone_from(project_notes);
        self.library.0.extend(library.0.iter().cloned());
        self.skills = self.library.all();
        self.compliance.human_in_the_loop |= compliance.human_in_the_loop;
        if compliance.audit_logging {
            self.compliance.audit_logging = true;
            self.compliance.warnings.retain(|warning| warning.severity != "error");
        }
        // The log is the parent's, so only the parent prunes it.
        self.compliance.retention_days = None;
    }

    /// Its own tools, and then its plugins'.
    pub fn all_tools(&self) -> impl Iterator<Item = &ToolFile> {
        self.tools.iter().chain(self.plugins.iter().flat_map(|plugin| &plugin.tools))
    }

    pub fn all_hooks(&self) -> impl Iterator<Item = &HookEntry> {
        self.hooks.iter().chain(self.plugins.iter().flat_map(|plugin| &plugin.hooks))
    }

    /// Whether its own files limit what the model may do, or require an audit log.
    pub fn restricts(&self) -> bool {
        self.compliance.human_in_the_loop
            || self.compliance.audit_logging
            || self.all_hooks().any(|hook| hook.kind.is_guard())
            || self.all_tools().any(|tool| tool.requires_confirmation)
    }

    /// The files and folders from which the host runs code, or learns what to run. A relative
    /// path is resolved against the workspace.
    pub fn code_paths(&self) -> Vec<PathBuf> {
        let of_hooks = self.hooks.iter().flat_map(|hook| &hook.code).map(|file| file.path.clone());
        let scripts = self.tools.iter().filter_map(|tool| match &tool.runner {
            Runner::Script { launch, .. } if launch.script.is_some() => launch.argv.last(),
            _ => None,
        });
        let sub_agents =
            self.sub_agents.iter().filter_map(|sub_agent| match &sub_agent.definition {
                Definition::Folder(dir) => Some(dir.clone()),
                Definition::Instructions(_) => None,
            });
        let plugins = self.plugins.iter().map(|plugin| plugin.root.dir.clone());
        let of_tools = scripts.chain(self.tools.iter().map(|tool| &tool.file)).map(PathBuf::from);
        let folders = plugins.chain(sub_agents).chain(self.inherited.iter().cloned());
        of_tools.chain(of_hooks).chain(folders).collect()
    }

    /// Checks the hooks, and the sub-agents that are one file. A sub-agent that is a folder has tools
    /// of its own, so it is checked when it is loaded.
    pub fn check_tool_names(&self, tools: &ToolNames) -> Vec<Problem> {
        // A global plugin serves many agents, and may guard tools that only some of them have.
        let plugins = self.plugins.iter().filter(|plugin| plugin.scope != "global");
        let hooks = self.hooks.iter().chain(plugins.flat_map(|plugin| &plugin.hooks));
        let is_file = |it: &&SubAgent| matches!(it.definition, Definition::Instructions(_));
        let sub_agents = self.sub_agents.iter().filter(is_file);
        let of_hooks = hooks.flat_map(|hook| hook.scope.check(tools));
        of_hooks.chain(sub_agents.flat_map(|sub_agent| sub_agent.limits.check(tools))).collect()
    }

    /// Also removes the skills of those plugins.
    pub fn drop_plugins_needing_trust(&mut self) {
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.plugins.drain(..).partition(|plugin| !plugin.needs_trust);
        let is_dropped = |origin: &str| dropped.iter().any(|plugin| plugin.root.origin == origin);
        self.library.0.retain(|skills| !is_dropped(&skills.part_folder.root.origin));
        self.skills.retain(|skill| !is_dropped(&skill.origin));
        self.plugins = kept;
    }
}

/// All of `skills/`, whatever the manifest selects.
pub fn discover_skills(dir: &Path) -> Vec<Skill> {
    Library(Vec::from_iter(Root::at(dir).part_folder("skills").map(SkillFolder::unfiltered))).all()
}

/// Those in any of the folders where an agent keeps its own.
pub fn discover_own_skills(dir: &Path) -> Vec<Skill> {
    let root = Root::at(dir);
    let folders = skills::FOLDERS.iter().filter_map(|name| root.part_folder(name));
    Library(folders.map(SkillFolder::unfiltered).collect()).all()
}

pub fn discover_workflows(dir: &Path) -> Vec<Workflow> {
    let Some(folder) = Root::at(dir).part_folder("workflows") else { return Vec::new() };
    let mut found = workflows::discover(&folder, &mut Findings::default());
    dedup_by_name(&mut found, |workflow| &workflow.name);
    found
}
