//! Resolves a client's options, once, into a session.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde_json::json;

use super::briefing::Briefing;
use super::compact::Gauge;
use super::delegate::{self, Delegate, Heritage};
use super::equip::Equipper;
use super::handle::Inbox;
use super::models::Models;
use super::outlet::Outlet;
use super::output::Structured;
use super::prepare::{Opening, Prepared, prepare};
use super::record::Recorder;
use super::servers::Servers;
use super::{Event, Loaded, Options, Services, Session, Stage, inspect};
use crate::files;
use crate::memory::{Layer, PluginLayers};
use crate::model::Setup;
use crate::protocol::{Message, Subtype};
use crate::sandbox;
use crate::tools::{Hosted, Tool, Toolbox};

/// `None` if the client only wanted to inspect the agent.
pub(super) async fn open(
    options: Options,
    services: Services,
    outlet: Outlet,
    inbox: &Inbox,
) -> Result<Option<Box<Session>>, String> {
    let output = options.output_format.as_ref().map(Structured::new).transpose()?;
    let opening = Opening {
        outlet: outlet.clone(),
        host: services.host.clone(),
        abort: inbox.abort().clone(),
    };
    let env = services.env.clone();
    let task = services.turnstile.pass(inbox.abort(), move || {
        let prepared = match &options.parent {
            Some(parent) => delegate::prepare(parent, &options, &opening),
            None => prepare(&options, env, &opening),
        };
        prepared.map(|prepared| (prepared, options))
    });
    let (mut prepared, options) = task.await?;

    if let Some(wanted) = &options.sandbox {
        let workspace =
            Arc::get_mut(&mut prepared.workspace).ok_or("A sub-agent has no sandbox of its own")?;
        let opened = sandbox::open(
            workspace,
            wanted,
            prepared.agent.code_paths(),
            &services.host,
            inbox.abort(),
        );
        prepared.place = Some(opened.await?);
    }
    prepared.records = prepared.records.watch(&prepared.workspace, &outlet).await;

    let equipper =
        Equipper { options: &options, host: &services.host, http: &services.http, outlet: &outlet };
    let extensions = equipper.extend(&mut prepared, inbox.abort()).await;
    note_plugin_layers(&prepared).await;
    let mut tools = equipper.built_in(&prepared, &extensions);
    let mut added =
        options.parent.as_ref().map(|parent| parent.heritage.tools.clone()).unwrap_or_default();
    added.extend(equipper.added(&prepared, &extensions, &tools));
    let hosted: Vec<Arc<dyn Tool>> = options
        .tools
        .iter()
        .map(|definition| Arc::new(Hosted::from(definition.clone())) as _)
        .collect();
    let hooks = Arc::new(equipper.hooks(&prepared, extensions));
    outlet.set_hooks(hooks.clone());
    let written = &prepared.agent.manifest_json["mcp_servers"];
    let mut servers = Servers::connect(
        written,
        &options,
        &prepared.workspace,
        &services.http,
        inbox.abort(),
        &outlet,
    )
    .await;
    let served =
        |servers: &mut Option<Servers>| servers.as_mut().map(Servers::tools).unwrap_or_default();

    let heritage =
        (!prepared.agent.sub_agents.is_empty() && !options.replace_builtin_tools).then(|| {
            let shared = added
                .iter()
                .cloned()
                .chain(served(&mut servers).into_iter().map(Arc::from))
                .chain(hosted.iter().cloned())
                .collect();
            Arc::new(Heritage::new(
                &prepared,
                &options,
                &services,
                &hooks,
                shared,
                inbox.costs(),
                &outlet,
            ))
        });
    tools.extend(
        heritage
            .iter()
            .filter_map(|heritage| Some(Box::new(Delegate::new(heritage.clone())?) as _)),
    );
    tools.extend(added.into_iter().map(|tool| Box::new(tool) as _));
    let mut hosted: Vec<Box<dyn Tool>> =
        hosted.into_iter().map(|tool| Box::new(tool) as _).collect();
    let mut names = servers.as_mut().map(Servers::all_names).unwrap_or_default();
    names.extend(tools.iter().chain(&hosted).map(|tool| tool.spec().name.clone()));
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    equipper.check_tool_names(&prepared, &names);
    let filters = options.tool_filters();
    for list in [&mut tools, &mut hosted] {
        list.retain(|tool| filters.iter().all(|filter| filter.allows(&tool.spec().name, &names)));
    }
    let toolbox = Toolbox::with_live(tools, served(&mut servers), hosted);

    let instruction = output.as_ref().map(Structured::instruction);
    let briefing = Briefing::new(&prepared, &options, &toolbox.names(), instruction);
    let system = briefing.first(&prepared);
    if options.inspect {
        outlet.event(Event::Inspected(inspect::describe(&prepared, &system)));
        return Ok(None);
    }
    let Prepared {
        id,
        agent,
        workspace,
        place,
        lineup,
        budget_usd,
        policy,
        records,
        scaffolded,
        ..
    } = prepared;
    let setup = Setup {
        session_id: id.clone(),
        system: system.into(),
        tools: toolbox.specs(),
        constraints: options.constraints.over(agent.manifest.constraints()),
    };
    let findings = agent.compliance.warnings.iter().map(|warning| Message::System {
        subtype: Subtype::ComplianceWarning,
        content: warning.message.into(),
        metadata: Some(json!(warning)),
    });
    let notices = findings.chain(lineup.opening_fallback()).collect();
    let agent = Arc::new(agent);
    outlet.event(Event::Loaded(Loaded {
        session_id: id.clone(),
        dir: workspace.dir.clone(),
        manifest: agent.manifest_json.clone(),
        agent: agent.clone(),
        model: lineup.first().label(),
        addresses: lineup.custom_addresses(),
        tools: toolbox.names().into_iter().map(str::to_owned).collect(),
        scaffolded,
        unpriced: lineup.unpriced(),
        sandbox: place.clone(),
        version: workspace.version.clone(),
    }));
    let session = Session {
        id,
        stage: Stage::Opened,
        notices,
        turn: records.turns(),
        recorder: Recorder::new(records, &workspace.dir, inbox.costs()),
        gauge: Gauge::new(&setup),
        models: Models::new(
            lineup,
            setup,
            services.http,
            workspace.clone(),
            outlet.clone(),
            hooks.judges_responses(),
        ),
        max_turns: options.max_turns.map_or(agent.manifest.max_turns(), NonZeroU32::get),
        agent,
        briefing,
        outlet,
        toolbox,
        servers,
        hooks,
        policy,
        heritage,
        repo: options.cloned.filter(|_| options.parent.is_none()),
        owns_workspace: options.parent.is_none(),
        workspace,
        place,
        host: services.host,
        output,
        budget_usd,
    };
    session.note_turn();
    Ok(Some(Box::new(session)))
}

/// Tells the `memory` commands which layers the plugins' code has registered.
async fn note_plugin_layers(Prepared { agent, workspace, .. }: &Prepared) {
    for plugin in agent.plugins.iter().filter(|plugin| plugin.entry.is_some()) {
        let layers: Vec<_> = plugin.memory_layers.iter().flat_map(Layer::of_plugin).collect();
        let (dir, key) = (workspace.dir.clone(), plugin.key.clone());
        // Without the note, those commands warn of the plugin.
        files::off_thread(move || PluginLayers::note(&dir, &key, &layers).ok()).await;
    }
}
