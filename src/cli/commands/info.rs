//! `gitagent info`: what loads, and from where. It runs nothing, fetches nothing and needs no key.

use serde_json::{Value, json};

use super::{Inspect, Inspected};
use crate::agent::{Agent, Remote, Runner, ToolFile};
use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::files::text;
use crate::files::yaml::Loose;

/// The heading of each list, and the keys of its rows that people are shown.
const SECTIONS: [(&str, &str, [&str; 3]); 10] = [
    ("sources", "Sources", ["role", "source", "state"]),
    ("skills", "Skills", ["name", "file", "description"]),
    ("tools", "Tools", ["name", "file", "description"]),
    ("hooks", "Hooks", ["event", "script", "description"]),
    ("plugins", "Plugins", ["id", "directory", "description"]),
    ("mcpServers", "MCP servers", ["name", "", ""]),
    ("knowledge", "Knowledge", ["file", "loaded", "description"]),
    ("examples", "Examples", ["name", "", ""]),
    ("workflows", "Workflows", ["name", "file", "description"]),
    ("subAgents", "Sub-agents", ["name", "file", "description"]),
];

pub(super) fn run(args: &Inspect, screen: &Screen, mut env: Env) -> Result<(), Stop> {
    let Inspected { agent, version, .. } = args.load(&mut env, screen)?;
    let mut described = describe(&agent.map_err(|problem| Stop::Failed(problem.to_string()))?);
    if let Some(version) = &version {
        described["commit"] = json!(version.commit);
    }
    let mut json = described.to_string();
    env.secrets().mask_json(&mut json);
    let info: Value = serde_json::from_str(&json).unwrap_or_default();
    if args.common.json {
        screen.out(&format!("{info:#}\n"));
        return Ok(());
    }

    let word = |key: &str| info[key].text().unwrap_or_default();
    screen.out(
        format!("{} v{}\n{}\n", word("name"), word("version"), word("description"))
            .trim_end_matches('\n'),
    );
    version.iter().for_each(|version| screen.out(&format!("\nCommit: {}", version.commit)));
    let models: Vec<_> =
        info["model"].texts().into_iter().chain(info["fallback"].texts()).collect();
    screen.out(&format!(
        "\nModel: {}\n",
        if models.is_empty() { "none set".into() } else { models.join(", then ") }
    ));
    for (key, heading, columns) in SECTIONS.iter().filter(|(key, ..)| !info[key].items().is_empty())
    {
        screen.out(&format!("\n{heading}\n"));
        let cell = |row: &Value, column: &str| {
            text::head(&text::one_line(&row[column].text().unwrap_or_default()), 70).to_owned()
        };
        screen.table(
            info[key]
                .items()
                .iter()
                .map(|row| {
                    [
                        String::new(),
                        cell(row, columns[0]),
                        cell(row, columns[1]),
                        cell(row, columns[2]),
                    ]
                })
                .collect(),
        );
    }
    info["warnings"].texts().iter().for_each(|warning| screen.warn(warning));
    Ok(())
}

fn describe(agent: &Agent) -> Value {
    fn list<T>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
        items.into_iter().map(row).collect()
    }
    let manifest = &agent.manifest;
    let tools = agent.tools.iter().chain(agent.plugins.iter().flat_map(|plugin| &plugin.tools));
    let hooks = agent.hooks.iter().chain(agent.plugins.iter().flat_map(|plugin| &plugin.hooks));
    let unfetched = agent.remotes.iter().filter(|remote| remote.cached.is_none());
    let warnings = agent.findings.warnings().chain(unfetched.map(|remote| {
        format!("{} is not fetched yet, so its parts are not shown", remote.mention)
    }));
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "description": manifest.description,
        "model": agent.config.model_override.as_ref().or(manifest.model.preferred.as_ref()),
        "fallback": manifest.model.fallback,
        "sources": list(&agent.remotes, describe_source),
        "skills": list(&agent.skills, |it| json!({ "name": it.name, "description": it.description, "file": it.shown, "origin": it.origin, "confidence": it.confidence })),
        "tools": list(tools, describe_tool),
        "hooks": list(hooks, |it| {
            let script = it.launch.as_ref().ok().and_then(|launch| launch.script.as_ref()).unwrap_or(&it.script);
            json!({ "event": it.kind, "script": script, "description": it.description, "origin": it.origin })
        }),
        "plugins": list(&agent.plugins, |it| {
            json!({ "id": it.id, "name": it.key, "version": it.manifest["version"], "description": it.manifest["description"], "scope": it.scope, "directory": it.root.show(""), "hasEntry": it.entry.is_some() })
        }),
        "mcpServers": list(agent.manifest_json["mcp_servers"].named(), |(name, _)| json!({ "name": name })),
        "knowledge": list(&agent.knowledge, |it| {
            let loaded = if it.content.is_some() { "always" } else { "on demand" };
            json!({ "path": it.path, "file": it.shown, "loaded": loaded, "priority": it.priority, "tags": it.tags, "description": it.description, "origin": it.origin })
        }),
        "examples": list(&agent.examples, |it| json!({ "name": it.name })),
        "workflows": list(&agent.workflows, |it| json!({ "name": it.name, "description": it.description, "file": it.file_path, "origin": it.origin })),
        "subAgents": list(&agent.sub_agents, |it| json!({ "name": it.name, "description": it.description, "file": it.path, "origin": it.origin })),
        "warnings": warnings.chain(agent.compliance.warnings.iter().map(|it| format!("{} ({})", it.message, it.rule))).collect::<Value>(),
    })
}

fn describe_tool(tool: &ToolFile) -> Value {
    let kind = match tool.runner {
        Runner::Script { .. } => "script",
        Runner::Http { .. } => "http",
        Runner::Mcp { .. } => "mcp_server",
    };
    json!({ "name": tool.name, "description": tool.description, "type": kind, "file": tool.file, "origin": tool.origin })
}

fn describe_source(Remote { role, pinned, cached, .. }: &Remote) -> Value {
    let fetched_at = cached.as_ref().and_then(|cached| cached.fetched_at);
    let age = fetched_at.map(|time| match jiff::Timestamp::now().duration_since(time).as_mins() {
        minutes @ ..120 => format!(", fetched {} min ago", minutes.max(0)),
        minutes @ ..2_880 => format!(", fetched {} hours ago", minutes / 60),
        minutes => format!(", fetched {} days ago", minutes / 1_440),
    });
    let state = cached.as_ref().map_or("not fetched".into(), |cached| {
        format!("{}{}", text::head(&cached.commit, 7), age.unwrap_or_default())
    });
    json!({
        "role": role,
        "source": pinned.public_source(),
        "version": pinned.version,
        "commit": cached.as_ref().map(|cached| &cached.commit),
        "fetchedAt": fetched_at.map(|time| time.to_string()),
        "state": state,
    })
}
