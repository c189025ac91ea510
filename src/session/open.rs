//! Resolves a client's options, once, into a session: its tools, hooks, prompt and models.

use std::num::NonZeroU32;
use std::panic::resume_unwind;
use std::sync::Arc;

use super::compact::Gauge;
use super::handle::Inbox;
use super::models::Models;
use super::output::Structured;
use super::prepare::{Prepared, prepare};
use super::record::{Recorder, Voice};
use super::{Event, Loaded, Options, Services, Session, Stage};
use crate::agent::{MemoryView, Surroundings};
use crate::hooks::{Hooks, SdkHooks};
use crate::model::Setup;
use crate::protocol::{Message, Subtype};
use crate::tools::{self, Hosted, Tool, Toolbox};

pub(super) async fn open(
    options: Options,
    services: Services,
    voice: Voice,
    inbox: &Inbox,
) -> Result<Session, String> {
    let Services { env, http, host } = services;
    let output = options.output_format.as_ref().map(Structured::new).transpose()?;
    let reporter = voice.clone();
    let task = tokio::task::spawn_blocking(move || {
        prepare(&options, env, &reporter).map(|ready| (ready, options))
    });
    let (prepared, options) =
        task.await.unwrap_or_else(|failure| resume_unwind(failure.into_panic()))?;

    let toolbox = gather_tools(&prepared, &options);
    let setup = Setup {
        session_id: prepared.id.clone(),
        system: system_prompt(&prepared, &options, &toolbox, output.as_ref()).into(),
        tools: toolbox.specs(),
        constraints: options.constraints.over(prepared.agent.manifest.constraints()),
    };
    let Prepared {
        id, agent, workspace, lineup, budget_usd, journal, scaffolded, warnings, ..
    } = prepared;
    let agent_name = agent.manifest.name.clone();
    let mut hooks = Hooks::default();
    hooks.add(SdkHooks {
        host: host.clone(),
        names: options.hooks,
        session_id: id.clone(),
        agent_name: agent_name.clone(),
    });
    let hooks = Arc::new(hooks);
    voice.set_hooks(hooks.clone());

    let mut notices: Vec<_> =
        warnings.iter().map(|text| Message::system(Subtype::Warning, voice.masked(text))).collect();
    notices.extend(lineup.opening_fallback());
    voice.event(Event::Loaded(Loaded {
        session_id: id.clone(),
        dir: workspace.dir.clone(),
        manifest: agent.manifest_json,
        model: lineup.first().label(),
        tools: toolbox.names().into_iter().map(str::to_owned).collect(),
        scaffolded,
        unpriced: lineup.unpriced(),
    }));
    let workspace = Arc::new(workspace);
    Ok(Session {
        id,
        agent_name,
        stage: Stage::Opened,
        notices,
        recorder: Recorder::new(journal, inbox.costs(), voice.clone()),
        gauge: Gauge::new(&setup),
        models: Models::new(lineup, setup, http, workspace.clone(), voice.clone()),
        voice,
        toolbox,
        hooks,
        workspace,
        host,
        output,
        max_turns: options.max_turns.map_or(agent.manifest.max_turns(), NonZeroU32::get),
        budget_usd,
        turn: 0,
    })
}

fn gather_tools(prepared: &Prepared, options: &Options) -> Toolbox {
    let mut tools: Vec<Box<dyn Tool>> = Vec::new();
    if !options.replace_builtin_tools {
        tools.push(Box::new(tools::Cli::new(prepared.agent.manifest.timeout())));
        tools.push(Box::<tools::Read>::default());
        tools.push(Box::<tools::Write>::default());
        tools.push(Box::<tools::Edit>::default());
        // The default agent keeps no file of its own.
        if prepared.agent.has_manifest {
            let shown = prepared.memory.as_ref().filter(|_| options.system_prompt.is_none());
            let shown = shown
                .map(|(layers, excerpt)| (layers.working().path.clone(), excerpt.text.clone()));
            tools.push(Box::new(tools::Memory::new(shown)));
        }
    }
    for definition in &options.tools {
        tools.push(Box::new(Hosted::from(definition.clone())));
    }
    Toolbox::new(tools.into_iter().filter(|tool| options.allows(&tool.spec().name)))
}

fn system_prompt(
    prepared: &Prepared,
    options: &Options,
    toolbox: &Toolbox,
    output: Option<&Structured>,
) -> String {
    let Prepared { agent, workspace, memory, .. } = prepared;
    let mut prompt = options.system_prompt.clone().unwrap_or_else(|| {
        let memory = memory.as_ref().map(|(layers, excerpt)| MemoryView {
            path: &layers.working().path,
            text: workspace.secrets.mask(&excerpt.render(layers.working())).into_owned(),
            other_layers: layers.others().iter().map(|layer| layer.name.as_str()).collect(),
        });
        agent.system_prompt(&Surroundings {
            dir: &workspace.dir,
            env: &workspace.env,
            tools: &toolbox.names(),
            memory,
        })
    });
    let additions = [options.system_prompt_suffix.as_deref(), output.map(Structured::instruction)];
    for addition in additions.into_iter().flatten().filter(|text| !text.is_empty()) {
        if !prompt.is_empty() {
            prompt.push_str("\n\n");
        }
        prompt.push_str(addition);
    }
    prompt
}
