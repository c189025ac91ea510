//! `gitagent info`: what loads, and from where. It runs nothing, fetches nothing and needs no key.

use serde_json::{Value, json};

use super::common::{Inspect, print_json};
use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::files::text;
use crate::files::yaml::Loose;
use crate::service::AgentInfo;

/// The heading of each list, and the keys of its rows that people are shown.
const SECTIONS: [(&str, &str, [&str; 3]); 12] = [
    ("sources", "Sources", ["role", "source", "state"]),
    ("instructions", "Instructions of the workspace", ["name", "", ""]),
    ("skills", "Skills", ["name", "file", "description"]),
    ("tools", "Tools", ["name", "file", "description"]),
    ("hooks", "Hooks", ["event", "script", "description"]),
    ("plugins", "Plugins", ["id", "directory", "description"]),
    ("mcpServers", "MCP servers", ["name", "", ""]),
    ("knowledge", "Knowledge", ["file", "loaded", "description"]),
    ("examples", "Examples", ["name", "", ""]),
    ("workflows", "Workflows", ["name", "file", "description"]),
    ("subAgents", "Sub-agents", ["name", "file", "description"]),
    ("commands", "Commands", ["name", "file", "description"]),
];

pub(super) fn run(args: &Inspect, screen: &Screen, env: Env) -> Result<(), Stop> {
    let info = args.open(screen, env)?.info()?;
    if args.common.json {
        print_json(screen, &info);
        return Ok(());
    }
    let title = format!("{} v{}\n{}", info.name, info.version, info.description);
    let AgentInfo { dir, workspace, state_dir, .. } = &info;
    let folders = format!("Agent: {dir}\nWorkspace: {workspace}\nState: {state_dir}");
    let commit: String = info.commit.iter().map(|commit| format!("Commit: {commit}\n")).collect();
    let models: Vec<_> = info.model.iter().chain(&info.fallback).cloned().collect();
    let models = if models.is_empty() { "none set".into() } else { models.join(", then ") };
    screen.out(&format!("{}\n{folders}\n{commit}Model: {models}\n", title.trim_end()));

    let lists = json!(info);
    for (key, heading, columns) in
        SECTIONS.iter().filter(|(key, ..)| !lists[key].items().is_empty())
    {
        screen.out(&format!("\n{heading}\n"));
        let row = |row: &Value| {
            let cell = |column| {
                text::head(&text::one_line(&row[column].text().unwrap_or_default()), 70).to_owned()
            };
            [String::new(), cell(columns[0]), cell(columns[1]), cell(columns[2])]
        };
        screen.table(lists[key].items().iter().map(row).collect());
    }
    info.warnings.iter().for_each(|warning| screen.warn(warning));
    Ok(())
}
