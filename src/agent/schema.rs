//! The JSON Schema of `agent.yaml`, for editors. It is generated from the types that read the
//! file; the ones here only name the shapes that the lenient readers take.

#![expect(dead_code, reason = "these types are described, never built")]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use super::lineage::Dependency;
use super::manifest::Manifest;
use super::plugins::PluginEntry;
use super::sub_agents::{Delegation, Settings};

pub fn json_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07();
    settings.into_generator().into_root_schema_for::<AgentFile>().to_value()
}

/// A Gitagent agent's manifest. Every key is optional, and unknown keys are carried.
#[derive(JsonSchema)]
#[schemars(rename = "agent.yaml")]
struct AgentFile {
    #[schemars(flatten)]
    manifest: Manifest,
    /// Restricts nothing. An item that is the path of a YAML file loads it as a tool.
    tools: Option<Vec<OrString<Reference>>>,
    /// If not empty, only these folders of `skills/` load, and skills that the agent has learned.
    skills: Option<Vec<OrString<Reference>>>,
    /// The parent agent: a git URL or a path.
    extends: Option<String>,
    dependencies: Option<Vec<OrString<Dependency>>>,
    /// Settings for sub-agents, by name.
    agents: Option<Named<SubAgent>>,
    delegation: Option<OrString<Delegation>>,
    /// The plugins that load, in order, by the name of their folder.
    plugins: Option<Named<PluginEntry>>,
    /// MCP servers, by name.
    mcp_servers: Option<Named<BTreeMap<String, Value>>>,
    compliance: Option<super::compliance::Written>,
}

/// What a parent sets for one sub-agent.
#[derive(JsonSchema)]
struct SubAgent {
    #[schemars(flatten)]
    settings: Settings,
    /// The only tools that it is offered. An empty list means none.
    tools: Strings,
    /// Tools that it is never offered.
    disallowed_tools: Strings,
    /// With `plan`, it can change nothing.
    permission_mode: Option<String>,
    /// The most model replies for one task.
    max_turns: Option<Number>,
}

#[derive(JsonSchema)]
struct Reference {
    name: Option<String>,
    path: Option<String>,
    source: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum OrString<T> {
    Whole(T),
    Short(String),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Named<T> {
    Map(BTreeMap<String, Option<T>>),
    List(Vec<OrString<T>>),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum Scalar<T> {
    Plain(T),
    Quoted(Option<String>),
}

pub(super) type Number = Scalar<f64>;
pub(super) type Flag = Scalar<bool>;
pub(super) type Strings = Option<OrString<Vec<String>>>;
