//! `agent.yaml` as types. Unknown keys are allowed, and stay in the JSON that `manifest()` returns.

mod schema;
mod sections;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub use sections::{
    ComplianceSettings, Delegation, Dependency, Entry, PluginEntry, Reference, SubAgentSettings,
};

use super::root::Root;
use crate::files::yaml::{
    self, Count, Document, KnownKeys, Loose, YamlError, is_same_key, lenient,
};
use crate::protocol::{Constraints, Permissions, key_letters, split_rule};
use crate::source::Problem;
use schema::{Named, Number, OrString};
use sections::{Fallible, Models, Runtime, SubAgentSchema};

/// Each entry of a list is looked up on disk and compared with the others, so lists are limited.
const MAX_ENTRIES: usize = 1_000;
const DEFAULT_MAX_TURNS: u32 = 200;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// A Gitagent agent's manifest. Every key is optional, and unknown keys are carried.
#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[schemars(rename = "agent.yaml")]
#[serde(default, expecting = "a map of keys such as `name:` and `model:`")]
pub struct Manifest {
    #[schemars(with = "Number")]
    pub spec_version: String,
    /// Default: the folder's name.
    #[schemars(with = "Number")]
    pub name: String,
    #[schemars(with = "Number")]
    pub version: String,
    #[schemars(with = "Option<String>")]
    pub description: String,
    #[schemars(with = "Option<OrString<Models>>")]
    pub model: Models,
    #[schemars(with = "Option<Runtime>")]
    pub runtime: Runtime,
    /// Restricts nothing. An item that is the path of a YAML file loads it as a tool.
    #[serde(deserialize_with = "sections::references")]
    #[schemars(with = "Option<Vec<OrString<schema::Reference>>>")]
    pub(super) tools: Option<Vec<Reference>>,
    /// If not empty, only these folders of `skills/` load, and skills that the agent has learned.
    #[serde(deserialize_with = "sections::references")]
    #[schemars(with = "Option<Vec<OrString<schema::Reference>>>")]
    pub(super) skills: Vec<Reference>,
    /// The parent agent: a git URL or a path.
    #[schemars(with = "Option<String>", skip_serializing_if = "Value::is_null")]
    extends: Value,
    #[serde(deserialize_with = "sections::entries")]
    #[schemars(with = "Option<Vec<OrString<Dependency>>>")]
    pub(super) dependencies: Vec<Entry<Dependency>>,
    /// Settings for sub-agents, by name.
    #[serde(deserialize_with = "sections::entries")]
    #[schemars(with = "Option<Named<SubAgentSchema>>")]
    pub(super) agents: Vec<Entry<SubAgentSettings>>,
    #[schemars(with = "Option<OrString<Delegation>>")]
    pub(super) delegation: Fallible<Delegation>,
    /// The plugins that load, in order, by the name of their folder.
    #[serde(deserialize_with = "sections::entries")]
    #[schemars(with = "Option<Named<PluginEntry>>")]
    pub(super) plugins: Vec<Entry<PluginEntry>>,
    /// MCP servers, by name.
    #[schemars(with = "Option<Named<BTreeMap<String, Value>>>")]
    #[schemars(skip_serializing_if = "Value::is_null")]
    pub mcp_servers: Value,
    #[schemars(with = "Option<ComplianceSettings>")]
    pub(super) compliance: Fallible<ComplianceSettings>,
    /// Which calls run, which ask and which are refused.
    #[schemars(with = "Option<Permissions>")]
    pub permissions: Permissions,
}

/// The JSON Schema of `agent.yaml`, for editors.
pub fn json_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07();
    settings.into_generator().into_root_schema_for::<Manifest>().to_value()
}

impl Manifest {
    pub(super) fn read(root: &Root, file: &str) -> Result<Document<Self>, Problem> {
        let mut document: Document<Self> = root.typed_yaml(file)?;
        let Self { tools, agents, plugins, dependencies, .. } = &document.known;
        let lengths = [
            ("tools", tools.as_ref().map_or(0, Vec::len)),
            ("agents", agents.len()),
            ("plugins", plugins.len()),
            ("dependencies", dependencies.len()),
        ];
        if let Some((key, _)) = lengths.iter().find(|(_, length)| *length > MAX_ENTRIES) {
            let cause = format!("`{key}` is past the limit of {MAX_ENTRIES} entries");
            return Err(root.problem(file, key, cause));
        }
        if let Some(cause) =
            document.known.permissions.rules().find_map(|rule| split_rule(rule).err())
        {
            return Err(root.problem(file, "permissions", cause));
        }
        normalise_keys(&mut document);
        Ok(document)
    }

