//! An agent's definition, read into values that never change, and the system prompt made of them.
//! Loading writes nothing, fetches nothing and runs nothing. It notes each fault and goes on.

mod compliance;
mod config;
mod findings;
mod hook_code;
mod hook_files;
mod hook_scope;
mod inheritance;
mod knowledge;
mod limits;
mod manifest;
mod parts;
mod plugins;
mod project;
mod prompt;
mod root;
mod script;
mod site;
mod skills;
mod sub_agents;
mod tool_files;
mod tool_names;
mod unknown_keys;
mod workflows;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use compliance::{Compliance, ComplianceWarning};
pub use config::Config;
pub use findings::{Finding, Findings, Severity};
pub use hook_code::CodeFile;
pub use hook_files::HookEntry;
pub use inheritance::Remote;
pub use knowledge::{Document, Example};
pub use limits::looks_like_a_limit;
pub use manifest::{Delegation, Manifest, json_schema};
pub use plugins::{Plugin, read_manifest as read_plugin_manifest};
pub use prompt::{MAX_LISTED_SKILLS, MemoryView, ProjectMemoryView, Surroundings};
pub use root::Root;
pub use script::Launch;
pub use site::Site;
pub use skills::{Library, Skill, is_kebab};
pub use sub_agents::{Definition, SubAgent};
pub use tool_files::{Runner, ToolFile};
pub use tool_names::ToolNames;
pub use workflows::Workflow;

use crate::files::yaml;
use crate::source::{Problem, Source};
use inheritance::{Generation, Resolver};
use parts::Family;
use skills::SkillFolder;

/// The `SOUL.md` of a new agent.
pub const STOCK_SOUL: &str = include_str!("prompts/soul.md");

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
    /// The instructions of a separate workspace, each with its file.
    project_notes: Vec<(String, String)>,
    /// Its own or an inherited one.
    pub has_soul: bool,
    /// The skills at the time of loading, and where to find them afresh.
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
    /// Where each dependency's files appear, and where they are.
    pub mounts: Vec<(String, PathBuf)>,
    /// The folders of its parents and dependencies.
    inherited: Vec<PathBuf>,
    /// The parts of one that is not cached are missing until it is fetched and the agent loaded again.
    pub remotes: Vec<Remote>,
    pub findings: Findings,
}

impl Agent {
    /// How deep sub-agents of sub-agents may go.
    pub const MAX_DEPTH: usize = 3;

    /// Fails only if `agent.yaml` cannot be read. Other faults are in `findings`, fatal ones too.
    pub fn load(source: Source, site: Site) -> Result<Self, Problem> {
        let root = Root::own(source, site.dir, site.workspace);
        let file = root.find_yaml("agent")?;
        let mut document = file
            .as_deref()
            .map(|file| Manifest::read(&root, file))
            .transpose()?
            .unwrap_or_default();
        let mut agent =
            Self { has_manifest: file.is_some() || site.is_sub_agent(), ..Self::default() };
        let own = Generation::own(
            root.clone(),
            file.unwrap_or_else(|| "agent.yaml".into()),
            document.clone(),
        )
        .confined_to(site.home.origin.as_ref().map(|_| site.home.files_dir().to_owned()));

        let findings = &mut agent.findings;
        agent.config = findings
            .or_note(Severity::Fatal, Config::load(&root.source, site.environment))
            .unwrap_or_default();
        let mut resolver = Resolver { site, remotes: Vec::new(), findings };
        let generations = resolver.generations(own);
        if generations.len() > 1 {
            document = Manifest::merge(generations.iter().rev().map(|it| &it.document))
                .map_err(|error| Problem::in_yaml(&generations[0].file, error))?;
        }
        let mounts = resolver.mounts(&generations);
        agent.plugins = plugins::discover(&mut resolver, &generations, &document.known);
        agent.remotes = resolver.remotes;
        let roots = generations[1..]
            .iter()
            .map(|parent| &parent.root)
            .chain(mounts.iter().map(|mount| &mount.root));
        agent.inherited = roots.map(|root| root.dir.clone()).collect();

        let folder = if site.is_sub_agent() { site.dir } else { &site.home.dir };
        let name = folder.file_name().map_or("agent".into(), |name| name.to_string_lossy());
        (agent.manifest, agent.manifest_json) = Manifest::complete(document, &name);
        root.with_top_listed(|| {
            agent.gather(&Family { generations: &generations, mounts: &mounts }, site)
        });
        Ok(agent)
    }

