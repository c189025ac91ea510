//! Builds the system prompt: once, and again after a rewind has changed memory or skills.

use std::collections::HashMap;

use super::context::{SessionContext, WorkSite};
use super::environment::Environment;
use crate::agent::{Agent, MemoryView, PromptContext, Skill};
use crate::files::os;
use crate::memory::{self, Excerpt, Layer, MAX_PROMPT_BYTES, Memories};
use crate::sandbox::ActiveSandbox;
use crate::source::Problem;

const FROZEN: &str =
    "You run as a commit has you, so your memory and skills are read-only in this session.";
/// The tags around the project's memory.
const PROJECT_MEMORY: [&str; 2] = ["<project-memory>", "</project-memory>"];

/// `prompt` for the journal. A journal can be pushed, and the project's memory is private.
pub(super) fn without_project_memory(prompt: &str) -> String {
    let [open, close] = PROJECT_MEMORY;
    let Some((before, rest)) = prompt.split_once(open) else { return prompt.to_owned() };
    let Some((_, after)) = rest.rsplit_once(close) else { return prompt.to_owned() };
    format!("{before}{open}{close}{after}")
}

/// The memory that is in the prompt.
pub(super) struct Remembered {
    /// The working layer, and then the project's.
    excerpts: Vec<(Layer, Excerpt)>,
    other_layers: Vec<Layer>,
    /// For a user, the agent's own working layer.
    shared: String,
}

impl Remembered {
    /// It blocks.
    pub fn read(WorkSite { home, project, workspace, .. }: &WorkSite) -> Result<Self, Problem> {
        let memories = Memories::open(home, project, &[], workspace)?;
        let excerpts = memories.excerpts(MAX_PROMPT_BYTES)?;
        let mut other_layers = memories.agent.layers.others().to_vec();
        other_layers.retain(|layer| excerpts.iter().all(|(shown, _)| shown.path != layer.path));
        let working = memories.agent.layers.working();
        let shared =
            memories.shared.as_ref().map(|it| Excerpt::read(&it.home, working, MAX_PROMPT_BYTES));
        let shared = shared.transpose()?.map(|it| it.render(working)).unwrap_or_default();
        Ok(Self { excerpts, other_layers, shared })
    }

    pub fn warnings(
        &self,
        WorkSite { home, workspace, .. }: &WorkSite,
    ) -> impl Iterator<Item = String> {
        let outgrown = self.excerpts.iter().filter_map(|(layer, excerpt)| excerpt.outgrown(layer));
        let working = &self.excerpts[0].0.path;
        let left_out = (home.version.is_none() && home.user.is_none())
            .then(|| memory::check_checked_out(&home.learning, working, &workspace.env).err());
        outgrown.map(|problem| problem.to_string()).chain(left_out.flatten().map(String::from))
    }

    /// By each layer's path.
    pub fn texts(&self) -> HashMap<String, String> {
        self.excerpts.iter().map(|(layer, it)| (layer.path.clone(), it.text.clone())).collect()
    }
}

/// The parts of the prompt that last as long as the session.
#[derive(Clone)]
pub(super) struct SystemPrompt {
    /// The host's text in place of the agent's.
    replacement: Option<String>,
    additions: Vec<String>,
    tools: Vec<String>,
    plugin_layers: Vec<Layer>,
    /// Absent if the host has replaced the prompt.
    pub environment: Option<Environment>,
}

impl SystemPrompt {
    pub fn new(
        context: &SessionContext,
        tools: &[&str],
        plugin_layers: Vec<Layer>,
        of_servers: Option<&str>,
        output: Option<&str>,
        environment: Option<Environment>,
    ) -> Self {
        let (options, site) = (&context.settings.options, &context.site);
        let is_agents = options.system_prompt.is_none();
        let sandboxed = site.sandbox.as_ref().filter(|_| is_agents).map(ActiveSandbox::instruction);
        let frozen = (site.home.memory_version().is_some() && is_agents).then_some(FROZEN);
        let described = environment.as_ref().map(|it| it.text.as_str());
        let additions = [
            of_servers.filter(|_| is_agents),
            sandboxed.as_deref(),
            frozen,
            described,
            options.system_prompt_suffix.as_deref(),
            output,
        ];
        Self {
            replacement: options.system_prompt.clone(),
            additions: additions.into_iter().flatten().map(str::to_owned).collect(),
            tools: tools.iter().map(|name| (*name).to_owned()).collect(),
            plugin_layers,
            environment,
        }
    }

    /// With memory and skills as they are on disk now. It blocks.
    pub fn rebuild(&self, agent: &Agent, site: &WorkSite) -> String {
        // If it cannot be read, the `memory` tool says why.
        self.build(agent, site, Remembered::read(site).ok(), &agent.library.all())
    }

    pub fn build(
        &self,
        agent: &Agent,
        site: &WorkSite,
        memory: Option<Remembered>,
        skills: &[Skill],
    ) -> String {
        let WorkSite { folders, home, workspace, .. } = site;
        let body = self.replacement.clone().unwrap_or_else(|| {
            workspace.as_reached(&agent.system_prompt(&PromptContext {
                dir: workspace.working_dir(),
                agent_dir: folders.is_separate().then(|| home.files_dir()),
                env: &workspace.env,
                tools: &self.tools.iter().map(String::as_str).collect::<Vec<_>>(),
                memory: memory.map(|memory| self.view(&memory, site)),
                skills,
                may_show: &|path| {
                    // The sandbox hides the state, where an agent that cannot be changed learns.
                    (home.learns_elsewhere()
                        && workspace.dir.join(path).starts_with(&home.learning))
                        || workspace.check_host_read(path).is_ok()
                },
            }))
        });
        let parts = std::iter::once(&body).chain(&self.additions).map(String::as_str);
        parts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    fn view(&self, memory: &Remembered, WorkSite { home, workspace, .. }: &WorkSite) -> MemoryView {
        let mut texts = (memory.excerpts.iter())
            .map(|(layer, excerpt)| workspace.secrets.mask(&excerpt.render(layer)).into_owned());
        let others = memory.other_layers.iter().chain(&self.plugin_layers);
        let file = home.learning.join(&memory.excerpts[0].0.path);
        MemoryView {
            path: os::slashed(file.strip_prefix(&workspace.dir).unwrap_or(&file)),
            text: texts.next().unwrap_or_default(),
            project: texts.next().map(|text| {
                let [open, close] = PROJECT_MEMORY;
                if text.is_empty() { text } else { format!("{open}\n{text}\n{close}") }
            }),
            shared: workspace.secrets.mask(&memory.shared).into_owned(),
            other_layers: others.map(Layer::listing).collect(),
        }
    }
}