    /// Merges manifests from the most distant ancestor to the agent. `tools` is their union, and so are
    /// the permission rules.
    pub(super) fn merge<'a>(
        documents: impl Iterator<Item = &'a Document<Self>>,
    ) -> Result<Document<Self>, YamlError> {
        let mut merged = json!({});
        let mut tools: Vec<Value> = Vec::new();
        let mut permissions = Permissions::default();
        for Document { known, whole, .. } in documents {
            let inherited = std::mem::replace(&mut permissions, known.permissions.clone());
            permissions.join(&inherited);
            for tool in whole["tools"].items() {
                if !tools.contains(tool) {
                    tools.push(tool.clone());
                }
            }
            let mut whole = whole.clone();
            if let Some(model) = whole.get_mut("model").filter(|model| !model.is_null()) {
                let mut keys = model.as_object().cloned().unwrap_or_default();
                keys.shift_remove("default");
                keys.insert("preferred".into(), known.model.preferred.clone().into());
                *model = keys.into();
            }
            if let Some(compliance) = whole.get_mut("compliance") {
                match_spelling(compliance, &merged["compliance"]);
            }
            yaml::deep_merge(&mut merged, whole);
        }
        merged["tools"] = tools.into();
        if let Some(keys) = merged.as_object_mut().filter(|_| !permissions.is_empty()) {
            keys.retain(|key, _| !is_same_key(key, "permissions"));
            keys.insert("permissions".into(), json!(permissions));
        }
        Ok(Document { known: yaml::from_tree(&merged)?, whole: merged, known_keys: Vec::new() })
    }

    /// The source in `extends`, if there is one.
    pub(super) fn parent(&self) -> Result<Option<String>, &'static str> {
        match self.extends.items() {
            [] => Ok(None),
            _ => self.extends.text().map(Some).ok_or("expected a git URL or a path"),
        }
    }

    pub fn max_turns(&self) -> u32 {
        self.runtime.max_turns.map_or(DEFAULT_MAX_TURNS, Count::get)
    }

    /// How long a command may run, unless its call says otherwise.
    pub fn timeout(&self) -> Duration {
        lenient::time_limit(self.runtime.timeout).unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn constraints(&self) -> Constraints {
        let written = &self.model.constraints;
        Constraints {
            temperature: written.temperature.or(self.runtime.temperature),
            max_tokens: written.max_tokens.map(Count::get),
            top_p: written.top_p,
            top_k: written.top_k,
            stop_sequences: Some(written.stop_sequences.clone()).filter(|stops| !stops.is_empty()),
            effort: written.effort,
        }
    }

    /// Fills in defaults, and gives the whole file the shape that the `AgentManifest` type promises.
    pub(super) fn complete(document: Document<Self>, folder_name: &str) -> (Self, Value) {
        let Document { known: mut manifest, whole: mut json, .. } = document;
        for (field, default) in [
            (&mut manifest.spec_version, "0.1.0"),
            (&mut manifest.name, folder_name),
            (&mut manifest.version, "0.1.0"),
        ] {
            if field.trim().is_empty() {
                default.clone_into(field);
            }
        }
        if !json.is_object() {
            json = json!({});
        }
        json["spec_version"] = json!(manifest.spec_version);
        json["name"] = json!(manifest.name);
        json["version"] = json!(manifest.version);
        json["description"] = json!(manifest.description);
        for key in ["model", "runtime"] {
            if !json[key].is_object() {
                json[key] = json!({});
            }
        }
        json["model"]["preferred"] = json!(manifest.model.preferred.as_deref().unwrap_or(""));
        json["model"]["fallback"] = json!(manifest.model.fallback);
        json["runtime"]["max_turns"] = json!(manifest.max_turns());
        if json["tools"].is_null() {
            json["tools"] = json!([]);
        }
        (manifest, json)
    }
}

/// Gives the JSON the documented spelling of the keys at the top and under `model` and `runtime`.
fn normalise_keys(Document { whole, known_keys, .. }: &mut Document<Manifest>) {
    for KnownKeys { path, keys } in known_keys {
        let map = path.iter().try_fold(&mut *whole, |map, key| map.get_mut(key));
        let (None | Some(&("model" | "runtime")), Some(Value::Object(map))) = (path.first(), map)
        else {
            continue;
        };
        for key in keys {
            if !map.contains_key(*key)
                && let Some(written) = map.keys().find(|it| is_same_key(it, key)).cloned()
                && let Some(value) = map.shift_remove(&written)
            {
                map.insert((*key).into(), value);
            }
        }
    }
}

/// Spells `child`'s keys as `parent` does. Otherwise a merge would keep both spellings, and a
/// child's `humanInTheLoop: true` would lose to its parent's `human_in_the_loop: false`.
fn match_spelling(child: &mut Value, parent: &Value) {
    let (Value::Object(child), Value::Object(parent)) = (child, parent) else { return };
    let letters = |key: &str| key_letters(key).collect::<String>();
    let spellings: HashMap<_, _> = parent.keys().map(|key| (letters(key), key)).collect();
    for (key, mut value) in std::mem::take(child) {
        let key = spellings.get(&letters(&key)).map_or(key, |key| (*key).clone());
        match_spelling(&mut value, parent.get(&key).unwrap_or(&Value::Null));
        child.insert(key, value);
    }
}
