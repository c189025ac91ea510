//! An opened agent as the SDK's `loadAgent()` returns it.

use serde_json::{Value, json};

use super::context::SessionContext;
use super::models::ModelChain;
use crate::agent::{Plugin, Skill};

pub(super) fn describe(
    context: &SessionContext,
    models: &ModelChain,
    system_prompt: &str,
) -> Value {
    let SessionContext { id, agent, site, .. } = context;
    let preloaded = agent.knowledge.iter().filter_map(|document| {
        Some(json!({ "path": document.path, "content": document.content.as_ref()? }))
    });
    let available: Vec<_> =
        agent.knowledge.iter().filter(|document| document.content.is_none()).collect();
    json!({
        "systemPrompt": system_prompt,
        "manifest": agent.manifest_json,
        "model": models.first(),
        "skills": agent.skills,
        "knowledge": { "preloaded": preloaded.collect::<Value>(), "available": available },
        "workflows": agent.workflows,
        "subAgents": agent.sub_agents,
        "examples": agent.examples,
        "envConfig": agent.config.values,
        "sessionId": id,
        "gitagentDir": site.home.state.path().to_string_lossy(),
        "complianceWarnings": agent.compliance.warnings,
        "plugins": agent.plugins.iter().map(|plugin| describe_plugin(plugin, &agent.skills)).collect::<Value>(),
    })
}

/// The host adds what is made of functions.
fn describe_plugin(plugin: &Plugin, skills: &[Skill]) -> Value {
    let directory = plugin.root.dir.to_string_lossy();
    let tools = plugin.tools.iter().map(|tool| json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema }));
    let hooks = plugin.hooks.iter().map(|hook| json!({ "event": hook.kind.name(), "script": hook.script, "description": hook.description, "baseDir": directory }));
    json!({
        "manifest": plugin.manifest,
        "directory": directory,
        "config": plugin.config,
        "tools": tools.collect::<Value>(),
        "hooks": hooks.collect::<Value>(),
        "skills": skills.iter().filter(|skill| skill.origin == plugin.root.origin).collect::<Vec<_>>(),
        "promptAddition": plugin.prompt,
        "memoryLayers": plugin.memory_layers,
    })
}