    fn gather(&mut self, family: &Family, site: Site) {
        let findings = &mut self.findings;
        let Generation { root, file, .. } = &family.generations[0];
        for name in ["SOUL.md", "RULES.md", "DUTIES.md", "AGENTS.md"] {
            // Every generation's rules hold. Of the other documents, the nearest stands.
            let texts = family
                .generations
                .iter()
                .filter_map(|generation| generation.root.text(name, findings));
            let mut texts =
                texts.map(|(_, text)| text.trim().to_owned()).filter(|text| !text.is_empty());
            match name {
                "RULES.md" => self.documents.extend(texts),
                "SOUL.md" => {
                    // One that is still as the scaffold wrote it gives way to a parent's.
                    self.documents.extend(texts.min_by_key(|text| text == STOCK_SOUL.trim()));
                    self.has_soul = !self.documents.is_empty();
                }
                _ => self.documents.extend(texts.next()),
            }
        }
        self.library = family.library();
        if site.home.learns_elsewhere() && site.home.version.is_none() && !site.is_sub_agent() {
            let learned = &site.home.learning;
            let root = Root::own(Source::Folder(learned.clone()), learned, site.workspace);
            let shelf = root::PartFolder { root, folder: "skills".into() };
            self.library.0.insert(0, SkillFolder { shelf, only: Vec::new() });
        }
        let of_plugins = self.plugins.iter().filter_map(|plugin| plugin.skills.clone());
        self.library.0.extend(of_plugins.map(|shelf| SkillFolder { shelf, only: Vec::new() }));
        self.skills = self.library.discover(findings);
        // In a project that is no agent, folders such as `tools/` and `hooks/` mean something else.
        if !self.has_manifest {
            return;
        }
        let is_sub_agent = site.is_sub_agent();
        // A sub-agent may list its parent's skills.
        if !is_sub_agent && self.remotes.iter().all(|remote| remote.cached.is_some()) {
            family.check_selection(&self.skills, findings);
        }
        for generation in family.generations {
            unknown_keys::check(generation, is_sub_agent && generation.root.is_own(), findings);
        }
        self.compliance = Compliance::load(root, file, &self.manifest, findings);
        self.tools = family.tools(findings);
        self.hooks = family
            .generations
            .iter()
            .flat_map(|generation| hook_files::discover(&generation.root, findings))
            .collect();
        self.knowledge = family.knowledge(findings);
        self.examples = family.examples(findings);
        self.workflows = family.workflows(findings);
        self.sub_agents = family.sub_agents(findings);
        self.delegation = sub_agents::delegation(root, file, &self.manifest, findings);
        self.mounts = family.readable();
    }

    /// A sub-agent that is one file.
    pub fn of_instructions(name: &str, description: &str, instructions: &str) -> Self {
        let mut document = yaml::Document::<Manifest>::default();
        document.known.description = description.to_owned();
        let (manifest, manifest_json) = Manifest::complete(document, name);
        Self {
            manifest,
            manifest_json,
            has_manifest: true,
            documents: vec![instructions.to_owned()],
            ..Self::default()
        }
    }

    /// Gives a sub-agent its parent's skills behind its own, and holds it to its parent's rules.
    pub fn inherit(&mut self, Self { library, compliance, project_notes, .. }: &Self) {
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

    /// Whether its own files limit what the model may do, or demand a record of it.
    pub fn restricts(&self) -> bool {
        let of_plugins = self.plugins.iter();
        let mut hooks = self.hooks.iter().chain(of_plugins.clone().flat_map(|it| &it.hooks));
        let mut tools = self.tools.iter().chain(of_plugins.flat_map(|it| &it.tools));
        self.compliance.human_in_the_loop
            || self.compliance.audit_logging
            || hooks.any(|hook| hook.kind.is_guard())
            || tools.any(|tool| tool.requires_confirmation)
    }

    /// The files and folders from which the host runs code, or learns what to run. A relative
    /// path counts from the working folder.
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
        scripts
            .chain(self.tools.iter().map(|tool| &tool.file))
            .map(PathBuf::from)
            .chain(of_hooks)
            .chain(plugins)
            .chain(sub_agents)
            .chain(self.inherited.iter().cloned())
            .collect()
    }

    /// Checks the hooks, and the sub-agents that are one file. A sub-agent that is a folder has tools
    /// of its own, so it is checked when it is loaded.
    pub fn check_tool_names(&self, tools: &ToolNames) -> Vec<Problem> {
        // A global plugin serves many agents, and may guard tools that only some of them have.
        let plugins = self.plugins.iter().filter(|plugin| plugin.scope != "global");
        let hooks = self.hooks.iter().chain(plugins.flat_map(|plugin| &plugin.hooks));
        let sub_agents = self
            .sub_agents
            .iter()
            .filter(|sub_agent| matches!(sub_agent.definition, Definition::Instructions(_)));
        let of_hooks = hooks.flat_map(|hook| hook.scope.check(tools));
        of_hooks.chain(sub_agents.flat_map(|sub_agent| sub_agent.limits.check(tools))).collect()
    }

    /// Their skills go too.
    pub fn drop_plugins_needing_trust(&mut self) {
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.plugins.drain(..).partition(|plugin| !plugin.needs_trust);
        let is_dropped = |origin: &str| dropped.iter().any(|plugin| plugin.root.origin == origin);
        self.library.0.retain(|shelf| !is_dropped(&shelf.shelf.root.origin));
        self.skills.retain(|skill| !is_dropped(&skill.origin));
        self.plugins = kept;
    }
}

/// All of `skills/`, whatever the manifest selects.
pub fn discover_skills(dir: &Path) -> Vec<Skill> {
    let shelf = Root::own(Source::Folder(dir.into()), dir, dir).shelf("skills");
    Library(shelf.map(|shelf| SkillFolder { shelf, only: Vec::new() }).into_iter().collect()).all()
}

pub fn discover_workflows(dir: &Path) -> Vec<Workflow> {
    let own = Generation::own(
        Root::own(Source::Folder(dir.into()), dir, dir),
        String::new(),
        yaml::Document::default(),
    );
    Family { generations: &[own], mounts: &[] }.workflows(&mut Findings::default())
}
