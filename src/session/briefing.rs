//! Words a session's system prompt: once, and again after a rewind has changed memory or skills.

use super::Options;
use super::prepare::Prepared;
use crate::agent::{Agent, MemoryView, Skill, Surroundings};
use crate::memory::{Excerpt, Layer, Layers, MAX_PROMPT_BYTES};
use crate::sandbox::Place;
use crate::source::Source;
use crate::workspace::Workspace;

const FROZEN: &str =
    "You run as a commit has you, so your memory and skills are read-only in this session.";

/// The parts of the prompt that last as long as the session.
#[derive(Clone)]
pub(super) struct Briefing {
    /// The host's text in place of the agent's.
    replacement: Option<String>,
    additions: Vec<String>,
    tools: Vec<String>,
    layers: Option<Layers>,
}

impl Briefing {
    pub fn new(
        prepared: &Prepared,
        options: &Options,
        tools: &[&str],
        output: Option<&str>,
    ) -> Self {
        let is_agents = options.system_prompt.is_none();
        let sandboxed = prepared.place.as_ref().filter(|_| is_agents).map(Place::instruction);
        let frozen = (prepared.workspace.version.is_some() && is_agents).then_some(FROZEN);
        let additions = [sandboxed, frozen, options.system_prompt_suffix.as_deref(), output];
        Self {
            replacement: options.system_prompt.clone(),
            additions: additions.into_iter().flatten().map(str::to_owned).collect(),
            tools: tools.iter().map(|name| (*name).to_owned()).collect(),
            layers: prepared.memory.as_ref().map(|(layers, _)| layers.clone()),
        }
    }

    pub fn first(&self, Prepared { agent, workspace, memory, .. }: &Prepared) -> String {
        self.word(agent, workspace, memory.as_ref().map(|(_, excerpt)| excerpt), &agent.skills)
    }

    /// With memory and skills as they are on disk now. It blocks.
    pub fn afresh(&self, agent: &Agent, workspace: &Workspace) -> String {
        let source = Source::Folder(workspace.agent_dir().into());
        // If it cannot be read, the `memory` tool says why.
        let excerpt = self.layers.as_ref().and_then(|layers| {
            Excerpt::read(&source, &workspace.dir, layers.working(), MAX_PROMPT_BYTES).ok()
        });
        self.word(agent, workspace, excerpt.as_ref(), &agent.library.all())
    }

    fn word(
        &self,
        agent: &Agent,
        workspace: &Workspace,
        excerpt: Option<&Excerpt>,
        skills: &[Skill],
    ) -> String {
        let body = self.replacement.clone().unwrap_or_else(|| {
            let memory = self.layers.as_ref().zip(excerpt).map(|(layers, excerpt)| MemoryView {
                path: &layers.working().path,
                text: workspace.secrets.mask(&excerpt.render(layers.working())).into_owned(),
                other_layers: layers.others().iter().map(Layer::listing).collect(),
            });
            agent.system_prompt(&Surroundings {
                dir: workspace.working_dir(),
                env: &workspace.env,
                tools: &self.tools.iter().map(String::as_str).collect::<Vec<_>>(),
                memory,
                skills,
                may_show: &|path| workspace.check_host_read(path).is_ok(),
            })
        });
        let parts = std::iter::once(&body).chain(&self.additions).map(String::as_str);
        parts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}
